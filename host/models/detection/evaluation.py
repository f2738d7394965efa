"""Scores detections against COCO truth by recall and precision (section 4 of the detection paper)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from occam.host.drawing import Picture
from occam.host.models.boxes import overlaps
from occam.host.models.coco import HitRule, Truth, read_truth
from occam.host.models.detection.detector import Detector, search_with
from occam.host.models.detection.pictures import curve_picture
from occam.host.models.file import as_model
from occam.host.models.findings import Detection
from occam.host.models.model import Span
from occam.host.models.truth import find_samples, run_on_truth


def _misses(rule: HitRule, box: np.ndarray, true: np.ndarray) -> np.ndarray:
    """How far a box is from each true one, with 1 as the furthest hit."""
    apart = box[:2] + box[2:] / 2 - true[:, :2] - true[:, 2:] / 2
    if rule == "centre25":
        return np.asarray(np.linalg.norm(apart, axis=1) / 25)
    if rule == "uiuc":
        return np.asarray(4 * np.linalg.norm(np.column_stack([apart / true[:, 2:], box[2] / true[:, 2] - 1]), axis=1))
    return np.asarray(2 * (1 - overlaps(box, true)))


@dataclass(frozen=True, eq=False)
class DetectorScores:
    """Percentages: the equal error rate, which is recall where it equals precision, and the average precision.

    `recall` and `precision` are (N,) shares, after each detection from the surest down.
    """

    eer: float
    ap: float
    rule: HitRule
    samples: int
    recall: np.ndarray = field(repr=False)
    precision: np.ndarray = field(repr=False)

    def plot(self, title: str = "") -> Picture:
        """The recall-precision curve, drawn as in the paper."""
        scores = f"EER {self.eer}, AP {self.ap}"
        return Picture(curve_picture(self.recall, self.precision, f"{title}: {scores}" if title else scores))


def curve(truth: Truth, found: Mapping[str, Sequence[Detection]]) -> tuple[np.ndarray, np.ndarray]:
    """Recall and precision after each detection, from the surest down."""
    ranked = []
    for name, detections in found.items():
        unclaimed = np.array(truth.boxes[name]).reshape(-1, 4)
        for detection in sorted(detections, key=lambda detection: -detection.score):
            misses = _misses(truth.rule, np.array(detection.box), unclaimed)
            hit = bool(misses.min(initial=2) <= 1)
            if hit:
                unclaimed = np.delete(unclaimed, misses.argmin(), axis=0)
            if hit or not truth.in_crowd(name, detection.box):
                ranked.append((-detection.score, hit))
    # Among equal scores misses come first, so ties earn nothing.
    hits = np.array([hit for _, hit in sorted(ranked)], float)
    return hits.cumsum() / sum(map(len, truth.boxes.values())), hits.cumsum() / np.arange(1, len(hits) + 1)


def score(truth: Truth, found: Mapping[str, Sequence[Detection]]) -> DetectorScores:
    """Score each picture's detections against the true boxes."""
    recall, precision = curve(truth, found)
    # Recall equals precision once there are as many detections as objects.
    eer = recall[: sum(map(len, truth.boxes.values()))].max(initial=0)
    average = precision @ np.diff(recall, prepend=0)
    percentages = round(100 * float(eer), 1), round(100 * float(average), 1)
    return DetectorScores(*percentages, truth.rule, len(found), recall, precision)


def evaluate_detector(
    detector: Detector | str | Path,
    truth: str | Path,
    *,
    images: str | Path | None = None,
    scales: Span | None = None,
    angles: Span | None = None,
    cluster: str | None = None,
) -> DetectorScores:
    """Score a detector, or its file, against the true boxes in a COCO file.

    `images` is the samples' folder, if they are not beside that file or in a folder of its name. `scales` and `angles`
    are as for `detect`, and `cluster` is the address of a Dask scheduler to work on.
    """
    model = as_model(detector, Detector)
    boxes, search = (
        read_truth(Path(truth), model.label),
        search_with([model], threshold=0, scales=scales, angles=angles),
    )
    samples = find_samples(Path(truth), boxes.boxes, images)
    return score(boxes, run_on_truth(samples, model.settings.observe, search, cluster))
