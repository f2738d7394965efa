"""Measures how sharp a stack is, where its shadows are."""

import math

import cv2
import numpy as np

from occam.shared.compute.jit import fastmath_kernel
from occam.shared.image import resize
from occam.shared.stack import Stack

SOFTEST = 3.3
"""A `softness` above this is out of focus: that is a Gaussian blur of about 2 px."""

_CLEARLY_SHARP = 2.7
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
    peaks = np.flatnonzero((inner > least) & (inner >= cv2.dilate(inner, np.ones((3, 3), np.uint8))))
    y, x = np.divmod(peaks, inner.shape[1])
    best = np.argsort(-inner[y, x])[:_PATCHES]
    return np.asarray((np.column_stack([x[best], y[best]]) + margin) * _SHRINK + _SHRINK // 2)


@fastmath_kernel
def _structures(frames: np.ndarray, ring: np.ndarray, places: np.ndarray) -> np.ndarray:
    """About each place (x, y), the frames' summed square change across 1, 2 and 4 px, along x and y."""
    side, stride = 2 * _HALF_PATCH, 2 * _HALF_PATCH + 4
    sums, patch, inside = np.zeros((3, len(places))), np.empty(stride**2, np.float32), np.zeros(stride**2, np.float32)
    inside.reshape(stride, stride)[:side, :side] = 1
    for place in range(len(places)):
        left, top = places[place, 0] - stride // 2, places[place, 1] - stride // 2
        for frame in ring:
            for y in range(stride):
                for x in range(stride):
                    patch[y * stride + x] = frames[frame, top + y, np.uint64(left + x)]
            # The patch is one flat row, so that the loop is long and plain.
            for index, lag in enumerate((1, 2, 4)):
                back, on, total = 2 - lag // 2, 2 + lag - lag // 2, np.float32(0)
                before, after = patch[2 * stride + back :], patch[2 * stride + on :]
                above, below = patch[back * stride + 2 :], patch[on * stride + 2 :]
                for at in range(side * stride - 4):
                    across, down = after[at] - before[at], below[at] - above[at]
                    total += inside[at] * (across * across + down * down)
                sums[index, place] += total
    return sums


def _softness_at(stack: Stack, ring: list[int], places: np.ndarray) -> float:
    one, two, four = _structures(stack.frames, np.array(ring), places)
    growths = np.sort(((four - two) / np.maximum(two - one, 1e-9))[four > 1.25 * one])
    ranks = np.arange(len(growths))
    return float(np.interp(0.3 * ranks[-1], ranks, growths)) if len(growths) >= _FEWEST_PATCHES else math.nan


def softness(stack: Stack, ring: list[int]) -> float:
    """How soft the sharper edges are under one ring: 2 or less in focus, and towards 4 with several px of blur.

    It is the growth of the frames' structure function from 2 to 4 px, over that from 1 to 2, in which noise cancels.
    With nothing in view to judge by, it is NaN.
    """
    if min(stack.shape) < 8 * _HALF_PATCH:
        return math.nan
    pictures = stack.dark, *(stack.frames[index] for index in ring)
    dark, *frames = (resize(each, 1 / _SHRINK).astype(np.float32) for each in pictures)
    light = np.log(np.maximum(np.array(frames) - dark, 0) + np.float32(stack.white / 16))
    usual = light.mean(axis=0)
    noise = float(np.abs(np.diff(light[0] - usual)).mean()) / 4
    own = (_peaks(each - usual, max(_FAINTEST_SHADOW, _DEVIATIONS * noise)) for each in light)
    if len(places := np.vstack(list(own))) < _FEWEST_PATCHES:
        places = _peaks(usual, _FAINTEST_MARK)
    return _softness_at(stack, ring, places)


def is_blurred(stack: Stack, ring: list[int], points: np.ndarray) -> bool:
    """Whether a stack is out of focus. Clearly sharp edges at some (N, 2) contour points save a search for shadows."""
    margin = _HALF_PATCH + 2
    places = points[:: len(points) // _PATCHES + 1].astype(np.int64)
    places = places[((places >= margin) & (places < np.subtract(stack.shape[::-1], margin))).all(axis=1)]
    return not _softness_at(stack, ring, places) < _CLEARLY_SHARP and softness(stack, ring) > SOFTEST
