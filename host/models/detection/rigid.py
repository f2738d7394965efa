"""Fits a detector's rigid part to a fraction of a pixel, and tells it from its mirror image."""

import cv2
import numpy as np

from occam.host.models.detection.matching import icp, poses
from occam.host.models.detection.matching.edges import Edges
from occam.shared.contours.chains import unit_vectors

# How far off an edge may be in each round, in the model's pixels.
_TOLERANCES = np.array([12.0, 10.0, 8.0, 6.0, 4.0, 3.0, 2.0, 2.0])
_ANY_SIZE = icp.WarpPrior(scale=1.0, shear=1e-5, perspective=1e-5)
_TRIED_TURNS, _CLEARLY_BETTER = 24, 0.1
_OUTLINE_POINTS = 96


def outline_of(mask: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """A mask's outer contour in the model's frame, in order: rows of x, y and normal."""
    ring = max(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    smooth = np.mean([np.roll(ring, shift, axis=0) for shift in range(-2, 3)], axis=0)
    some, back = np.linspace(0, len(ring), _OUTLINE_POINTS, endpoint=False).astype(int), poses.inverse(pose)
    run_x, run_y = (np.roll(smooth, -2, axis=0) - np.roll(smooth, 2, axis=0))[some].T
    normals = np.degrees(np.arctan2(-run_y, run_x)) + 90
    # The ring runs through the middles of the outermost pixels, half of one within the edge.
    return np.column_stack(
        [poses.placed(smooth[some] - 0.5 * unit_vectors(normals), back), poses.turned(normals, back)]
    )


def _oriented(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    return np.hstack([points, unit_vectors(normals)], dtype=np.float32)


class _Window:
    """The edges about a pose, in the model's pixels and ready for fitting `outline`, both as it is and mirrored."""

    def __init__(self, outline: np.ndarray, edges: Edges, pose: np.ndarray, *, sided: bool) -> None:
        self._unit, reach = float(pose[poses.SCALE]), np.abs(outline[:, :2]).max() * 1.5 + 8
        self._corner = pose[:2] - reach * self._unit
        near = edges.select(np.flatnonzero(np.abs(edges.points - pose[:2]).max(axis=1) < reach * self._unit))
        points = _oriented((near.points - self._corner) / self._unit, near.normals)
        if not (sided and edges.sided):
            points = np.vstack([points, points * np.array([1, 1, -1, -1], np.float32)])
        self._edges = icp.edge_map(points, np.arange(len(points), dtype=np.int32), (int(2 * reach) + 1,) * 2)
        own = _oriented(outline[:, :2], outline[:, 2])
        self._outlines = icp.Outlines.of([own, own * np.array([-1, 1, -1, 1], np.float32)])

    def fit(self, tried: np.ndarray, tolerances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Better poses for the rows of `tried`, and the share of the outline that each lays on edges."""
        which, fitted = tried[:, poses.MIRRORED].astype(np.int64), np.zeros((len(tried), icp.POSE_LENGTH))
        fitted[:, :2], fitted[:, icp.TURN] = (
            (tried[:, :2] - self._corner) / self._unit,
            -np.radians(tried[:, poses.ANGLE]),
        )
        fitted[:, icp.GROWTH] = tried[:, poses.SCALE] / self._unit - 1
        icp.fit(self._outlines, which, fitted, self._edges, tolerances, _ANY_SIZE, False)
        pairs = icp.pair_up(self._outlines, which, fitted, self._edges)
        met = (pairs.partners >= 0) & (np.abs(pairs.gaps) < max(1, 1.2 / self._unit))
        scales, angles = (1 + fitted[:, icp.GROWTH]) * self._unit, -np.degrees(fitted[:, icp.TURN])
        better = np.column_stack([fitted[:, :2] * self._unit + self._corner, scales, angles, which])
        return better, met.reshape(len(tried), -1).mean(axis=1)


def fit_pose(outline: np.ndarray, edges: Edges, pose: np.ndarray, *, sided: bool) -> tuple[np.ndarray, float]:
    """A better pose for `outline`, whose rows are x, y and normal; and the share of it that then lies on edges."""
    (fitted,), (support,) = _Window(outline, edges, pose, sided=sided).fit(pose[None], _TOLERANCES)
    return fitted, float(support)


def is_mirror_image(outline: np.ndarray, edges: Edges, pose: np.ndarray, support: float, *, sided: bool) -> bool:
    """Whether what lies here, which fits at `pose` with that `support`, fits clearly better turned over."""
    if support + _CLEARLY_BETTER >= 1:
        return False
    # A wrong match is off centre, so each try is laid over the middle of the edges about it.
    middle, reach = pose[:2], 1.1 * np.linalg.norm(outline[:, :2], axis=1).max() * pose[poses.SCALE]
    for _ in range(2):
        near = edges.points[np.linalg.norm(edges.points - middle, axis=1) < reach]
        middle = near.mean(axis=0) if len(near) else middle

    window = _Window(outline, edges, poses.pose(middle[0], middle[1], pose[poses.SCALE]), sided=sided)

    def best_support(mirrored: bool) -> float:
        tried = np.array(
            [poses.pose(0, 0, pose[poses.SCALE], 360 * step / _TRIED_TURNS, mirrored) for step in range(_TRIED_TURNS)]
        )
        tried[:, :2] = [middle - poses.placed(outline[:, :2].mean(axis=0), each) for each in tried]
        return float(window.fit(tried, _TOLERANCES)[1].max())

    turned_over = best_support(True) - _CLEARLY_BETTER
    return turned_over > support and turned_over > best_support(False)
