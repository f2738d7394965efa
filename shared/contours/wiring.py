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
    levels = np.empty((len(ring), _BLOCKS**2, _SAMPLES**2), np.float32)
    for led, frame in enumerate(ring):
        for row in range(side):
            line = frames[frame, (2 * row + 1) * height // (2 * side)]
            for column in range(side):
                block = row // _SAMPLES * _BLOCKS + column // _SAMPLES
                levels[led, block, row % _SAMPLES * _SAMPLES + column % _SAMPLES] = line[
                    (2 * column + 1) * width // (2 * side)
                ]
    return levels


@fastmath_kernel
def _profiles(frames: np.ndarray, ring: np.ndarray, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """A ring's pixels along lines across the contours, as (flashes, points, places)."""
    height, width = frames.shape[1:]
    levels = np.empty((len(ring), len(points), 2 * _REACH + 1), np.float32)
    for at in range(len(points)):
        for place in range(2 * _REACH + 1):
            x = min(max(int(points[at, 0] + (place - _REACH) * normals[at, 0] + 0.5), 0), width - 1)
            y = min(max(int(points[at, 1] + (place - _REACH) * normals[at, 1] + 0.5), 0), height - 1)
            for led, frame in enumerate(ring):
                levels[led, at, place] = frames[frame, y, x]
    return levels


@fastmath_kernel
def _are_alike(grid: np.ndarray, profiles: np.ndarray, first: int, second: int, noise: tuple[float, float]) -> bool:
    """Whether two frames differ by noise and overall brightness alone.

    Even a bare table differs by more, since each LED lights its own side of it a little better.
    """
    gain, unevenness, outliers = grid[first].sum() / max(grid[second].sum(), 1), 0.0, 0
    for levels in (grid, profiles):
        for block in range(levels.shape[1]):
            total = square = np.float32(0)
            for at in range(levels.shape[2]):
                own = levels[first, block, at]
                step = own - gain * levels[second, block, at]
                total, square = total + step, square + step * step
                outliers += step * step > 2 * _OUTLIER**2 * (noise[0] + noise[1] * own)
            if levels is grid:
                unevenness += total**2 / (square - total**2 / levels.shape[2] + 1e-3) / _BLOCKS**2
    return outliers < _FEWEST_OUTLIERS and unevenness < _LEAST_UNEVENNESS


@fastmath_kernel
def _shadow_sides(profiles: np.ndarray, gains: np.ndarray, floor: float) -> np.ndarray:
    """For each flash and point: positive if its shadow starts at an edge of the picture and goes on along the normal.

    A shadow has two edges. The one on the object is also an edge in the picture without shadows; the other is not.
    """
    leds, count, places = profiles.shape
    sides, full, weights = np.zeros((leds, count), np.float32), np.empty(places, np.float32), np.empty(places - 2)
    for at in range(count):
        for place in range(places):
            full[place] = floor + (profiles[:, at, place] * gains).max()
        for place in range(places - 2):
            weights[place] = ((full[place + 2] - full[place]) / (full[place + 2] + full[place])) ** 2
        weights = (weights - weights.mean()) / (weights.sum() + 0.02)
        for led in range(leds):
            lit = (floor + profiles[led, at] * gains[led]) / full
            for place in range(places - 2):
                sides[led, at] += weights[place] * (lit[place] - lit[place + 2])
    return sides


@lru_cache(maxsize=8)
def _mix_ups(count: int) -> np.ndarray:
    """Orders in which a ring's frames may have been named, as (N, count): two swapped, or all turned or mirrored."""
    order = np.arange(count)
    pairs = itertools.combinations(order.tolist(), 2) if count <= _MOST_TO_SWAP else ()
    swaps = [np.where(order == one, other, np.where(order == other, one, order)) for one, other in pairs]
    turns = [np.roll(each, step) for each in (order, order[::-1]) for step in order.tolist()]
    return np.unique([*swaps, *turns], axis=0)[1:]


def _slopes(grid: np.ndarray) -> np.ndarray:
    """For each flash, the unit vector (x, y) towards the side of the picture that it lights better than the rest do."""
    means = np.log(grid.mean(axis=2) + 1)
    means = (means - means.mean(axis=0)).reshape(-1, _BLOCKS, _BLOCKS)
    offsets = np.arange(_BLOCKS) - (_BLOCKS - 1) / 2
    slopes = np.column_stack([means.sum(axis=1) @ offsets, means.sum(axis=2) @ offsets])
    return np.asarray(slopes / np.maximum(np.hypot(*slopes.T), _LEAST_SLOPE)[:, None])


def _true_order(grid: np.ndarray, sides: np.ndarray, normals: np.ndarray, directions: np.ndarray) -> np.ndarray | None:
    """For each frame, the flash that really lit it; None if there is no clear sign that any is not its own."""
    orders = _mix_ups(len(directions))
    errors = directions[orders] - directions
    gains = -errors.reshape(len(orders), -1) @ (sides[:, None] * normals.T).reshape(-1, len(normals))
    evidence = gains.sum(axis=1) / np.sqrt((gains**2).sum(axis=1) + 1e-3)
    # LEDs that are aimed askew slope the light too, and all the wrong way if they are aimed inwards.
    slopes, by_shadows = _slopes(grid), gains.sum(axis=1)
    by_slope, reversal = (
        (errors * slopes).sum(axis=(1, 2)),
        (directions[orders] * directions).sum(axis=2).max(axis=1) < -0.9,
    )
    exact = ((directions[orders] * slopes).sum(axis=2) > _EXACT_COSINE).all(axis=1) & ~reversal
    backed = by_slope > (errors**2).sum(axis=(1, 2)) / 3
    unbacked = _SURE_IF_FLAT if np.hypot(*slopes.T).max() < 0.9 else np.inf
    sure = evidence > np.select([exact, backed], [_SURE_IF_EXACT, _SURE_IF_BACKED], unbacked)
    if not sure.any():
        return None
    return np.asarray(orders[np.where(sure, by_slope + 4 * by_shadows / np.abs(by_shadows).max(), -np.inf).argmax()])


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
        own, directions = np.array(ring), unit_vectors(np.array([stack.flashes[index].angle for index in ring]))
        grid, profiles = _grid(stack.frames, own), _profiles(stack.frames, own, points, normals)
        apart = np.argwhere(np.triu(directions @ directions.T < _MOST_COSINE))[:_MOST_PAIRS].tolist()
        found.alike.extend((ring[a], ring[b]) for a, b in apart if _are_alike(grid, profiles, a, b, photometry.noise))
        # A wider ring's shadows come away from thin objects, and then have no edge on them.
        if ring is photometry.rings[0] and len(points) >= _FEWEST_POINTS and not found.alike:
            sides = _shadow_sides(profiles, photometry.gains[own], stack.white / 32)
            if (order := _true_order(grid, sides, normals, directions)) is not None:
                found.misnamed.extend(
                    (index, ring[true]) for index, true in zip(ring, order, strict=True) if index != ring[true]
                )
    return found
