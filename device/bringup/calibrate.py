"""Works out where each LED is from the shadows of an object that stands before a wall.

An LED is in the lens's plane, so its shadow is the object's own outline, moved straight away from the LED by a distance
in proportion to the baseline. A shadow's inner edge lies on the object, where other LEDs' shadows have an edge too. The
move is therefore the shift at which those edges best match this shadow's outer one.
"""

from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tomlkit

from occam.device.capture.miscount import lit_leds
from occam.device.config import RigConfig
from occam.shared.errors import OccamError
from occam.shared.io.files import read_text, write_atomically
from occam.shared.stack import Flash, Stack, rings_of

_FAINTEST_SHADOW, _LEAST_SHADOW_PIXELS = 0.25, 50
_LEAST_MOVE_PX, _LEAST_RING_RATIO = 1.5, 1.15
_EVEN_WITHIN_DEGREES, _ROUND_TO_DEGREES = 20, 5
_SCENE = "stand a rounded object well clear of a plain wall, filling a third of the picture"


def _shadows(stack: Stack) -> np.ndarray:
    """From 0 where an LED's light falls, to 1 where it does not."""
    light = stack.frames.astype(np.float32) - stack.dark
    levels = light.mean(axis=(1, 2))
    if not (lit := lit_leds(levels, stack.white)).all():
        raise OccamError(f"the LED at {stack.flashes[int(lit.argmin())]} gives no light; see `occam device check`")
    light = np.array([cv2.GaussianBlur(own / level, (0, 0), 0.6) for own, level in zip(light, levels, strict=True)])
    full = light.max(axis=0)
    return np.asarray(np.clip(((full - light) / (full + 0.1) - _FAINTEST_SHADOW) / (0.8 - _FAINTEST_SHADOW), 0, 1))


def _peak(surface: np.ndarray) -> np.ndarray:
    """Its place (x, y) from the middle, to a fraction of a pixel."""
    y, x = np.array(np.unravel_index(surface[1:-1, 1:-1].argmax(), np.subtract(surface.shape, 2))) + 1
    lines = surface[y, x - 1 : x + 2], surface[y - 1 : y + 2, x]
    fractions = [(left - right) / min(2 * (left + right - 2 * middle), -1e-9) for left, middle, right in lines]
    return np.asarray(np.array([x, y]) + fractions - len(surface) // 2)


def shadow_moves(stack: Stack) -> np.ndarray:
    """Each flash's shadow's offset from the object, as (flashes, 2) px along x and y."""
    shadows = _shadows(stack)
    if (shadows > 0.25).sum(axis=(1, 2)).min() < _LEAST_SHADOW_PIXELS:
        raise OccamError(f"there are hardly any shadows; {_SCENE}")
    edges = np.array([np.gradient(shadow) for shadow in shadows])
    total, reach, moves = np.fft.rfft2(edges.sum(axis=0)), min(stack.shape) // 6, []
    for own in map(np.fft.rfft2, edges):
        # The shadow's own two edges give the move but for its sign, which the other shadows settle.
        surface = -np.fft.irfft2((own * total.conj()).sum(axis=0), stack.shape)
        moves.append(_peak(np.roll(surface, (reach, reach), (0, 1))[: 2 * reach + 1, : 2 * reach + 1]))
    return np.array(moves)


def _tidied(angles: np.ndarray) -> np.ndarray:
    """A ring whose LEDs seem evenly spaced is taken to be, which is more exact than any one shadow."""
    order = np.argsort(angles)
    even = np.argsort(order) * 360 / len(angles)
    if np.abs(angles - even - np.mean(angles - even)).max() < _EVEN_WITHIN_DEGREES:
        return np.asarray((even + _ROUND_TO_DEGREES * round(np.mean(angles - even) / _ROUND_TO_DEGREES)).round(1) % 360)
    return np.asarray(angles.round() % 360)


def locate_leds(stack: Stack, config: RigConfig) -> list[list[Flash]]:
    """Where the LED on each output really is, by ring. The configuration need only have the right baselines."""
    moves = shadow_moves(stack)
    lengths, angles = np.hypot(*moves.T), np.degrees(np.arctan2(moves[:, 1], -moves[:, 0])) % 360
    if lengths.min() < _LEAST_MOVE_PX:
        raise OccamError(f"some shadows are too thin to measure; {_SCENE}")
    baselines = np.sort([flash.baseline_mm for flash in stack.flashes])[np.argsort(np.argsort(lengths))]
    rings = rings_of([Flash(0, baseline) for baseline in baselines])
    for narrow, wide in pairwise(rings):
        if lengths[wide].min() < _LEAST_RING_RATIO * lengths[narrow].max():
            raise OccamError("two rings cast shadows of much the same width; check their baselines and select lines")
    for ring in rings:
        angles[ring] = _tidied(angles[ring])
        if np.diff(np.sort(angles[ring]), append=angles[ring].min() + 360).min() < 90 / len(ring):
            raise OccamError(f"two LEDs of a ring seem to be in one place; run `occam device check`, and {_SCENE}")
    found = dict(zip(stack.flashes, map(Flash, angles.tolist(), baselines.tolist()), strict=True))
    return [[found[flash] for flash in ring] for ring in config.rings]


def write_rings(path: Path, rings: list[list[Flash]]) -> None:
    """Put the LEDs' angles and baselines into a configuration file, keeping the rest and its comments."""
    document = tomlkit.parse(read_text(path))
    tables: Any = document["ring"]
    for table, leds in zip(tables, rings, strict=True):
        baselines = [led.baseline_mm for led in leds]
        table["baseline_mm"] = baselines if len(set(baselines)) > 1 else baselines[0]
        table["angles"] = [led.angle for led in leds]
    write_atomically(path.resolve(), document.as_string().encode(), mode=path.stat().st_mode)
