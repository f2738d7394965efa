"""The three circuits between the lines and the LEDs."""

from collections.abc import Sequence
from typing import Protocol

from occam.device.flash_controller.lines import CLOCK, ENABLE, RESET, Lines, led_line, ring_select


class Wiring(Protocol):
    """How the lines choose and light an LED."""

    counts: bool
    """Whether a lost pulse lights the wrong LED. Output `n` of a ring of `n` LEDs is then an unconnected one."""

    def light(self, ring: int, output: int) -> None:
        """Light one output of a ring. Both count from 0."""

    def after_frame(self) -> bool:
        """Put the LED out if that is possible without losing the count, and say whether it was."""

    def darken(self) -> None:
        """Put the LED out, and get ready to start a ring."""


def _select(lines: Lines, ring: int, ring_count: int) -> None:
    for bit, line in enumerate(ring_select(ring_count)):
        lines.set(line, bool(ring >> bit & 1))


class CounterWiring:
    """The reference circuit. It is clocked and switched between rings only while enable is off."""

    counts = True

    def __init__(self, lines: Lines, sizes: Sequence[int]) -> None:
        self._lines, self._sizes, self._count = lines, sizes, 0

    def light(self, ring: int, output: int) -> None:
        """Choose the ring, clock the counter to the output, and enable it."""
        if output < self._count:
            self.darken()
        _select(self._lines, ring, len(self._sizes))
        while self._count < output:
            self._lines.pulse(CLOCK)
            self._count += 1
        self._lines.set(ENABLE, True)

    def after_frame(self) -> bool:
        """Turn enable off, which keeps the count."""
        self._lines.set(ENABLE, False)
        return True

    def darken(self) -> None:
        """Turn enable off, and reset the counter."""
        self._lines.set(ENABLE, False)
        self._lines.pulse(RESET)
        self._count = 0


class TwoWireWiring:
    """The paper's circuit. Some output is always on, so it rests on the counter's last state, which is unconnected.

    `count` is where the counter is believed to be; only a camera can tell where it is.
    """

    counts = True

    def __init__(self, lines: Lines, sizes: Sequence[int], states: int) -> None:
        self._lines, self.sizes, self.states = lines, sizes, states
        self.count, self._ring = states - 1, 0

    def go_to(self, state: int) -> None:
        """Clock the counter forward to this state."""
        while self.count != state:
            self._lines.pulse(CLOCK)
            self.count = (self.count + 1) % self.states

    def show(self, ring: int, state: int) -> None:
        """Go to any state of a ring, connected or not. Rings change only on the unconnected one."""
        if ring != self._ring:
            self.go_to(self.states - 1)
            _select(self._lines, ring, len(self.sizes))
            self._ring = ring
        self.go_to(state)

    def light(self, ring: int, output: int) -> None:
        """Light an LED, or for the output after a ring's last, go to the resting state."""
        self.show(ring, output if output < self.sizes[ring] else self.states - 1)

    def after_frame(self) -> bool:
        """Leave the LED on until the next one lights, since there is no enable."""
        return self.count == self.states - 1

    def darken(self) -> None:
        """Clock the counter to its resting state."""
        self.go_to(self.states - 1)


class DirectWiring:
    """One line for each LED."""

    counts = False

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._lit: str | None = None

    def light(self, ring: int, output: int) -> None:
        """Make the LED's line the only active one."""
        self.darken()
        self._lit = led_line(ring, output)
        self._lines.set(self._lit, True)

    def after_frame(self) -> bool:
        """Put the LED out."""
        self.darken()
        return True

    def darken(self) -> None:
        """Make the lit LED's line inactive."""
        if self._lit:
            self._lines.set(self._lit, False)
        self._lit = None
