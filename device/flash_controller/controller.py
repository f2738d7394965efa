"""Lights one LED at a time: a counter's value picks the LED through a decoder, and select lines pick the ring."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from occam.device.flash_controller.lines import CLOCK, ENABLE, RESET, Lines, ring_select
from occam.shared.stack import Flash

Rings = Sequence[Sequence[Flash]]
"""`rings[r][n]` is the LED on decoder output `n` of ring `r`."""


class FlashController:
    def __init__(self, lines: Lines, rings: Rings) -> None:
        self.rings = rings
        self._lines = lines
        self._count = 0
        self.reset()

    def reset(self) -> None:
        """Put the LEDs out and the counter at zero, whatever state they were in."""
        self._lines.set(ENABLE, False)
        self._lines.set(CLOCK, False)
        self._lines.set(RESET, False)
        self._lines.set(RESET, True)
        self._count = 0

    @contextmanager
    def lit(self, ring: int, led: int) -> Iterator[None]:
        """Keep one LED on for the length of the block."""
        if not (0 <= ring < len(self.rings) and 0 <= led < len(self.rings[ring])):
            raise IndexError(f"there is no LED {led} in ring {ring}")
        # All of this happens with enable low: the decoder passes through other outputs as its inputs change.
        if led < self._count:
            self.reset()
        for bit, line in enumerate(ring_select(len(self.rings))):
            self._lines.set(line, bool(ring >> bit & 1))
        while self._count < led:
            self._lines.set(CLOCK, True)
            self._lines.set(CLOCK, False)
            self._count += 1
        try:
            self._lines.set(ENABLE, True)
            yield
        finally:
            self._lines.set(ENABLE, False)
