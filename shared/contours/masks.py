"""The pixels that an object's contours enclose."""

import cv2
import numpy as np

from occam.shared.contours.chains import Contours, unit_vectors
from occam.shared.distance import distance_transform

_WINDING_SIDE = 384
_GAP_RADII = (2, 4, 8, 16)


def _winding(contours: Contours) -> np.ndarray:
    """How many times the chains wind about each pixel of their box (Jacobson, Kavan and Sorkine-Hornung, 2013).

    That is 1 within a closed outline and 0 outside it, and it passes one half along the straight line across a gap.
    It steps up towards each contour's near side and is smooth elsewhere, which is Poisson's equation.
    """
    points = contours.points - contours.points.min(axis=0)
    size = points.max(axis=0) + 1
    zoom = min(_WINDING_SIDE / size.max(), 1)
    joined = np.diff(contours.chain_of) == 0
    steps, middles = np.diff(points, axis=0)[joined] * zoom, (points[1:] + points[:-1])[joined] * zoom / 2
    # The transform wraps around, so the outline needs room on every side.
    side = cv2.getOptimalDFTSize(int(2 * zoom * size.max()) + 4)
    rises = np.zeros((2, side, side), np.float32)
    for axis, rise in enumerate((steps[:, 1], -steps[:, 0])):
        x, y = (middles + 0.5 * (np.arange(2) != axis)).astype(int).T
        np.add.at(rises[axis], (y, x), rise)
    sources = rises[0] - np.roll(rises[0], 1, axis=1) + rises[1] - np.roll(rises[1], 1, axis=0)
    curvature = 2 * np.cos(2 * np.pi * np.arange(side, dtype=np.float32) / side) - 2
    laplacian = np.minimum(curvature[:, None] + curvature[: side // 2 + 1], -1e-6)
    winding = np.fft.irfft2(np.fft.rfft2(sources) / laplacian, (side, side))
    winding -= winding[3 * side // 4, 3 * side // 4]
    return cv2.warpAffine(winding, np.eye(2, 3) / zoom, size.tolist())


def _without_spill(inside: np.ndarray, contours: Contours) -> np.ndarray:
    """Many inner contours that face one way also wind about the ground beside the outline, which only far sides face."""
    points = contours.points - contours.points.min(axis=0)
    lines = np.zeros(inside.shape, np.uint8)
    lines[points[:, 1], points[:, 0]] = 1
    open_ground = inside & (cv2.dilate(lines, np.ones((3, 3), np.uint8)) == 0)
    count, parts = cv2.connectedComponents(open_ground.view(np.uint8), connectivity=4)
    inwards, votes = np.rint(3 * unit_vectors(contours.near_side)).astype(int), []
    for beside in (points + inwards, points - inwards):
        x, y = np.clip(beside, 0, np.array(inside.shape[::-1]) - 1).T
        votes.append(np.bincount(parts[y, x], minlength=count))
    spilt = (votes[1] > 3 * votes[0]) & (np.arange(count) > 0)
    return np.asarray(
        inside & (cv2.dilate(spilt.take(np.asarray(parts)).view(np.uint8), np.ones((3, 3), np.uint8)) == 0)
    )


def _sealed(contours: Contours) -> np.ndarray:
    """For lines with no near side: what cannot be reached from the border, with the narrowest gaps that help sealed."""
    for radius in _GAP_RADII:
        count, regions = cv2.connectedComponents((contours.distance > radius).view(np.uint8), connectivity=4)
        outside = np.isin(np.arange(count), np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]]))
        if not outside[1:].all():
            outside[0] = False
            return distance_transform(outside.take(np.asarray(regions)))[0] > radius
    return np.zeros(contours.shape, bool)


def object_mask(contours: Contours) -> np.ndarray:
    """Height x width, true on one object. Gaps are bridged, even its whole base where it stands on a table."""
    if contours.source != "shadows" or not len(contours.points):
        return _sealed(contours)
    mask, inside = np.zeros(contours.shape, bool), _without_spill(_winding(contours) > 0.5, contours)
    left, top = contours.points.min(axis=0)
    mask[top : top + inside.shape[0], left : left + inside.shape[1]] = inside
    return mask
