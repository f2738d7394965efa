"""One stage's ensemble at work on the training pictures, to label them for the next (section 3.3 of the paper)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.matcher import LabelledPoses
from occam.host.models.detection.matching.peaks import Peaks
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.search import PoseRange, PoseSearcher
from occam.shared.compute.workers import in_parallel

_FINE_STEP = 4
# How much of its width or height a training object may hang over the picture's border.
_OVERHANG = 0.1
_MOST_CONSIDERED = 60


def locate[Field](searcher: PoseSearcher[Field], pyramid: EdgePyramid, within: PoseRange) -> np.ndarray:
    """The best pose at which the object is nearly all within an unsegmented picture."""
    if not (peaks := searcher.peaks(pyramid, within, _FINE_STEP)):
        peaks = replace(searcher, ensemble=searcher.ensemble.exhaustive()).peaks(pyramid, within, _FINE_STEP)
    peaks, (left, top, width, height) = peaks.best(_MOST_CONSIDERED), searcher.box
    corners = np.array([(left, top), (left + width, top + height), (left, top + height), (left + width, top)])
    boxes = np.array([poses.placed(corners, pose) for pose in peaks.poses])
    beyond = np.maximum(-boxes.min(axis=1), boxes.max(axis=1) - pyramid.sample.shape[::-1])
    overhang = (beyond / np.ptp(boxes, axis=1)).max(axis=1)
    oddness = np.abs(np.log2(peaks.poses[:, poses.SCALE] * searcher.zoom / np.sqrt(np.prod(within.scales))))
    merit = peaks.scores - oddness * peaks.scores.std()
    return np.asarray(peaks.poses[np.where(overhang <= max(overhang.min(), _OVERHANG), merit, -np.inf).argmax()])


def mine_hard_negatives[Field](
    searcher: PoseSearcher[Field], backgrounds: Sequence[EdgePyramid], ranges: Sequence[PoseRange], count: int
) -> list[LabelledPoses[Field]]:
    """Negative examples at the `count` worst false detections in each background."""
    # A small background has few peaks on the paper's grid, and they miss the worst places between its points.
    step = searcher.settings.grid if searcher.settings.grid <= 2 * _FINE_STEP else _FINE_STEP - 1

    def mine(background: EdgePyramid) -> list[LabelledPoses[Field]]:
        by_level: dict[float, list[np.ndarray]] = {}
        for pose in Peaks.join([searcher.peaks(background, within, step) for within in ranges]).best(count).poses:
            by_level.setdefault(searcher.field_for(background, pose)[1], []).append(pose)
        return [
            LabelledPoses(
                searcher.field_for(background, own[0])[0], poses.zoomed(np.array(own), level), np.zeros(len(own), bool)
            )
            for level, own in by_level.items()
        ]

    return [examples for own in in_parallel(mine, backgrounds) for examples in own]
