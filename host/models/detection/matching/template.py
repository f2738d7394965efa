"""A dense template that rescores each peak: one fragment as large as the object, with a weight for every edgel.

Boosting leans on the few best fragments, and misses an object when those are hidden. This spreads its weight evenly.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from occam.host.models.detection.matching.matcher import LabelledPoses
from occam.host.models.detection.matching.planes import BIN_DEGREES, CELL, MOST_COST, CostPlanes
from occam.host.models.detection.matching.poses import ANGLE, MIRRORED, SCALE, X, Y
from occam.shared.box import Box
from occam.shared.compute.jit import fastmath_kernel

_STEP_PX, _RIDGE = 7, 2.0


@fastmath_kernel
def _closeness(costs: np.ndarray, margin: int, poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Poses x points x directions: how well an edgel there is matched."""
    directions, rows, columns = costs.shape
    out, turned = np.empty((len(poses), len(points), directions), np.float32), np.empty(directions, np.uint64)
    for index, pose in enumerate(poses):
        flip, angle = 1 - 2 * pose[MIRRORED], math.radians(pose[ANGLE])
        cos, sin = pose[SCALE] / CELL * math.cos(angle), pose[SCALE] / CELL * math.sin(angle)
        for direction in range(directions):
            degrees = 90 + flip * (direction * BIN_DEGREES - 90) + pose[ANGLE]
            turned[direction] = np.int64(np.rint(degrees / BIN_DEGREES)) & (directions - 1)
        for at in range(len(points)):
            x, y = flip * points[at, 0], points[at, 1]
            left = np.uint64(min(max(np.rint(pose[X] / CELL + cos * x + sin * y) + margin - 1, 0), columns - 3))
            top = np.uint64(min(max(np.rint(pose[Y] / CELL + cos * y - sin * x) + margin - 1, 0), rows - 3))
            right, bottom = left + np.uint64(2), top + np.uint64(2)
            for direction in range(directions):
                own = turned[direction]
                total = (
                    costs[own, top, left]
                    + costs[own, top, right]
                    + costs[own, bottom, left]
                    + costs[own, bottom, right]
                )
                out[index, at, direction] = np.sqrt(np.float32(MOST_COST) - np.float32(total) / np.float32(4))
    return out


def _features(field: CostPlanes, poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    return _closeness(field.costs, field.margin, poses, points).reshape(len(poses), -1)


@dataclass(frozen=True, eq=False)
class Template:
    """A linear model of chamfer closeness: (N, 2) `points` about the centroid, and (N, 8) `weights` by direction."""

    points: np.ndarray
    weights: np.ndarray
    bias: float

    def __post_init__(self) -> None:
        shapes = self.points.shape == (len(self.points), 2) and self.weights.shape == (len(self.points), 8)
        if not (shapes and np.isfinite(self.points).all() and np.isfinite(self.weights).all()):
            raise ValueError("the template is not one")

    @classmethod
    def fit(
        cls, examples: Sequence[LabelledPoses[CostPlanes]], scores: np.ndarray, box: Box, weight: float
    ) -> "Template":
        """Fit by ridge regression, scaled to part objects from the rest `weight` times as far as the `scores` do."""
        from sklearn.linear_model import Ridge  # Slow to import, and detecting does without it.

        left, top, width, height = box
        x, y = (
            np.arange(start - _STEP_PX, start + side + _STEP_PX, _STEP_PX)
            for start, side in ((left, width), (top, height))
        )
        points = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
        features = np.vstack([_features(each.field, each.poses, points) for each in examples])
        usual = features.mean(axis=0)
        positive = np.concatenate([each.positive for each in examples])
        ridge = Ridge(_RIDGE * len(features), copy_X=False, solver="cholesky").fit(
            features, positive.astype(np.float32)
        )
        weights = ridge.coef_
        theirs, own = (values[positive].mean() - values[~positive].mean() for values in (scores, features @ weights))
        weights *= weight * theirs / max(own, 1e-9)
        return cls(points, weights.reshape(len(points), -1), -float(usual @ weights))

    def score(self, field: CostPlanes, pose: np.ndarray) -> float:
        """What the template adds to the score of a peak at this pose."""
        return float(_features(field, pose[None], self.points)[0] @ self.weights.ravel()) + self.bias
