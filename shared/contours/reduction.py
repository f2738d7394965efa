"""Large, soft photographs are halved until their shadows' edges are sharp, and the lines found there are enlarged."""

from dataclasses import replace

import cv2
import numpy as np

from occam.shared.compute.jit import fastmath_kernel
from occam.shared.stack import Stack, rings_of

_LEAST_SIDE, _STRETCH = 360, 96
_SHARP_WIDTH = 2.6


@fastmath_kernel
def _steps_across_shadows(first: np.ndarray, second: np.ndarray, floor: np.float32) -> np.ndarray:
    """For stretches of a few rows: the most that the frames' contrast changes across 2 px, and its deepest shadow."""
    rows, count = range(5, first.shape[0], first.shape[0] // 40), (first.shape[1] - 2) // _STRETCH
    steps, contrast = np.zeros((len(rows) * count, 2), np.float32), np.empty(first.shape[1], np.float32)
    for row, y in enumerate(rows):
        for x in range(len(contrast)):
            a, b = np.float32(first[y, x]), np.float32(second[y, x])
            contrast[x] = (a - b) / (a + b + floor)
        usual = contrast.mean()
        for stretch in range(count):
            own, steepest, deepest = contrast[stretch * _STRETCH :], np.float32(0), 0.0
            for x in range(_STRETCH):
                steepest, deepest = max(steepest, abs(own[x + 2] - own[x])), max(deepest, abs(own[x + 1] - usual))
            steps[row * count + stretch, 0], steps[row * count + stretch, 1] = steepest, deepest
    return steps


def _halvings(stack: Stack, *, fully: bool) -> int:
    most = (min(stack.shape) // _LEAST_SIDE).bit_length() - 1
    if most < 1 or fully:
        return max(most, 0)
    ring = sorted(rings_of(stack.flashes)[0], key=lambda index: np.cos(np.radians(stack.flashes[index].angle)))
    steps = _steps_across_shadows(stack.frames[ring[0]], stack.frames[ring[-1]], np.float32(stack.white / 8))
    steepest, deepest = steps[np.argsort(steps[:, 1])[-max(len(steps) // 25, 8) :]].T
    width = 2 * float(np.median(deepest / np.maximum(steepest, 1e-6)))
    return int(np.clip(np.ceil(np.log2(max(width, 1) / _SHARP_WIDTH)), 0, most))


def reduce_stack(stack: Stack, *, fully: bool = False) -> Stack:
    """Halve a stack's frames until their shadows' edges are sharp, or `fully` while 360 px are left."""
    for _ in range(_halvings(stack, fully=fully)):
        halves = np.empty((len(stack.frames) + 1, stack.shape[0] // 2, stack.shape[1] // 2), stack.frames.dtype)
        for frame, half in zip([*stack.frames, stack.dark], halves, strict=True):
            cv2.resize(frame[: 2 * half.shape[0], : 2 * half.shape[1]], half.shape[::-1], half)
        stack = replace(stack, frames=halves[:-1], ambient=halves[-1])
    return stack


def enlarge_lines(pixels: np.ndarray, confidence: np.ndarray, factor: int) -> tuple[np.ndarray, np.ndarray]:
    """Scale lines and their confidence map up by `factor`. `pixels` are flat indices, in and out."""
    if factor == 1:
        return pixels, confidence
    lines = np.zeros_like(confidence)
    lines.put(pixels, 255)
    bands, strength = (cv2.resize(picture, None, None, factor, factor) for picture in (lines, confidence))
    return np.flatnonzero(bands > 100), strength
