"""Fits a detector's outline to a picture's edges, at many poses at once."""

import itertools
from typing import NamedTuple

import numpy as np

from occam.host.models.detection.matching import icp, poses
from occam.host.models.detection.matching.edges import Edges
from occam.shared.contours.chains import unit_vectors

# How far off an edge may be in each round, in the edges' pixels.
_ROUGH, _FINE = np.array([10.0, 7.0, 5.0, 3.0]), np.array([5.0, 4.0, 3.0, 2.0, 1.5, 1.0])
_SHORT = np.array([3.0, 2.0, 1.5, 1.0])
_NUDGES = np.array(list(itertools.product((-3, 0, 3), (-3, 0, 3), (-0.05, 0, 0.05), (-4, 0, 4), [0])))
_ANY_SIZE = icp.WarpPrior(scale=0.3, shear=1e-5, perspective=1e-5)
_ON_EDGE, _LEAST_COSINE = 1.2, 0.85
_MIRROR = np.array([-1, 1, -1, 1], np.float32)


class Placed(NamedTuple):
    """An outline of N points at n poses: their (n, N, 2) `places`, and (n, N) whether each is `met` by an edge.

    `gaps` lead to those edges, along the normals. One is `reversed` if it faces the other way.
    """

    places: np.ndarray
    met: np.ndarray
    gaps: np.ndarray
    reversed: np.ndarray


def _oriented(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    return np.hstack([points, unit_vectors(normals)], dtype=np.float32)


def _both_ways(outline: np.ndarray) -> icp.Outlines:
    return icp.Outlines.of([own := _oriented(outline[:, :2], outline[:, 2]), own * _MIRROR])


class OutlineFitter:
    """An `outline` with rows of x, y and normal, and edges of about its size. Unless both are `sided`, an edge may
    face either way."""

    def __init__(self, outline: np.ndarray, edges: Edges, *, sided: bool) -> None:
        points = _oriented(edges.points, edges.normals)
        if not (sided and edges.sided):
            points = np.vstack([points, points * np.array([1, 1, -1, -1], np.float32)])
        self._edges = icp.edge_map(points, np.arange(len(points), dtype=np.int32), edges.shape)
        self._outlines, self._as_given = _both_ways(outline), len(edges.points)

    @staticmethod
    def _packed(tried: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        packed = np.zeros((len(tried), icp.POSE_LENGTH))
        packed[:, :2], packed[:, icp.TURN] = tried[:, :2], -np.radians(tried[:, poses.ANGLE])
        packed[:, icp.GROWTH] = tried[:, poses.SCALE] - 1
        return tried[:, poses.MIRRORED].astype(np.int64), packed

    def fit(self, tried: np.ndarray, least: float = 0.0) -> np.ndarray:
        """Better poses for the (n, 5) `tried`, less those that a rough fit leaves with under `least` of a support."""
        which, packed = self._packed(tried)
        kept = icp.fit(self._outlines, which, packed, self._edges, _ROUGH, _ANY_SIZE, True) >= least
        return self._finished(which[kept], packed[kept], _FINE)

    def _finished(self, which: np.ndarray, packed: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
        icp.fit(self._outlines, which, packed, self._edges, tolerances, _ANY_SIZE, False)
        return np.column_stack([packed[:, :2], 1 + packed[:, icp.GROWTH], -np.degrees(packed[:, icp.TURN]), which])

    def restarted(self, tried: np.ndarray) -> np.ndarray:
        """For each of (n, 5) poses, the best of many short fits from about it. Dense edges trap a single fit."""
        which, packed = self._packed((tried[:, None] + _NUDGES).reshape(-1, poses.POSE_SIZE))
        supports = icp.fit(self._outlines, which, packed, self._edges, _SHORT, _ANY_SIZE, True)
        best = supports.reshape(len(tried), len(_NUDGES)).argmax(axis=1) + len(_NUDGES) * np.arange(len(tried))
        return self._finished(which[best], packed[best], _FINE[2:])

    def placed(self, at: np.ndarray, other: np.ndarray | None = None) -> Placed:
        """The outline at (n, 5) poses, or `other` rows of its kind."""
        (which, packed), outlines = self._packed(at), self._outlines if other is None else _both_ways(other)
        pairs, shape = icp.pair_up(outlines, which, packed, self._edges), (len(at), int(outlines.starts[1]))
        met = (pairs.partners >= 0) & (np.abs(pairs.gaps) < _ON_EDGE)
        met[met] = (self._edges.points[pairs.partners[met], 2:] * pairs.placed[2:, met].T).sum(axis=1) > _LEAST_COSINE
        each = met, pairs.gaps, met & (pairs.partners >= self._as_given)
        return Placed(pairs.placed[:2].T.reshape(*shape, 2), *(own.reshape(shape) for own in each))
