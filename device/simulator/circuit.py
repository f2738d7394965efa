"""The flash circuit at its pins: a 74HC161-like counter, and a 74HC238-like decoder for each ring."""

from collections import deque

from occam.device.flash_controller.controller import Rings
from occam.device.flash_controller.lines import CLOCK, ENABLE, RESET, ring_select
from occam.shared.stack import Flash


class SimulatedCircuit:
    """A back end for `Lines`. `history` holds the latest LEDs to have come on, however briefly."""

    def __init__(self, rings: Rings, *, count: int = 0) -> None:
        self.history: deque[Flash] = deque(maxlen=1024)
        self._rings = rings
        self._select = ring_select(len(rings))
        self._levels = dict.fromkeys([CLOCK, ENABLE, *self._select], False) | {RESET: True}
        self._modulus = 1 << max((max(map(len, rings)) - 1).bit_length(), 4)
        self._count = count % self._modulus

    @property
    def lit(self) -> Flash | None:
        ring = sum(self._levels[line] << bit for bit, line in enumerate(self._select))
        connected = ring < len(self._rings) and self._count < len(self._rings[ring])
        return self._rings[ring][self._count] if self._levels[ENABLE] and connected else None

    def set(self, line: str, high: bool) -> None:
        if line not in self._levels:
            raise KeyError(f"the circuit has no line {line!r}")
        before = self.lit
        if line == CLOCK and high and not self._levels[CLOCK]:
            self._count = (self._count + 1) % self._modulus
        self._levels[line] = high
        if not self._levels[RESET]:
            self._count = 0
        if self.lit is not None and self.lit != before:
            self.history.append(self.lit)
