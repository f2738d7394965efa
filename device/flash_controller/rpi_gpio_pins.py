"""Pins through RPi.GPIO, which works on a Pi 4 or older."""

import queue
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from occam.device.flash_controller.lines import LinesError
from occam.shared.errors import require_module


@contextmanager
def _claiming() -> Iterator[Any]:
    try:
        gpio = require_module("RPi.GPIO", "pip install RPi.GPIO, or set flash.backend to gpiod")
        gpio.setmode(gpio.BCM)
        yield gpio
    except (RuntimeError, ValueError) as error:
        raise LinesError(f"RPi.GPIO: {error}; set flash.backend to gpiod, which also works on a Pi 5") from error


class _Claim:
    _gpio: Any
    _pins: list[int]

    def close(self) -> None:
        """Release the pins."""
        if self._pins:
            self._gpio.cleanup(self._pins)
        self._pins = []


class RpiGpioPins(_Claim):
    """`Pins` by their Broadcom numbers."""

    def __init__(self, levels: Mapping[int, bool]) -> None:
        with _claiming() as self._gpio:
            for pin, high in levels.items():
                self._gpio.setup(pin, self._gpio.OUT, initial=int(high))
        self._pins = list(levels)

    def write(self, pin: int, high: bool) -> None:
        """Set a pin's level."""
        self._gpio.output(pin, int(high))


class RpiGpioInput(_Claim):
    """An `InputPin` whose edges are timestamped by RPi.GPIO's callback."""

    def __init__(self, pin: int, *, pull_up: bool) -> None:
        self._changes: queue.SimpleQueue[tuple[float, bool]] = queue.SimpleQueue()
        with _claiming() as gpio:
            gpio.setup(pin, gpio.IN, pull_up_down=gpio.PUD_UP if pull_up else gpio.PUD_DOWN)
            gpio.add_event_detect(
                pin, gpio.BOTH, lambda _: self._changes.put((time.monotonic(), bool(gpio.input(pin))))
            )
        self._gpio, self._pins = gpio, [pin]

    def next_change(self, timeout_s: float) -> tuple[float, bool] | None:
        """The next edge's time and new level, or None if none comes in time."""
        try:
            return self._changes.get(timeout=timeout_s)
        except queue.Empty:
            return None
