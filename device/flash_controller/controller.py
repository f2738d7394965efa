"""Lights one LED at a time through any wiring, within limits on pulse length and duty cycle."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta

from occam.device.flash_controller.lines import TRIGGER, Lines
from occam.device.flash_controller.wirings import CounterWiring, DirectWiring, TwoWireWiring, Wiring
from occam.shared.errors import OccamError
from occam.shared.settings import Table
from occam.shared.stack import Flash

type Rings = Sequence[Sequence[Flash]]
"""`rings[r][n]` is the LED on output `n` of ring `r`."""
_TRIGGER_PULSE_S = 50e-6


class OverlongPulseError(OccamError):
    """An LED was put out before its frame was done."""


class FlashSettings(Table, frozen=True):
    """The circuit between the lines and the LEDs, and the limits that protect the LEDs."""

    wiring: Literal["counter", "two-wire", "direct"] = "counter"
    counter_states: Annotated[int, Meta(ge=3, le=1024)] = 16
    settle_us: Annotated[float, Meta(ge=0, le=100_000)] = 0.0
    max_pulse_ms: Annotated[float, Meta(ge=1, le=2000)] = 250.0
    max_duty: Annotated[float, Meta(ge=0.001, le=1)] = 0.5


def _wiring(lines: Lines, sizes: Sequence[int], config: FlashSettings) -> Wiring:
    if config.wiring == "two-wire":
        return TwoWireWiring(lines, sizes, config.counter_states)
    return CounterWiring(lines, sizes) if config.wiring == "counter" else DirectWiring(lines)


class FlashController:
    """Switches LEDs within the safety limits. `rested_at` is when the next burst may start, on the monotonic clock."""

    def __init__(self, lines: Lines, rings: Rings, config: FlashSettings) -> None:
        self.rings, self.wiring = rings, _wiring(lines, [len(ring) for ring in rings], config)
        self.rested_at = 0.0
        self._lines, self._config = lines, config
        self._lock = threading.Lock()
        self._lit_at: float | None = None
        self._bursting = self._cut = False

    @contextmanager
    def burst(self) -> Iterator[None]:
        """LEDs light only inside this block, which first waits until they have rested, and leaves them off."""
        if (rest := self.rested_at - time.monotonic()) > 0:
            time.sleep(rest)
        self.rested_at = time.monotonic()
        over = threading.Event()
        threading.Thread(target=self._guard, args=(over,), name="pulse guard", daemon=True).start()
        try:
            self._bursting = True
            self.darken()
            yield
        finally:
            self._bursting = False
            over.set()
            self.darken()

    def darken(self) -> None:
        """Put the LED out, and get ready to start a ring."""
        with self._lock:
            self.wiring.darken()
            self._count_pulse()

    def _count_pulse(self) -> None:
        if self._lit_at is not None:
            self.rested_at += (time.monotonic() - self._lit_at) / self._config.max_duty
        self._lit_at = None

    def _guard(self, over: threading.Event) -> None:
        """Puts out an LED whose frame never comes. No pulse that starts during a wait can be too long by its end."""
        longest = left = self._config.max_pulse_ms / 1000
        while not over.wait(left):
            # Lines that fail here fail for the capturing thread too, which reports it.
            with self._lock, suppress(Exception):
                left = longest if self._lit_at is None else self._lit_at + longest - time.monotonic()
                if left <= 0:
                    self._cut, left = True, longest
                    self.wiring.darken()
                    self._count_pulse()

    @contextmanager
    def pulse(self, switch_on: Callable[[], None]) -> Iterator[None]:
        """Call `switch_on`, and keep its LED lit for the block. Raises `OverlongPulseError` if that is too long."""
        if not self._bursting:
            raise RuntimeError("LEDs light only inside a burst")
        with self._lock:
            self._count_pulse()
            self._lit_at, self._cut = time.monotonic(), False
            switch_on()
        if self._config.settle_us:
            time.sleep(self._config.settle_us / 1e6)
        try:
            yield
        finally:
            with self._lock:
                if self.wiring.after_frame():
                    self._count_pulse()
        if self._cut:
            limit = f"flash.max_pulse_ms ({self._config.max_pulse_ms:g})"
            raise OverlongPulseError(f"a frame took longer than {limit}; shorten the exposure, or raise that")

    @contextmanager
    def lit(self, ring: int, output: int) -> Iterator[None]:
        """Keep one output on for the length of the block."""
        if not (0 <= ring < len(self.rings) and 0 <= output < len(self.rings[ring]) + self.wiring.counts):
            raise IndexError(f"there is no output {output} in ring {ring}")
        with self.pulse(partial(self.wiring.light, ring, output)):
            yield

    def trigger_cameras(self) -> None:
        """Pulse the trigger line, if there is one."""
        if TRIGGER in self._lines.names:
            with self._lock:
                self._lines.set(TRIGGER, True)
                # An opto-isolated input takes tens of microseconds to notice.
                time.sleep(_TRIGGER_PULSE_S)
                self._lines.set(TRIGGER, False)
