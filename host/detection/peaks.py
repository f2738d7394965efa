"""From a classification map to the places where objects may be (section 2.3 of the detection paper)."""

import cv2
import numpy as np


def find_peaks(confidence: np.ndarray, step: int, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
    """The local maxima of a smoothed map, highest first: their places (x, y) in pixels, and their heights."""
    smooth = cv2.GaussianBlur(confidence, (0, 0), smoothing / step, borderType=cv2.BORDER_REPLICATE)
    rows, columns = np.nonzero(smooth >= cv2.dilate(smooth, np.ones((3, 3), np.uint8)))
    order = np.argsort(-smooth[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    heights = smooth[rows, columns]
    # A parabola through the neighbours places the peak between the grid's points.
    around = cv2.copyMakeBorder(smooth, 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    before = np.column_stack([around[rows + 1, columns], around[rows, columns + 1]])
    after = np.column_stack([around[rows + 1, columns + 2], around[rows + 2, columns + 1]])
    between = (after - before) / np.maximum(2 * (2 * heights[:, None] - before - after), 1e-9)
    return step * (np.column_stack([columns, rows]) + between), heights


def overlaps(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union of one box (x, y, width, height) with each row of `others`."""
    sides = np.minimum(box[:2] + box[2:], others[:, :2] + others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = np.maximum(sides, 0).prod(axis=1)
    ratios: np.ndarray = shared / (box[2:].prod() + others[:, 2:].prod(axis=1) - shared)
    return ratios


def suppress(boxes: np.ndarray, heights: np.ndarray, overlap: float, most: int) -> list[int]:
    """The indices of up to `most` boxes, highest first, less each that overlaps a higher one that is kept."""
    waiting = np.argsort(-heights, kind="stable")
    kept: list[int] = []
    while len(waiting) and len(kept) < most:
        kept.append(int(waiting[0]))
        waiting = waiting[1:][overlaps(boxes[waiting[0]], boxes[waiting[1:]]) < overlap]
    return kept
