"""Comparing boxes."""

import numpy as np


def overlaps(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union of one box (x, y, width, height) with each of (N, 4) others, as (N,)."""
    sides = np.minimum(box[:2] + box[2:], others[:, :2] + others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = np.maximum(sides, 0).prod(axis=1)
    ratios: np.ndarray = shared / (box[2:].prod() + others[:, 2:].prod(axis=1) - shared)
    return ratios


SAME_OBJECT_OVERLAP = 0.45
