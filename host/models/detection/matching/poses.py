"""Where an object is and how it lies. A pose is a row of five numbers, so that many fit in one array.

A point of the model is mirrored about its y axis, turned anticlockwise, scaled, and then moved to (x, y).
"""

import math

import numpy as np

POSE_SIZE = 5
X, Y, SCALE, ANGLE, MIRRORED = range(POSE_SIZE)
"""The columns of a pose: pixels, a factor, degrees anticlockwise, and 0 or 1."""


def pose(x: float = 0, y: float = 0, scale: float = 1, angle: float = 0, mirrored: float = 0) -> np.ndarray:
    """One pose, as (5,) float64."""
    return np.array([x, y, scale, angle, mirrored], float)


def matrix(of: np.ndarray) -> np.ndarray:
    """A pose as a (2, 3) affine map from the model to the picture."""
    x, y, scale, angle, mirrored = of.tolist()
    cos, sin, flip = scale * math.cos(math.radians(angle)), scale * math.sin(math.radians(angle)), 1 - 2 * mirrored
    return np.array([[flip * cos, sin, x], [-flip * sin, cos, y]])


def placed(points: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Move (N, 2) points of the model into the picture."""
    warp = matrix(at)
    return np.asarray(points @ warp[:, :2].T + warp[:, 2])


def turned(degrees: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Turn directions in the model, in degrees, into those in the picture."""
    return np.asarray((180 - degrees if at[MIRRORED] else degrees) + at[ANGLE])


def inverse(of: np.ndarray) -> np.ndarray:
    """The pose that leads back from the picture to the model."""
    back = pose(0, 0, 1 / of[SCALE], of[ANGLE] if of[MIRRORED] else -of[ANGLE], of[MIRRORED])
    back[:2] = -placed(of[:2], back)
    return back


def zoomed(poses: np.ndarray, zoom: float) -> np.ndarray:
    """The same poses, in the picture enlarged by `zoom`."""
    return np.asarray(poses * (zoom, zoom, zoom, 1, 1) + ((zoom - 1) / 2, (zoom - 1) / 2, 0, 0, 0))
