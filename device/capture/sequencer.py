"""Takes a stack: ring by ring from the narrowest, one frame under each LED and then a dark one."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np

from occam.device.capture.camera import Camera, CaptureError, Frame
from occam.device.capture.grabber import Shutter
from occam.device.capture.homing import find_parking_place
from occam.device.capture.miscount import Witness, pattern_of
from occam.device.flash_controller.controller import FlashController, OverlongPulseError
from occam.device.flash_controller.wirings import TwoWireWiring
from occam.shared.stack import Capture, Flash, Stack, rings_of

_MOST_TAKES = 2 * Witness.SIGHTINGS


@dataclass(eq=False)
class Tray:
    """Memory for one stack after another, each overwriting the last. `wants_more` is asked before each further ring."""

    wants_more: Callable[[Stack], bool] = lambda _: True
    _frames: dict[int, np.ndarray] = field(default_factory=dict)

    def room_for(self, camera: int, count: int, like: np.ndarray) -> np.ndarray:
        kept = self._frames.get(camera)
        if kept is None or (kept.shape, kept.dtype) != ((count, *like.shape), like.dtype):
            kept = self._frames[camera] = np.empty((count, *like.shape), like.dtype)
        return kept


@contextmanager
def _pulses_checked() -> Iterator[None]:
    """A pulse that was cut short spoils the stack, like any other fault of capture."""
    try:
        yield
    except OverlongPulseError as error:
        raise CaptureError("overlong", str(error)) from error


class Sequencer:
    """The first camera makes the stack, and any others are blind to the flashes. `discarded` counts faults by kind."""

    def __init__(
        self, flashes: FlashController, cameras: Sequence[Camera], discarded: Counter[str], timeout_s: float = 1
    ) -> None:
        self.flashes, self.discarded = flashes, discarded
        self._shutter = Shutter(cameras, flashes.trigger_cameras, timeout_s)
        self._witnesses = [Witness() for _ in flashes.rings]
        self._order = sorted(range(len(flashes.rings)), key=lambda ring: flashes.rings[ring][0].baseline_mm)
        self._parked = self._tracked = False
        # Where LEDs are swapped between rings, only all of them together make a stack.
        self._ring_by_ring = len(rings_of(list(chain(*flashes.rings)))) == len(flashes.rings) and all(
            len(rings_of(ring)) == 1 for ring in flashes.rings
        )

    def park(self) -> None:
        """Make sure that no LED is on. Only a two-wire circuit can be in doubt."""
        if isinstance(wiring := self.flashes.wiring, TwoWireWiring) and not self._parked:
            dead = [witness.usual.dark for witness in self._witnesses]
            with _pulses_checked():
                find_parking_place(self.flashes, wiring, self._shutter, dead, tracked=self._tracked)
        self._parked = self._tracked = True

    def capture(self, tray: Tray | None = None) -> Stack:
        """One whole stack, or `CaptureError`. Either way the LEDs are off afterwards."""
        tray = tray or Tray()
        try:
            for _ in range(_MOST_TAKES):
                self.park()
                self._parked = False
                with _pulses_checked(), self.flashes.burst():
                    stack = self._take(tray)
                if stack:
                    self._parked = True
                    return stack
                self.discarded["miscount"] += 1
            raise CaptureError(
                "unsteady", "the LEDs light differently at each try; check the clock wire and the supply"
            )
        except CaptureError as error:
            self.discarded[error.kind] += 1
            with suppress(CaptureError):
                self.park()
            raise

    def _take(self, tray: Tray) -> Stack | None:
        """None if the counter may have slipped."""
        rings = self.flashes.rings
        self._shutter.begin()
        times = time.time_ns(), time.monotonic_ns()
        fired: list[Flash] = []
        for ring in self._order:
            for led, flash in enumerate(rings[ring]):
                with self.flashes.lit(ring, led):
                    taken = self._shutter.take(f"the frame for LED {led + 1} of ring {ring + 1}")
                rooms = [tray.room_for(n, sum(map(len, rings)), frame.pixels) for n, frame in enumerate(taken)]
                for room, frame in zip(rooms, taken, strict=True):
                    room[len(fired)] = frame.pixels
                fired.append(flash)
            frames, *visible = (room[: len(fired)] for room in rooms)
            counts = self.flashes.wiring.counts
            if counts or ring == self._order[0]:
                dark = self._dark_frame(ring)
            if counts and not self._witnesses[ring].believes(pattern_of(frames[-len(rings[ring]) :], dark.pixels)):
                return None
            capture = Capture(dark.exposure_us, dark.gain_db, *times)
            so_far = partial(Stack, frames, tuple(fired), dark.pixels, capture, visible)
            if ring != self._order[-1] and self._ring_by_ring and not tray.wants_more(so_far()):
                break
        self._shutter.end()
        return so_far()

    def _dark_frame(self, ring: int) -> Frame:
        """Through a counter it is taken on the output after the ring's last, where a missed pulse would light it."""
        flashes = self.flashes
        with flashes.lit(ring, len(flashes.rings[ring])) if flashes.wiring.counts else nullcontext():
            frame = self._shutter.take("the ambient frame")[0]
        flashes.darken()
        return frame
