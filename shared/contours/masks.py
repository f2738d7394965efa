"""The pixels that an object's contours enclose."""

import math

import cv2
import numpy as np

from occam.shared.compute.jit import kernel
from occam.shared.contours.chains import Contours, unit_vectors
from occam.shared.image import distance_to

_MASK_SIDE = 512
_GAP_RADII = (1, 2, 4, 8)
_SHORTEST_TRUSTED, _MOST_PIECES = 6, 48
_SQUARE = np.ones((3, 3), np.uint8)


@kernel
def _sources(points: np.ndarray, joined: np.ndarray, side: int) -> np.ndarray:
    """The divergence of the chains' normals, with each step shared among the pixels about it."""
    sources = np.zeros((side, side), np.float32)
    for at in np.flatnonzero(joined):
        for axis in range(2):
            rise = points[at + 1, 1] - points[at, 1] if axis == 0 else points[at, 0] - points[at + 1, 0]
            x = (points[at, 0] + points[at + 1, 0] - 1 + axis) / 2
            y = (points[at, 1] + points[at + 1, 1] - axis) / 2
            for row in (math.floor(y), math.floor(y) + 1):
                for column in (math.floor(x), math.floor(x) + 1):
                    share = rise * (1 - abs(y - row)) * (1 - abs(x - column))
                    sources[row, column] += share
                    sources[row + axis, column + 1 - axis] -= share
    return sources


def _winding(points: np.ndarray, joined: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """How many times the chains wind about each pixel (Jacobson, Kavan and Sorkine-Hornung, 2013).

    That is 1 within a closed outline and 0 outside it, and it passes one half along the straight line across a gap.
    It steps up towards each contour's near side and is smooth elsewhere, which is Poisson's equation.
    """
    # The transform wraps around, so the outline needs room on every side.
    side = cv2.getOptimalDFTSize(7 * max(shape) // 4 + 6)
    sources = _sources(points, joined, side)
    curvature = 2 * np.cos(2 * np.pi * np.arange(side, dtype=np.float32) / side) - 2
    laplacian = np.minimum(curvature[:, None] + curvature[: side // 2 + 1], -1e-6)
    winding = np.fft.irfft2(np.fft.rfft2(sources) / laplacian, (side, side))
    return np.asarray(winding[: shape[0], : shape[1]] - winding[4 * side // 5, 4 * side // 5])


def _spill(inside: np.ndarray, lines: np.ndarray, points: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    """Inner contours that face one way also wind about the ground in a hollow, which only far sides face."""
    open_ground = inside & (cv2.dilate(lines, _SQUARE) == 0)
    count, parts = cv2.connectedComponents(open_ground.view(np.uint8), connectivity=4)
    inwards, votes = tangents[:, ::-1] * (2.5, -2.5) / np.maximum(np.hypot(*tangents.T), 1)[:, None], []
    for beside in (points + inwards, points - inwards):
        x, y = np.clip(beside + 0.5, 0, np.array(inside.shape[::-1]) - 1).astype(int).T
        votes.append(np.bincount(parts[y, x], minlength=count))
    spilt = (votes[1] > 3 * votes[0] + 8) & (np.arange(count) > 0)
    return np.asarray(cv2.dilate(spilt.take(np.asarray(parts)).view(np.uint8), _SQUARE) > 0)


def _sealed(lines: np.ndarray) -> np.ndarray:
    """For lines with no near side: what cannot be reached from outside, once the narrowest gaps are shut."""
    margin = _GAP_RADII[-1] + 1
    distance = distance_to(np.pad(lines, margin) > 0)
    for radius in _GAP_RADII:
        count, regions = cv2.connectedComponents((distance > radius).view(np.uint8), connectivity=4)
        outside = regions == regions[0, 0]
        if count > 2 and np.count_nonzero(regions[~outside]) > 0.05 * lines.size:
            return np.asarray(distance_to(outside) > radius + 0.5)[margin:-margin, margin:-margin]
    hull = cv2.convexHull(np.argwhere(lines)[:, ::-1])
    return cv2.fillConvexPoly(np.zeros_like(lines), hull, 1) > 0


def enclosed(contours: Contours, zoom: float) -> np.ndarray:
    """The mask that one object's contours enclose, as uint8 with soft edges.

    It starts at the corner of the contours' box, and is scaled by `zoom`, which is at most 1. Gaps are bridged, even
    the whole base of an object that stands on a table.
    """
    points = (contours.points - contours.points.min(axis=0)) * zoom
    x, y = (points + 0.5).astype(int).T
    lines = np.zeros((y.max() + 1, x.max() + 1), np.uint8)
    lines[y, x] = 1
    if contours.source != "shadows":
        return np.asarray(_sealed(lines) * np.uint8(255))
    winding = _winding(points, np.diff(contours.chain_of) == 0, lines.shape)
    spill = _spill(winding > 0.5, lines, points, contours.tangents)
    return np.asarray(np.clip((winding - 0.5) * 640 + 128, 0, 255) * ~spill, np.uint8)


def in_one_piece(contours: Contours, zoom: float) -> np.ndarray:
    """As `enclosed`, but bool. Where a faint outline encloses only pieces of the object, they are joined."""
    inside = (enclosed(contours, zoom) > 127).view(np.uint8)
    if contours.source == "shadows":
        # However little they enclose, the near side of the longer chains is on the object.
        long = np.diff(contours.starts)[contours.chain_of] >= _SHORTEST_TRUSTED
        within = (contours.points - contours.points.min(axis=0)) * zoom + 0.7 * unit_vectors(contours.near_side)
        x, y = np.clip(within[long] + 0.5, 0, np.array(inside.shape[::-1]) - 1).astype(int).T
        inside[y, x] = 1
    for _ in range(_MOST_PIECES):
        count, pieces, stats, _ = cv2.connectedComponentsWithStats(inside)
        if count < 3:
            break
        main = pieces == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
        from_main = distance_to(main)
        nearest = np.where(main | (pieces == 0), np.inf, from_main).argmin()
        piece, reach = pieces == pieces.flat[nearest], from_main.flat[nearest] + 2
        if np.count_nonzero(piece) < reach:
            inside[piece] = 0
        else:
            inside[from_main + distance_to(piece) <= reach] = 1
    return np.asarray(inside > 0)


def object_mask(contours: Contours) -> np.ndarray:
    """The (H, W) bool mask of the one object that these contours outline."""
    if not len(contours.points):
        return np.zeros(contours.shape, bool)
    zoom = min(_MASK_SIDE / (np.ptp(contours.points, axis=0).max() + 1), 1)
    place = np.column_stack([np.eye(2) / zoom, contours.points.min(axis=0)])
    return cv2.warpAffine(in_one_piece(contours, zoom) * np.uint8(255), place, contours.shape[::-1]) > 127
