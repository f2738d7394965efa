"""What changes slowly as a rig ages: its LEDs' brightness and its focus."""

import math
import statistics
import time
from collections import defaultdict, deque

import numpy as np

from occam.shared.contours.focus import softness
from occam.shared.stack import Stack, rings_of

_EVERY_S, _REMEMBERED, _FEWEST = 5.0, 15, 5
_GRID, _FEWEST_PIXELS = 48, 100


def led_shares(stack: Stack) -> dict[str, float]:
    """Each LED's light as a share of the rest of its ring's, by its place. That hardly depends on the scene."""
    step, shares = max(min(stack.shape) // _GRID, 1), {}
    for ring in rings_of(stack.flashes):
        frames = stack.frames[:, ::step, ::step][ring].astype(np.float32)
        light = frames - stack.dark[::step, ::step]
        usable = (frames.max(axis=0) < 0.98 * stack.white) & (np.median(light, axis=0) > 0.04 * stack.white)
        for place, index in enumerate(ring if np.count_nonzero(usable) >= _FEWEST_PIXELS else ()):
            others = np.median(np.delete(light, place, axis=0), axis=0)
            shares[str(stack.flashes[index])] = float(np.median(light[place, usable] / np.maximum(others[usable], 1)))
    return shares


class WearGauge:
    """Measures a stack every few seconds. `leds` and `softness` are medians of the latest, once there are enough.

    One thread measures while the server's reads.
    """

    def __init__(self) -> None:
        self.leds: dict[str, float] = {}
        self.softness: float | None = None
        self._due = 0.0
        self._shares = defaultdict[str, deque[float]](lambda: deque(maxlen=_REMEMBERED))
        self._softness: deque[float] = deque(maxlen=_REMEMBERED)

    def offer(self, stack: Stack) -> None:
        """Measure this stack, unless another was lately."""
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _EVERY_S
            self.measure(stack)

    def measure(self, stack: Stack) -> None:
        """Take in one stack."""
        for led, share in led_shares(stack).items():
            self._shares[led].append(share)
        self.leds = {led: round(statistics.median(own), 3) for led, own in self._shares.items() if len(own) >= _FEWEST}
        if not math.isnan(own := softness(stack, rings_of(stack.flashes)[0])):
            self._softness.append(own)
        self.softness = round(statistics.median(self._softness), 2) if len(self._softness) >= _FEWEST else None
