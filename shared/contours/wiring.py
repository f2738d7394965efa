"""Checks that each frame was lit by its own flash: no two by the same one, and none by another's."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from occam.shared.compute.jit import fastmath_kernel
from occam.shared.contours.chains import Contours, unit_vectors
from occam.shared.contours.photometry import Photometry
from occam.shared.stack import Stack

_BLOCKS, _SAMPLES = 4, 14
_MOST_POINTS, _REACH = 160, 9
# In standard deviations: a pixel that noise does not explain; and the blocks' mean square, which is 1 for noise alone.
_OUTLIER, _FEWEST_OUTLIERS, _LEAST_UNEVENNESS = 6.0, 4, 3.5
# Flashes that are nearer than 55 degrees light a bare table too much alike to compare.
_MOST_COSINE, _MOST_PAIRS, _MOST_TO_SWAP = 0.57, 64, 8
_LEAST_SLOPE = 0.02
# The evidence that shadows must give for a mix-up, in standard deviations: if the light has no slope, if its slopes
# lean that way too, and if every one of them points exactly so. On thin, bright parts the shadows can mislead.
_SURE_IF_FLAT, _SURE_IF_BACKED, _SURE_IF_EXACT = 6.5, 5.0, -5.5
_FEWEST_POINTS, _EXACT_COSINE = 24, 0.9


@fastmath_kernel
def _grid(frames: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """A ring's pixels on a coarse grid, as (flashes, blocks, samples)."""
    (height, width), side = frames.shape[1:], _BLOCKS * _SAMPLES
    levels = np.empty((len(ring), _BLOCKS, _BLOCKS, _SAMPLES, _SAMPLES), np.float32)
    columns = ((2 * np.arange(side) + 1) * width // (2 * side)).astype(np.uint32).reshape(_BLOCKS, _SAMPLES)
    for led, frame in enumerate(ring):
        for row in range(side):
            y = (2 * row + 1) * height // (2 * side)
            for block in range(_BLOCKS):
                for at in range(_SAMPLES):
                    levels[led, row // _SAMPLES, block, row % _SAMPLES, at] = frames[frame, y, columns[block, at]]
    return levels.reshape(len(ring), _BLOCKS**2, _SAMPLES**2)


@fastmath_kernel
def _profiles(frames: np.ndarray, ring: np.ndarray, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """A ring's pixels along lines across the contours, as (flashes, places, points)."""
    height, width = frames.shape[1:]
    levels = np.empty((len(ring), 2 * _REACH + 1, len(points)), np.float32)
    for at in range(len(points)):
        for place in range(2 * _REACH + 1):
            x = min(max(int(points[at, 0] + (place - _REACH) * normals[at, 0] + 0.5), 0), width - 1)
            y = min(max(int(points[at, 1] + (place - _REACH) * normals[at, 1] + 0.5), 0), height - 1)
            for led, frame in enumerate(ring):
                levels[led, place, at] = frames[frame, y, x]
    return levels


@fastmath_kernel
def _are_alike(
    grid: np.ndarray, profiles: np.ndarray, first: int, second: int, gain: float, noise: tuple[float, float]
) -> bool:
    """Whether two frames differ by noise alone, once the second is multiplied by `gain`.

    Even a bare table differs by more, since each LED lights its own side of it a little better.
    """
    unevenness, outliers = 0.0, 0
    for levels in (grid, profiles):
        for block in range(levels.shape[1]):
            total = square = 0.0
            for at in range(levels.shape[2]):
                own = levels[first, block, at]
                step = own - gain * levels[second, block, at]
                total, square = total + step, square + step * step
                outliers += step * step > 2 * _OUTLIER**2 * (noise[0] + noise[1] * own)
            if levels is grid:
                unevenness += total**2 / (square - total**2 / levels.shape[2] + 1e-3) / _BLOCKS**2
            if outliers >= _FEWEST_OUTLIERS or unevenness >= _LEAST_UNEVENNESS:
                return False
    return True


@fastmath_kernel
def _shadow_sides(profiles: np.ndarray, gains: np.ndarray, floor: np.float32) -> np.ndarray:
    """For each flash and point: positive if its shadow starts at an edge of the picture and goes on along the normal.

    A shadow has two edges. The one on the object is also an edge in the picture without shadows; the other is not.
    """
    leds, places, count = profiles.shape
    full, weights = np.zeros((places, count), np.float32), np.empty((places - 2, count), np.float32)
    sides, total = np.zeros((leds, count), np.float32), np.zeros(count, np.float32)
    for led, place in np.ndindex(leds, places):
        for at in range(count):
            full[place, at] = max(full[place, at], floor + profiles[led, place, at] * gains[led])
    for place in range(places - 2):
        for at in range(count):
            contrast = (full[place + 2, at] - full[place, at]) / (full[place + 2, at] + full[place, at])
            weights[place, at] = contrast * contrast
            total[at] += contrast * contrast
    for led, place in np.ndindex(leds, places - 2):
        for at in range(count):
            weight = (weights[place, at] - total[at] / np.float32(places - 2)) / (total[at] + np.float32(0.02))
            before = (floor + profiles[led, place, at] * gains[led]) / full[place, at]
            after = (floor + profiles[led, place + 2, at] * gains[led]) / full[place + 2, at]
            sides[led, at] += weight * (before - after)
    return sides


class _Layout(NamedTuple):
    """A ring's (N, 2) directions, the pairs of flashes that are `apart`, and the ways in which they may be mixed up.

    Each of the (M, N) `orders` has two swapped, or all turned or mirrored. `reversals` says which turn them half round.
    """

    directions: np.ndarray
    apart: list[list[int]]
    orders: np.ndarray
    reversals: np.ndarray


@lru_cache(maxsize=16)
def _layout(angles: tuple[float, ...]) -> _Layout:
    directions, order = unit_vectors(np.array(angles)), np.arange(len(angles))
    apart = np.argwhere(np.triu(directions @ directions.T < _MOST_COSINE))[:_MOST_PAIRS].tolist()
    pairs = itertools.combinations(order.tolist(), 2) if len(order) <= _MOST_TO_SWAP else ()
    swaps = [np.where(order == one, other, np.where(order == other, one, order)) for one, other in pairs]
    turns = [np.roll(each, step) for each in (order, order[::-1]) for step in order.tolist()]
    orders = np.unique([*swaps, *turns], axis=0)[1:]
    return _Layout(directions, apart, orders, (directions[orders] * directions).sum(axis=2).max(axis=1) < -0.9)


@fastmath_kernel
def _slopes(means: np.ndarray) -> np.ndarray:
    """For each flash, the unit vector (x, y) towards the side of the picture that it lights better than the rest do."""
    slopes = np.zeros((len(means), 2))
    for block in range(_BLOCKS**2):
        levels = np.log(means[:, block] + 1)
        for led, own in enumerate(levels - levels.mean()):
            slopes[led, 0] += own * (block % _BLOCKS - (_BLOCKS - 1) / 2)
            slopes[led, 1] += own * (block // _BLOCKS - (_BLOCKS - 1) / 2)
    for slope in slopes:
        slope /= max(np.hypot(slope[0], slope[1]), _LEAST_SLOPE)
    return slopes


@fastmath_kernel
def _true_order(
    directions: np.ndarray,
    orders: np.ndarray,
    reversals: np.ndarray,
    slopes: np.ndarray,
    sides: np.ndarray,
    normals: np.ndarray,
) -> int:
    """Which of the orders has the flash that really lit each frame; -1 if there is no clear sign of a mix-up."""
    by_slope, by_shadows, sure = np.zeros(len(orders)), np.zeros(len(orders)), np.zeros(len(orders), np.bool_)
    unbacked = _SURE_IF_FLAT if np.hypot(slopes[:, 0], slopes[:, 1]).max() < 0.9 else 1e30
    for index, order in enumerate(orders):
        # LEDs that are aimed askew slope the light too, and all the wrong way if they are aimed inwards.
        gains, exact, square = np.zeros(len(normals)), not reversals[index], 0.0
        for led, true in enumerate(order):
            x, y = directions[true, 0] - directions[led, 0], directions[true, 1] - directions[led, 1]
            by_slope[index] += x * slopes[led, 0] + y * slopes[led, 1]
            square += x * x + y * y
            exact &= directions[true, 0] * slopes[led, 0] + directions[true, 1] * slopes[led, 1] > _EXACT_COSINE
            for at in range(len(normals)):
                gains[at] -= sides[led, at] * (x * normals[at, 0] + y * normals[at, 1])
        by_shadows[index] = gains.sum()
        needed = _SURE_IF_EXACT if exact else _SURE_IF_BACKED if by_slope[index] > square / 3 else unbacked
        sure[index] = by_shadows[index] / np.sqrt((gains**2).sum() + 1e-3) > needed
    ranks = np.where(sure, by_slope + 4 * by_shadows / np.abs(by_shadows).max(), -1e30)
    return int(ranks.argmax()) if sure.any() else -1


class Miswiring(NamedTuple):
    """Indices of flashes: pairs whose frames are `alike`, and pairs of a `misnamed` frame and the flash that lit it."""

    alike: list[tuple[int, int]]
    misnamed: list[tuple[int, int]]


def check_wiring(stack: Stack, photometry: Photometry, contours: Contours, reduction: int) -> Miswiring:
    """Compare each ring's frames with one another. `stack` is smaller than the contours' picture by `reduction`."""
    step, found = len(contours.points) // _MOST_POINTS + 1, Miswiring([], [])
    tangents, points = contours.tangents[::step].astype(np.float32), contours.points[::step] // reduction
    normals = tangents[:, ::-1] * np.array([1, -1], np.float32) / np.maximum(np.hypot(*tangents.T), 1)[:, None]
    for ring in photometry.rings if min(stack.shape) >= _BLOCKS * _SAMPLES else ():
        own, layout = np.array(ring), _layout(tuple(stack.flashes[index].angle for index in ring))
        grid, profiles = _grid(stack.frames, own), _profiles(stack.frames, own, points, normals)
        means = grid.mean(axis=2)
        levels = means.sum(axis=1).tolist()
        found.alike.extend(
            (ring[a], ring[b])
            for a, b in layout.apart
            if _are_alike(grid, profiles, a, b, levels[a] / max(levels[b], 0.01), photometry.noise)
        )
        # A wider ring's shadows come away from thin objects, and then have no edge on them.
        if ring is photometry.rings[0] and len(points) >= _FEWEST_POINTS and not found.alike:
            sides = _shadow_sides(profiles, photometry.gains[own], np.float32(stack.white / 32))
            best = _true_order(layout.directions, layout.orders, layout.reversals, _slopes(means), sides, normals)
            if best >= 0:
                order = zip(ring, layout.orders[best], strict=True)
                found.misnamed.extend((index, ring[true]) for index, true in order if index != ring[true])
    return found
