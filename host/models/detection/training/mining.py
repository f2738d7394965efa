"""One stage's classifier at work on the training pictures, to label them for the next (section 3.3 of the paper)."""

from dataclasses import replace

import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.matcher import LabelledPoses
from occam.host.models.detection.search import HEIGHT, EdgePyramid, PoseRange, PoseSearcher

_FINE_STEP, _CLUTTER_SMOOTHING = 4, 2.0
# How much of its width or height a training object may hang over the picture's border.
_OVERHANG = 0.1
_MOST_CONSIDERED = 60


def _highest(peaks: np.ndarray, count: int) -> np.ndarray:
    return np.asarray(peaks[np.argsort(-peaks[:, HEIGHT], kind="stable")[:count]])


def locate(searcher: PoseSearcher, pyramid: EdgePyramid, within: PoseRange) -> np.ndarray:
    """The best pose at which the object is nearly all within an unsegmented picture."""
    smoothing, (left, top, width, height) = searcher.settings.smoothing, searcher.box
    if not len(peaks := searcher.peaks(pyramid, within, _FINE_STEP, smoothing)):
        peaks = replace(searcher, ensemble=searcher.ensemble.exhaustive()).peaks(pyramid, within, _FINE_STEP, smoothing)
    peaks = _highest(peaks, _MOST_CONSIDERED)
    corners = np.array([(left, top), (left + width, top + height), (left, top + height), (left + width, top)])
    boxes = np.array([poses.placed(corners, peak[:HEIGHT]) for peak in peaks])
    beyond = np.maximum(-boxes.min(axis=1), boxes.max(axis=1) - pyramid.sample.shape[::-1])
    overhang = (beyond / np.ptp(boxes, axis=1)).max(axis=1)
    oddness = np.abs(np.log2(peaks[:, poses.SCALE] * searcher.zoom / np.sqrt(np.prod(within.scales))))
    merit = peaks[:, HEIGHT] - oddness * peaks[:, HEIGHT].std()
    return np.asarray(peaks[np.where(overhang <= max(overhang.min(), _OVERHANG), merit, -np.inf).argmax(), :HEIGHT])


def mine_hard_negatives(
    searcher: PoseSearcher, background: EdgePyramid, ranges: list[PoseRange], count: int
) -> list[LabelledPoses]:
    """Examples at the worst false detections."""
    # A small background has few peaks on the paper's grid, and they miss the worst places between its points.
    step = searcher.settings.grid if searcher.settings.grid <= 2 * _FINE_STEP else _FINE_STEP - 1
    peaks = np.vstack([searcher.peaks(background, within, step, _CLUTTER_SMOOTHING) for within in ranges])
    by_level: dict[float, list[np.ndarray]] = {}
    for pose in _highest(peaks, count)[:, :HEIGHT]:
        by_level.setdefault(searcher.field_for(background, pose)[1], []).append(pose)
    return [
        LabelledPoses.of(
            searcher.field_for(background, own[0])[0], np.empty((0, HEIGHT)), poses.zoomed(np.array(own), level)
        )
        for level, own in by_level.items()
    ]
