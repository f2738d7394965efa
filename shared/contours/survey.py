"""What a few thousand pixels tell about a stack: its LEDs' brightness, and its noise."""

from dataclasses import dataclass

import numpy as np

from occam.shared.jit import kernel
from occam.shared.stack import Stack, rings_of

_GRID = 64
# Beside the others, an LED that is dimmer than this is dead: making it good would only amplify noise.
_DEAD_SHARE = 0.2
# In 8-bit levels. JPEG hides noise in flat places and leaves it about edges, so none is trusted to be cleaner.
_LEAST_VARIANCE = 0.8
# Compression and resampling make close neighbours share their noise.
_LAG = 4


@dataclass(frozen=True, eq=False)
class Survey:
    """`gains` even out the LEDs, and `rings` lists the live ones. Variance is `noise[0] + noise[1] * level`."""

    gains: np.ndarray
    rings: list[list[int]]
    noise: tuple[float, float]
    dead: list[int]

    @classmethod
    def assumed(cls, stack: Stack) -> "Survey":
        """Equal LEDs, and one grey level of noise."""
        return cls(np.ones(len(stack.flashes), np.float32), rings_of(stack.flashes), ((stack.white / 255) ** 2, 0), [])


@kernel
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


def survey(stack: Stack) -> Survey:
    step = max(min(stack.shape) // _GRID, 1)
    grid = np.s_[..., step // 2 :: step, step // 2 :: step]
    levels = stack.frames[grid].mean(axis=(1, 2), dtype=np.float32)
    levels = np.maximum(levels - stack.dark[grid].mean(dtype=np.float32), 1e-3)
    usual = np.sort(levels)[len(levels) // 2]
    dead = np.flatnonzero(levels < _DEAD_SHARE * usual).tolist()
    live = [[index for index in ring if index not in dead] for ring in rings_of(stack.flashes)]
    rings = [ring for ring in live if len(ring) > 1] or rings_of(stack.flashes)
    first, second = rings[0][:2]
    gain = float(np.clip(stack.frames[first][grid].mean() / max(stack.frames[second][grid].mean(), 1e-3), 0.2, 5))
    noise = _noise(stack.frames[first], stack.frames[second], gain, _LEAST_VARIANCE * (stack.white / 255) ** 2)
    return Survey(np.clip(usual / levels, _DEAD_SHARE, 1 / _DEAD_SHARE), rings, noise, dead)
