"""The digital outputs that the flash circuit hangs on."""

from typing import Protocol

CLOCK = "clock"
"""The counter advances on its rising edge."""
RESET = "reset"
"""While it is low, the counter is held at zero."""
ENABLE = "enable"
"""While it is high, the chosen LED is lit."""


def ring_select(ring_count: int) -> list[str]:
    """The lines that hold the ring's number in binary, least significant first. One ring needs none."""
    return [f"ring{bit}" for bit in range((ring_count - 1).bit_length())]


class Lines(Protocol):
    def set(self, line: str, high: bool) -> None:
        """Drive one named output, and return once it has that level."""
