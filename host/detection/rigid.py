"""Fits a rigid part's pose to a fraction of a pixel, by laying its outline on the edges (point-to-line ICP)."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from occam.host.detection import poses
from occam.host.detection.edges import Edges
from occam.shared.contours.chains import unit_vectors
from occam.shared.jit import loose_kernel

# How far off an edge may be in each round, in the model's pixels.
_TOLERANCES = (6.0, 5.0, 4.0, 3.0, 2.0, 1.5, 1.0, 1.0)
_TURN_COST = 12.0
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


@loose_kernel
def _pull(
    outline: np.ndarray,
    normals: np.ndarray,
    edges: np.ndarray,
    centre: np.ndarray,
    tolerance: float,
    unit: float,
    sided: bool,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Normal equations for (x, y, log scale, turn), and the share of the outline that lies on an edge.

    `edges` is 4 x n: x, y, and the normal as a step.
    """
    normal, wanted, lever, costs, support = (
        np.zeros((4, 4)),
        np.zeros(4),
        np.empty(4),
        np.empty(edges.shape[1], np.float32),
        0.0,
    )
    turn_cost = np.float32(_TURN_COST * unit**2)
    for at in range(len(outline)):
        x, y = np.float32(outline[at, 0]), np.float32(outline[at, 1])
        along_x, along_y = (
            np.float32(math.cos(math.radians(normals[at]))),
            np.float32(-math.sin(math.radians(normals[at]))),
        )
        for index in range(len(costs)):
            cos = along_x * edges[2, index] + along_y * edges[3, index]
            turn = np.float32(1) - (cos if sided else abs(cos))
            costs[index] = (
                (edges[0, index] - x) ** 2
                + (edges[1, index] - y) ** 2
                + turn_cost * turn * (turn + turn + np.float32(1))
            )
        # Costs are never negative, so their bits are in the same order as they are, and the least is found faster.
        bits, least = costs.view(np.int32), np.int64(1) << 62
        for index in range(len(bits)):
            least = min(least, np.int64(bits[index]) << 24 | index)
        nearest = least & 0xFFFFFF
        say = 1 / (1 + costs[nearest] / (2 * tolerance * unit) ** 2) ** 2
        gap = (edges[0, nearest] - x) * along_x + (edges[1, nearest] - y) * along_y
        support += costs[nearest] < (2 * unit) ** 2 and abs(gap) < max(unit, 1.2)
        x, y = x - centre[0], y - centre[1]
        lever[0], lever[1], lever[2], lever[3] = along_x, along_y, x * along_x + y * along_y, y * along_x - x * along_y
        for row in range(4):
            wanted[row] += say * lever[row] * gap
            for column in range(4):
                normal[row, column] += say * lever[row] * lever[column]
    return normal, wanted, support / len(outline)


def fit_pose(
    outline: np.ndarray, edges: Edges, pose: np.ndarray, *, sided: bool, tolerances: Sequence[float] = _TOLERANCES
) -> tuple[np.ndarray, float]:
    """A better pose for `outline`, whose rows are x, y and normal; and the share of it that then lies on edges."""
    pose, unit = pose[: poses.MIRRORED + 1].copy(), float(pose[poses.SCALE])
    reach = (np.abs(outline[:, :2]).max() * 1.5 + 8) * unit
    near = edges.select(np.flatnonzero(np.abs(edges.points - pose[:2]).max(axis=1) < reach))
    if not len(near.points):
        return pose, 0.0
    radians, support = np.radians(near.normals), 0.0
    columns = np.array([*near.points.T, np.cos(radians), -np.sin(radians)], np.float32)
    for tolerance in tolerances:
        points, normals = poses.placed(outline[:, :2], pose), poses.turned(outline[:, 2], pose)
        normal, wanted, support = _pull(points, normals, columns, pose, tolerance, unit, sided and edges.sided)
        # What the outline cannot tell, such as a disc's turn, is left as it was.
        x, y, growth, turn = np.linalg.solve(normal + np.diag([0.1, 0.1, 0.01 * reach**2, 0.01 * reach**2]), wanted)
        pose += (x, y, pose[poses.SCALE] * np.clip(growth, -0.1, 0.1), math.degrees(turn), 0)
    return pose, support


def is_mirror_image(outline: np.ndarray, edges: Edges, pose: np.ndarray, support: float, *, sided: bool) -> bool:
    """Whether what lies here, which fits at `pose` with that `support`, fits clearly better turned over."""
    if support + _CLEARLY_BETTER >= 1:
        return False
    # A wrong match is off centre, so each try is laid over the middle of the edges about it.
    middle, reach = pose[:2], 1.1 * np.linalg.norm(outline[:, :2], axis=1).max() * pose[poses.SCALE]
    for _ in range(2):
        near = edges.points[np.linalg.norm(edges.points - middle, axis=1) < reach]
        middle = near.mean(axis=0) if len(near) else middle

    def glance(angle: float, mirrored: bool) -> tuple[np.ndarray, float]:
        tried = poses.pose(0, 0, pose[poses.SCALE], angle, mirrored)
        tried[:2] = middle - poses.placed(outline[:, :2], tried).mean(axis=0)
        return fit_pose(outline, edges, tried, sided=sided, tolerances=_TOLERANCES[:1])

    def best_support(mirrored: bool) -> float:
        glances = [glance(360 * step / _TRIED_TURNS, mirrored) for step in range(_TRIED_TURNS)]
        return fit_pose(outline, edges, max(glances, key=lambda each: each[1])[0], sided=sided)[1]

    turned_over = best_support(True) - _CLEARLY_BETTER
    return turned_over > support and turned_over > best_support(False)
