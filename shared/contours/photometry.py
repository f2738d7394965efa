"""Measures a stack's photometry: its LEDs' brightness, and its noise."""

from dataclasses import dataclass

import numpy as np

from occam.shared.compute.jit import fastmath_kernel, kernel
from occam.shared.stack import Stack, rings_of

_GRID = 64
# Beside the others, an LED that is dimmer than this is dead: making it good would only amplify noise.
_DEAD_SHARE = 0.2
# In 8-bit levels. JPEG hides noise in flat places and leaves it about edges, so none is trusted to be cleaner.
_LEAST_VARIANCE = 0.8
# Compression and resampling make close neighbours share their noise.
_LAG = 4


@dataclass(frozen=True, eq=False)
class Photometry:
    """A stack's LED brightnesses and sensor noise.

    Attributes
    ----------
    gains : (flashes,) float32
        Factors that make all LEDs equally bright.
    rings : list of list of int
        The indices of each ring's working LEDs, narrowest ring first.
    noise : (float, float)
        A pixel's variance is `noise[0] + noise[1] * level`, in grey levels.
    dead : list of int
        The flashes that gave almost no light.
    """

    gains: np.ndarray
    rings: list[list[int]]
    noise: tuple[float, float]
    dead: list[int]

    @classmethod
    def assumed(cls, stack: Stack) -> "Photometry":
        """The photometry of equal LEDs with one 8-bit grey level of noise, for when it is not to be measured."""
        return cls(np.ones(len(stack.flashes), np.float32), rings_of(stack.flashes), ((stack.white / 255) ** 2, 0), [])


@fastmath_kernel
def _noise(first: np.ndarray, second: np.ndarray, gain: float, least: float) -> tuple[float, float]:
    """Fit a line to variance against level. Two frames' steps between the same two pixels differ by noise alone."""
    rows = range(0, first.shape[0], max(first.shape[0] // 24, 1))
    columns = range(0, first.shape[1] - _LAG, max(first.shape[1] // 160, 1))
    levels, variances = np.empty((2, len(rows) * len(columns)))
    at = 0
    for y in rows:
        for x in columns:
            a, b, c, d = float(first[y, x]), float(first[y, x + _LAG]), float(second[y, x]), float(second[y, x + _LAG])
            levels[at], variances[at] = (a + b + c + d) / 4, (a - b - gain * (c - d)) ** 2 / (2 + 2 * gain**2)
            at += 1
    if at == 0:
        return least, 0.0
    base, slope = max(variances.mean(), least), 0.0
    for _ in range(6):
        weight = level = variance = square = product = 1e-30
        for at in range(len(levels)):
            expected = base + slope * levels[at]
            # Shadows' edges are outliers.
            own = (variances[at] < 10 * expected) / expected**2
            weight, level, variance = weight + own, level + own * levels[at], variance + own * variances[at]
            square, product = square + own * levels[at] ** 2, product + own * levels[at] * variances[at]
        slope = max((product - level * variance / weight) / (square - level**2 / weight + weight), 0.0)
        base = max((variance - slope * level) / weight, least)
        slope = max((variance - base * weight) / level, 0.0)
    return base, slope


@kernel
def _mean_level(frame: np.ndarray) -> float:
    step, total, count = max(min(frame.shape) // _GRID, 1), 0, 0
    for y in range(step // 2, frame.shape[0], step):
        for x in range(step // 2, frame.shape[1], step):
            total, count = total + frame[y, x], count + 1
    return total / count


def measure_photometry(stack: Stack) -> Photometry:
    """Estimate a stack's LED brightnesses and noise from a few thousand of its pixels."""
    means, unlit = [_mean_level(frame) for frame in stack.frames], _mean_level(stack.dark)
    levels = [max(mean - unlit, 1e-3) for mean in means]
    usual, wired = sorted(levels)[len(levels) // 2], rings_of(stack.flashes)
    dead = [index for index, level in enumerate(levels) if level < _DEAD_SHARE * usual]
    live = [[index for index in ring if index not in dead] for ring in wired]
    rings = [ring for ring in live if len(ring) > 1] or wired
    first, second = rings[0][:2]
    gain = min(max(means[first] / max(means[second], 1e-3), 0.2), 5.0)
    noise = _noise(stack.frames[first], stack.frames[second], gain, _LEAST_VARIANCE * (stack.white / 255) ** 2)
    gains = [min(max(usual / level, _DEAD_SHARE), 1 / _DEAD_SHARE) for level in levels]
    return Photometry(np.array(gains, np.float32), rings, noise, dead)
