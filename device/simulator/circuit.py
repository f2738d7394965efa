"""The flash circuit at its pins: a 74HC161-like counter and a 74HC238-like decoder for each ring, or bare LEDs."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Self

from occam.device.config import RigConfig
from occam.device.flash_controller.lines import CLOCK, ENABLE, RESET, TRIGGER, led_line, ring_select
from occam.shared.stack import Flash


class SimulatedCircuit:
    """A back end for `Pins`, wired as the configuration says.

    `history` holds the latest LEDs to have come on, however briefly. The trigger line calls each of `triggered`.
    """

    def __init__(self, config: RigConfig, *, count: int = 0) -> None:
        self.history: deque[Flash] = deque(maxlen=1024)
        self.triggered: list[Callable[[], None]] = []
        self.count = count
        self._rings, self._flash, self._active_low = config.rings, config.flash, config.active_low
        self._lines = {pin: line for line, pin in config.pins.items()}
        self._active = {ENABLE} if config.flash.wiring == "two-wire" else set()
        self._leds = {led_line(r, n): led for r, ring in enumerate(self._rings) for n, led in enumerate(ring)}

    @property
    def lit(self) -> Flash | None:
        """The LED that is on now, if any."""
        if self._flash.wiring == "direct":
            return next((self._leds[line] for line in self._active & self._leds.keys()), None)
        ring = sum((line in self._active) << bit for bit, line in enumerate(ring_select(len(self._rings))))
        connected = ring < len(self._rings) and self.count < len(self._rings[ring])
        return self._rings[ring][self.count] if ENABLE in self._active and connected else None

    def claim(self, levels: Mapping[int, bool]) -> Self:
        """Drive the pins to these levels, as a back end does on opening."""
        for pin, high in levels.items():
            self.write(pin, high)
        return self

    def clock(self) -> None:
        """Advance the counter, as a pulse or a glitch does."""
        self.count = (self.count + 1) % self._flash.counter_states

    def write(self, pin: int, high: bool) -> None:
        """Set a pin, and let the counter, the decoder and the cameras react."""
        line, before = self._lines[pin], self.lit
        active = high != (line in self._active_low)
        rising = active and line not in self._active
        self._active = self._active | {line} if active else self._active - {line}
        if rising and line == CLOCK:
            self.clock()
        if RESET in self._active:
            self.count = 0
        if (lit := self.lit) and lit != before:
            self.history.append(lit)
        for camera in self.triggered if rising and line == TRIGGER else ():
            camera()

    def close(self) -> None:
        """Do nothing: the lines keep their levels, as a Raspberry Pi's do."""
