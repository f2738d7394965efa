"""Measures how sharp a stack is, where its shadows are."""

import math

import cv2
import numpy as np

from occam.shared.compute.jit import fastmath_kernel
from occam.shared.image import resize
from occam.shared.stack import Stack

SOFTEST = 3.3
"""A `softness` above this is out of focus: that is a Gaussian blur of about 2 px."""

_SHRINK, _HALF_PATCH = 4, 10
_PATCHES, _FEWEST_PATCHES = 12, 2
# How far a shadow must stand out, however soft: as a share of the light, and in standard deviations of the noise.
_FAINTEST_SHADOW, _DEVIATIONS = 0.006, 7.0
# With no shadow left, only a bold mark says that there is something to focus on. A table may have soft ones.
_FAINTEST_MARK = 0.12


def _peaks(plane: np.ndarray, least: float) -> np.ndarray:
    """Where a shrunken plane has the most detail of a shadow's size, as (N, 2) full-size pixels."""
    detail = np.abs(cv2.GaussianBlur(plane, (0, 0), 0.8) - cv2.GaussianBlur(plane, (0, 0), 3))
    margin = _HALF_PATCH // _SHRINK + 2
    inner = detail[margin:-margin, margin:-margin]
    y, x = np.nonzero((inner > least) & (inner >= cv2.dilate(inner, np.ones((3, 3), np.uint8))))
    best = np.argsort(-inner[y, x])[:_PATCHES]
    return (np.column_stack([x[best], y[best]]) + margin) * _SHRINK + _SHRINK // 2


@fastmath_kernel
def _structure(frames: np.ndarray, ring: np.ndarray, x: int, y: int) -> np.ndarray:
    """About a pixel, the frames' summed square change across 1, 2 and 4 px, along x and y."""
    sums = np.zeros(3)
    for frame in ring:
        for index, lag in enumerate((1, 2, 4)):
            back, on = lag // 2, lag - lag // 2
            for row in range(y - _HALF_PATCH, y + _HALF_PATCH):
                for column in range(x - _HALF_PATCH, x + _HALF_PATCH):
                    across = np.float32(frames[frame, row, column + on]) - np.float32(frames[frame, row, column - back])
                    down = np.float32(frames[frame, row + on, column]) - np.float32(frames[frame, row - back, column])
                    sums[index] += across**2 + down**2
    return sums


def softness(stack: Stack, ring: list[int]) -> float:
    """How soft the sharper edges are under one ring: 2 or less in focus, and towards 4 with several px of blur.

    It is the growth of the frames' structure function from 2 to 4 px, over that from 1 to 2, in which noise cancels.
    With nothing in view to judge by, it is NaN.
    """
    if min(stack.shape) < 8 * _HALF_PATCH:
        return math.nan
    dark, *frames = (resize(each, 1 / _SHRINK).astype(np.float32) for each in (stack.dark, *stack.frames[ring]))
    light = np.log(np.maximum(np.array(frames) - dark, 0) + np.float32(stack.white / 16))
    usual = light.mean(axis=0)
    noise = float(np.abs(np.diff(light[0] - usual)).mean()) / 4
    own = (_peaks(each - usual, max(_FAINTEST_SHADOW, _DEVIATIONS * noise)) for each in light)
    if len(places := np.vstack(list(own))) < _FEWEST_PATCHES:
        places = _peaks(usual, _FAINTEST_MARK)
    sums = np.array([_structure(stack.frames, np.array(ring), x, y) for x, y in places.tolist()]).reshape(-1, 3)
    one, two, four = sums[sums[:, 2] > 1.25 * sums[:, 0]].T
    return (
        float(np.quantile((four - two) / np.maximum(two - one, 1e-9), 0.3)) if len(one) >= _FEWEST_PATCHES else math.nan
    )
