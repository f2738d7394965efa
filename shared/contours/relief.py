"""Measures contours finely: where each edge lies within its pixel, and how wide its shadow is."""

import math
from dataclasses import dataclass

import numpy as np

from occam.shared.compute.jit import fastmath_kernel
from occam.shared.contours.chains import Contours
from occam.shared.contours.finder import ContourStages

STRIDE = 2
"""Every so many contour points are measured, at the size that they were found."""
FARTHEST_EDGE, WIDEST_SHADOW = 2.0, 40.0
"""In px at that size."""

_STEP, _INSIDE, _BEYOND = 0.5, 3.0, 3.5
_ONE = np.float32(1)
_LEAST_COSINE, _DOUBTFUL, _AGREEMENT = 0.8, 8.0, 0.25
# As shares of the full light. Other surfaces light a shadow a little, so its end is a little past half way.
_END = 0.56


@dataclass(frozen=True, eq=False)
class Relief:
    """Measurements at every `stride`-th contour point, each as (N,).

    The edge is `offsets` px from the point, away from its near side. The shadow of the flash whose index is in
    `flashes` reaches `widths` px from the edge, directly away from that flash; the width is 0 where none was seen.
    """

    stride: int
    offsets: np.ndarray
    widths: np.ndarray
    flashes: np.ndarray


@fastmath_kernel
def _light(
    first: np.ndarray, second: np.ndarray, dark: np.ndarray, width: int, x: np.float32, y: np.float32
) -> tuple[np.float32, np.float32]:
    """Two flattened frames' own light at a place, which must be inside the picture."""
    left, top = np.uint32(x), np.uint32(y)
    right, below, at = x - np.float32(left), y - np.float32(top), np.uint64(top) * np.uint64(width) + np.uint64(left)
    one = other = np.float32(0)
    for step, share in (
        (0, (_ONE - right) * (_ONE - below)),
        (1, right * (_ONE - below)),
        (width, (_ONE - right) * below),
        (width + 1, right * below),
    ):
        own = at + np.uint64(step)
        one += share * np.float32(np.int32(first[own]) - np.int32(dark[own]))
        other += share * np.float32(np.int32(second[own]) - np.int32(dark[own]))
    return one, other


@fastmath_kernel
def _edge(lit: np.ndarray, shaded: np.ndarray) -> float:
    """Where the light changes most, in px from the point. A rise under the shading flash is only a shadow's end."""
    middle, reach = int(_INSIDE / _STEP), int(FARTHEST_EDGE / _STEP)
    best, place, before, here = 0.0, 0.0, 0.0, 0.0
    for at in range(middle - reach - 1, middle + reach + 2):
        after = abs(lit[at + 1] - lit[at - 1]) + max(shaded[at - 1] - shaded[at + 1], 0)
        weight = here / (1 + 0.04 * (at - 1 - middle) ** 2)
        if at > middle - reach and here >= max(before, after) and weight > best:
            best, place = weight, at - 1 - middle + (after - before) / (2 * (2 * here - before - after) + 1e-6)
        before, here = here, after
    return place * _STEP


@fastmath_kernel
def _measure(
    frames: np.ndarray, dark: np.ndarray, leds: np.ndarray, points: np.ndarray, outward: np.ndarray, floor: float
) -> np.ndarray:
    """Rows of offset, width and flash.

    `leds` has rows of index, direction (x, y), gain, ring and baseline, the widest ring first.
    """
    count, first = int((_INSIDE + WIDEST_SHADOW + _BEYOND) / _STEP), int(2 * _INSIDE / _STEP) + 1
    found, lit, shaded = np.zeros((len(points), 3), np.float32), np.empty(count), np.empty(count)
    flat, flat_dark, right, bottom = (
        frames.reshape(len(frames), -1),
        dark.reshape(-1),
        dark.shape[1] - 1.01,
        dark.shape[0] - 1.01,
    )
    for at in range(len(points) if min(dark.shape) > 1 else 0):
        x, y, out_x, out_y = points[at, 0], points[at, 1], outward[at, 0], outward[at, 1]
        baseline = 1.0
        for ring in range(int(leds[-1, 4]) + 1):
            facing, behind, most, least = 0, 0, -2.0, 2.0
            for led in range(len(leds)):
                cosine = leds[led, 1] * out_x + leds[led, 2] * out_y
                if leds[led, 4] == ring and cosine > most:
                    facing, most = led, cosine
                if leds[led, 4] == ring and cosine < least:
                    behind, least = led, cosine
            open_frame, shading_frame = flat[int(leds[facing, 0])], flat[int(leds[behind, 0])]
            # Shadows change more slowly along an edge than its place does.
            least = least if at % 2 == 0 else 0.0
            edge, end, stop = 0.0, 0, count
            darkest, ratio = 1.0, 1.0
            for step in range(count):
                far = step * _STEP - _INSIDE
                to_x, to_y = min(max(x + far * out_x, 0), right), min(max(y + far * out_y, 0), bottom)
                one, other = _light(
                    open_frame, shading_frame, flat_dark, dark.shape[1], np.float32(to_x), np.float32(to_y)
                )
                lit[step], shaded[step] = one * leds[facing, 3] + floor, other * leds[behind, 3] + floor
                if step == first - 1:
                    edge = _edge(lit, shaded)
                    found[at, 0] = edge if ring == 0 else found[at, 0]
                if far > -1 and not end:
                    ratio = shaded[step] / max(lit[step], floor)
                    if darkest < _END and ratio > 0.7:
                        end, stop = step, min(step + int(_BEYOND / _STEP), count)
                    darkest = min(darkest, ratio)
                # With no shadow by now there is none, unless the object is so thin that it has come away.
                if step >= first - 1 and (step + 1 >= stop or least > -_LEAST_COSINE or (far > 6 and darkest > _END)):
                    break
            if least > -_LEAST_COSINE or darkest >= _END:
                break
            if not end or end + int(_BEYOND / _STEP) > count:
                continue
            level = _END * shaded[end + 3 : stop].sum() / max(lit[end + 3 : stop].sum(), floor)
            step = end + 1
            while step > first // 2 and shaded[step] > level * lit[step]:
                step -= 1
            below, above = level * lit[step] - shaded[step], shaded[step + 1] - level * lit[step + 1]
            if below >= 0 and above > 0:
                width = max((step + below / (below + above)) * _STEP - _INSIDE - edge, 0) / -least
                if found[at, 1]:
                    foretold = found[at, 1] * leds[behind, 5] / baseline
                    found[at, 1] *= abs(width - foretold) < 0.5 + _AGREEMENT * foretold
                    break
                found[at, 1], found[at, 2], baseline = width, leds[behind, 0], leds[behind, 5]
            # Dark print, or a neighbour's shadow, can pass for more of this one. So a narrower ring checks a wide one.
            if found[at, 1] < _DOUBTFUL:
                break
    return found


def outward_normals(contours: Contours, stride: int) -> np.ndarray:
    """At every `stride`-th point, the unit vector (x, y) away from the near side, as (N, 2) float32."""
    along = contours.tangents[::stride].astype(np.float32)
    return np.asarray(along[:, ::-1] * np.array([-1, 1], np.float32) / np.maximum(np.hypot(*along.T), 1)[:, None])


def measure_relief(stages: ContourStages, contours: Contours) -> Relief:
    """Measure contours that were found in these stages."""
    stack, light, factor = stages.stack, stages.photometry, stages.reduction
    leds = [
        (index, math.cos(turn), -math.sin(turn), light.gains[index], number, stack.flashes[index].baseline_mm or 1)
        for number, ring in enumerate(reversed(light.rings))
        for index in ring
        for turn in [math.radians(stack.flashes[index].angle)]
    ]
    points = (contours.points[:: STRIDE * factor] + 0.5) / factor - 0.5
    outward = outward_normals(contours, STRIDE * factor)
    found = _measure(
        np.ascontiguousarray(stack.frames),
        np.ascontiguousarray(stack.dark),
        np.array(leds),
        points,
        outward,
        stack.white / 512,
    )
    widths = np.minimum(found[:, 1], WIDEST_SHADOW)
    return Relief(STRIDE * factor, found[:, 0] * factor, widths * factor, found[:, 2].astype(np.uint8))
