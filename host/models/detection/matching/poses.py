"""Where an object is and how it lies. A pose is a row of five numbers, so that many fit in one array.

A point of the model is mirrored about its y axis, turned anticlockwise, scaled, and then moved to (x, y).
"""

import math

import numpy as np

X, Y, SCALE, ANGLE, MIRRORED = range(5)


def pose(x: float = 0, y: float = 0, scale: float = 1, angle: float = 0, mirrored: float = 0) -> np.ndarray:
    return np.array([x, y, scale, angle, mirrored], float)


def matrix(of: np.ndarray) -> np.ndarray:
    """2 x 3, from the model to the picture."""
    x, y, scale, angle, mirrored = of.tolist()
    cos, sin, flip = scale * math.cos(math.radians(angle)), scale * math.sin(math.radians(angle)), 1 - 2 * mirrored
    return np.array([[flip * cos, sin, x], [-flip * sin, cos, y]])


def placed(points: np.ndarray, at: np.ndarray) -> np.ndarray:
    warp = matrix(at)
    return np.asarray(points @ warp[:, :2].T + warp[:, 2])


def turned(degrees: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Directions in the model, as they are in the picture."""
    return np.asarray((180 - degrees if at[MIRRORED] else degrees) + at[ANGLE])


def inverse(of: np.ndarray) -> np.ndarray:
    back = pose(0, 0, 1 / of[SCALE], of[ANGLE] if of[MIRRORED] else -of[ANGLE], of[MIRRORED])
    back[:2] = -placed(of[:2], back)
    return back


def zoomed(poses: np.ndarray, zoom: float) -> np.ndarray:
    """The same poses, in the picture enlarged by `zoom`."""
    return np.asarray(poses * (zoom, zoom, zoom, 1, 1) + ((zoom - 1) / 2, (zoom - 1) / 2, 0, 0, 0))
