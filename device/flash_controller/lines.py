"""The digital lines that the flash circuit hangs on: by name above, and by pin below."""

from collections.abc import Callable, Collection, Mapping
from typing import Protocol

from occam.shared.errors import OccamError

CLOCK = "clock"
"""The counter advances as this becomes active."""
RESET = "reset"
"""While it is active, the counter is held at zero."""
ENABLE = "enable"
"""While it is active, the chosen LED is lit."""
TRIGGER = "trigger"
"""Cameras that are triggered by wire start an exposure as this becomes active."""
INPUT = "input"
"""From a sensor that asks for a capture."""


class LinesError(OccamError):
    """The pins cannot be claimed or driven."""


def ring_select(ring_count: int) -> list[str]:
    """The lines that hold the ring's number in binary, least significant first. One ring needs none."""
    return [f"ring{bit}" for bit in range((ring_count - 1).bit_length())]


def led_line(ring: int, led: int) -> str:
    """The name of one LED's line under direct wiring. Both indices count from 0."""
    return f"ring {ring + 1} LED {led + 1}"


class Pins(Protocol):
    """A back end's output pins. It claims them at the levels that it is given, without passing through the others."""

    def write(self, pin: int, high: bool) -> None:
        """Set a pin's level, and return once it has it."""

    def close(self) -> None:
        """Release the pins. It may be called twice."""


class InputPin(Protocol):
    """A back end's input pin."""

    def next_change(self, timeout_s: float) -> tuple[float, bool] | None:
        """When the level next changed, on the monotonic clock, and whether to high; None after the timeout.

        Changes are queued, so none is missed.
        """

    def close(self) -> None:
        """Release the pin. It may be called twice."""


class Lines:
    """Output pins by name, and by active or inactive. Every line is inactive at the start and after `close`."""

    def __init__(
        self, claim: Callable[[dict[int, bool]], Pins], pins: Mapping[str, int], active_low: Collection[str]
    ) -> None:
        self.names = [line for line in pins if line != INPUT]
        self._pins, self._active_low = pins, active_low
        self._back_end = claim({pins[line]: line in active_low for line in self.names})

    def set(self, line: str, active: bool) -> None:
        """Make a line active or inactive."""
        self._back_end.write(self._pins[line], active != (line in self._active_low))

    def pulse(self, line: str) -> None:
        """Make a line active, and inactive again at once."""
        self.set(line, True)
        self.set(line, False)

    def close(self) -> None:
        """Make every line inactive, and release the pins."""
        try:
            # Enable first: the decoder passes through other outputs as its inputs change.
            for line in sorted(self.names, key=lambda line: line != ENABLE):
                self.set(line, False)
        finally:
            self.names = []
            self._back_end.close()
