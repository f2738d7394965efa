"""From a classification map to the places where objects may be (section 2.3 of the detection paper)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from occam.host.models.detection.matching.poses import ANGLE, MIRRORED, SCALE, X, Y
from occam.shared.box import Box
from occam.shared.compute.jit import fastmath_kernel

_GRID = 8
_NEAR_PX, _NEAR_SCALE, _SHARPNESS = 16.0, 1.25, 2.0


@dataclass(frozen=True, eq=False)
class Peaks:
    """Candidate detections: (N, 5) `poses`, and their (N,) `scores`, which are sums of votes."""

    poses: np.ndarray
    scores: np.ndarray

    def __len__(self) -> int:
        return len(self.scores)

    @classmethod
    def join(cls, parts: Sequence["Peaks"]) -> "Peaks":
        """All of several lists of peaks in one."""
        return cls(np.vstack([each.poses for each in parts]), np.concatenate([each.scores for each in parts]))

    def select(self, which: np.ndarray) -> "Peaks":
        """A copy of the peaks with these indices."""
        return Peaks(self.poses[which], self.scores[which])

    def best(self, count: int | None = None) -> "Peaks":
        """Up to `count` of them, or all, the highest score first."""
        return self.select(np.argsort(-self.scores, kind="stable")[:count])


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


@fastmath_kernel
def _share_within(pose: np.ndarray, other: np.ndarray, box: Box) -> float:
    """By a grid of points."""
    left, top, width, height = box
    turn, back = math.radians(pose[ANGLE]), math.radians(other[ANGLE])
    cos, sin = pose[SCALE] * math.cos(turn), pose[SCALE] * math.sin(turn)
    back_cos, back_sin = math.cos(back) / other[SCALE], math.sin(back) / other[SCALE]
    flip, back_flip, count = 1 - 2 * pose[MIRRORED], 1 - 2 * other[MIRRORED], 0
    for row in range(_GRID):
        for column in range(_GRID):
            u, v = (left + width * (column + 0.5) / _GRID) * flip, top + height * (row + 0.5) / _GRID
            x, y = pose[X] - other[X] + cos * u + sin * v, pose[Y] - other[Y] - sin * u + cos * v
            u, v = (back_cos * x - back_sin * y) * back_flip, back_sin * x + back_cos * y
            count += (left <= u) & (u <= left + width) & (top <= v) & (v <= top + height)
    return count / _GRID**2


@fastmath_kernel
def _covered(poses: np.ndarray, one: int, other: int, box: Box) -> float:
    """The share of one pose's box that lies in another's. Most pairs are far apart, and are settled at once."""
    apart = max(abs(poses[one, X] - poses[other, X]), abs(poses[one, Y] - poses[other, Y]))
    is_near = apart < (box[2] + box[3]) * max(poses[one, SCALE], poses[other, SCALE])
    return _share_within(poses[one], poses[other], box) if is_near else 0.0


@fastmath_kernel
def _suppress(poses: np.ndarray, order: np.ndarray, box: Box, overlap: float, most: int) -> np.ndarray:
    kept, count = np.empty(most, np.int64), 0
    for index in order:
        for at in range(count):
            other = kept[at]
            smaller, larger = (index, other) if poses[index, SCALE] < poses[other, SCALE] else (other, index)
            if _covered(poses, smaller, larger, box) >= max(overlap, 1 / _GRID**2):
                break
        else:
            kept[count] = index
            count += 1
            if count == most:
                break
    return kept[:count]


def suppress(peaks: Peaks, box: Box, overlap: float, most: int) -> Peaks:
    """Non-maximum suppression: up to `most` peaks, best first, less each that overlaps a better one.

    `box` is the object's about its centroid, and `overlap` a share of the smaller of two posed boxes.
    """
    return peaks.select(_suppress(peaks.poses, np.argsort(-peaks.scores, kind="stable"), box, overlap, most))


@fastmath_kernel
def _discounted(poses: np.ndarray, scores: np.ndarray, box: Box) -> np.ndarray:
    lowered = scores.copy()
    for index in range(len(poses)):
        for at in range(index):
            lead = scores[at] - scores[index]
            lowered[index] = min(lowered[index], scores[index] - _covered(poses, index, at, box) * lead)
    return lowered


def discount_overlaps(peaks: Peaks, box: Box) -> Peaks:
    """Lower each peak, best first, as far as it may owe its score to a better one that it overlaps."""
    return Peaks(peaks.poses, _discounted(peaks.poses, peaks.scores, box)).best()


@fastmath_kernel
def _agreed(best: np.ndarray, poses: np.ndarray, scores: np.ndarray) -> np.ndarray:
    agreed = np.zeros_like(best)
    for index, pose in enumerate(best):
        total = 0.0
        for at in range(len(poses)):
            other, reach = poses[at], _NEAR_PX * pose[SCALE]
            if (
                abs(other[X] - pose[X]) < reach
                and abs(other[Y] - pose[Y]) < reach
                and other[MIRRORED] == pose[MIRRORED]
            ):
                weight = (1 / _NEAR_SCALE < other[SCALE] / pose[SCALE] < _NEAR_SCALE) * math.exp(
                    _SHARPNESS * min(scores[at], 50)
                )
                total += weight
                for part in range(len(pose)):
                    agreed[index, part] += weight * other[part]
        for part in range(len(pose)):
            agreed[index, part] /= total
    return agreed


def agreed_poses(best: np.ndarray, peaks: Peaks) -> np.ndarray:
    """Some of the peaks' (N, 5) poses, each moved to the softmax of those about it, and so between the scales tried."""
    return _agreed(best, peaks.poses, peaks.scores)
