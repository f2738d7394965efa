"""Scores detections against COCO truth by recall and precision (section 4 of the detection paper)."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from occam.host.models.boxes import overlaps
from occam.host.models.coco import HitRule, Truth
from occam.host.models.findings import Detection


def _misses(rule: HitRule, box: np.ndarray, true: np.ndarray) -> np.ndarray:
    """How far a box is from each true one, with 1 as the furthest hit."""
    apart = box[:2] + box[2:] / 2 - true[:, :2] - true[:, 2:] / 2
    if rule == "centre25":
        return np.asarray(np.linalg.norm(apart, axis=1) / 25)
    if rule == "uiuc":
        return np.asarray(4 * np.linalg.norm(np.column_stack([apart / true[:, 2:], box[2] / true[:, 2] - 1]), axis=1))
    return np.asarray(2 * (1 - overlaps(box, true)))


class Scores(msgspec.Struct):
    """Percentages: the equal error rate (recall where it equals precision), and average precision."""

    eer: float
    ap: float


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
            ranked.append((-detection.score, hit))
    # Among equal scores misses come first, so ties earn nothing.
    hits = np.array([hit for _, hit in sorted(ranked)], float)
    return hits.cumsum() / sum(map(len, truth.boxes.values())), hits.cumsum() / np.arange(1, len(hits) + 1)


def score(truth: Truth, found: Mapping[str, Sequence[Detection]]) -> Scores:
    recall, precision = curve(truth, found)
    # Recall equals precision once there are as many detections as objects.
    eer = recall[: sum(map(len, truth.boxes.values()))].max(initial=0)
    return Scores(round(100 * float(eer), 1), round(100 * float(precision @ np.diff(recall, prepend=0)), 1))
