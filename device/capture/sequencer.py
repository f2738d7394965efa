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
from occam.device.capture.grabber import FrameGrabber
from occam.device.capture.homing import home_counter
from occam.device.capture.miscount import MiscountFilter, led_pattern
from occam.device.flash_controller.controller import FlashController, OverlongPulseError
from occam.device.flash_controller.wirings import TwoWireWiring
from occam.shared.stack import Capture, Flash, Stack, rings_of

_MOST_TAKES = 2 * MiscountFilter.REPEATS


@dataclass(eq=False)
class FrameBuffer:
    """Reusable memory for a stack's frames. `wants_more` is asked, with the stack so far, before each further ring."""

    wants_more: Callable[[Stack], bool] = lambda _: True
    _frames: dict[int, np.ndarray] = field(default_factory=dict)

    def frames_for(self, camera: int, count: int, like: np.ndarray) -> np.ndarray:
        """One camera's array for `count` frames `like` this one. It overwrites the last stack's."""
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
    """Fires each LED and takes its frame.

    The first camera makes the stack, and any others are blind to the flashes. `discarded` counts faults by kind.
    """

    def __init__(
        self, flashes: FlashController, cameras: Sequence[Camera], discarded: Counter[str], timeout_s: float = 1
    ) -> None:
        self.flashes, self.discarded = flashes, discarded
        self._grabber = FrameGrabber(cameras, flashes.trigger_cameras, timeout_s)
        self._miscount_filters = [MiscountFilter() for _ in flashes.rings]
        self._order = sorted(range(len(flashes.rings)), key=lambda ring: flashes.rings[ring][0].baseline_mm)
        self._homed = self._tracked = False
        # Where LEDs are swapped between rings, only all of them together make a stack.
        self._ring_by_ring = len(rings_of(list(chain(*flashes.rings)))) == len(flashes.rings) and all(
            len(rings_of(ring)) == 1 for ring in flashes.rings
        )

    def home(self) -> None:
        """Make sure that the counter rests where no LED is on. Only a two-wire circuit can be in doubt."""
        if isinstance(wiring := self.flashes.wiring, TwoWireWiring) and not self._homed:
            dead = [miscount_filter.usual.dark for miscount_filter in self._miscount_filters]
            with _pulses_checked():
                home_counter(self.flashes, wiring, self._grabber, dead, tracked=self._tracked)
        self._homed = self._tracked = True

    def capture(self, buffer: FrameBuffer | None = None) -> Stack:
        """One whole stack, or `CaptureError`. Either way the LEDs are off afterwards."""
        buffer = buffer or FrameBuffer()
        try:
            for _ in range(_MOST_TAKES):
                self.home()
                self._homed = False
                with _pulses_checked(), self.flashes.burst():
                    stack = self._take(buffer)
                if stack:
                    self._homed = True
                    return stack
                self.discarded["miscount"] += 1
            raise CaptureError(
                "unsteady", "the LEDs light differently at each try; check the clock wire and the supply"
            )
        except CaptureError as error:
            self.discarded[error.kind] += 1
            with suppress(CaptureError):
                self.home()
            raise

    def _take(self, buffer: FrameBuffer) -> Stack | None:
        """None if the counter may have slipped."""
        rings = self.flashes.rings
        self._grabber.begin()
        times = time.time_ns(), time.monotonic_ns()
        fired: list[Flash] = []
        for ring in self._order:
            for led, flash in enumerate(rings[ring]):
                with self.flashes.lit(ring, led):
                    taken = self._grabber.take(f"the frame for LED {led + 1} of ring {ring + 1}")
                rooms = [buffer.frames_for(n, sum(map(len, rings)), frame.pixels) for n, frame in enumerate(taken)]
                for room, frame in zip(rooms, taken, strict=True):
                    room[len(fired)] = frame.pixels
                fired.append(flash)
            frames, *visible = (room[: len(fired)] for room in rooms)
            counts = self.flashes.wiring.counts
            if counts or ring == self._order[0]:
                dark = self._dark_frame(ring)
            if counts and not self._miscount_filters[ring].accepts(
                led_pattern(frames[-len(rings[ring]) :], dark.pixels)
            ):
                return None
            capture = Capture(dark.exposure_us, dark.gain_db, *times)
            so_far = partial(Stack, frames, tuple(fired), dark.pixels, capture, visible)
            if ring != self._order[-1] and self._ring_by_ring and not buffer.wants_more(so_far()):
                break
        self._grabber.end()
        return so_far()

    def _dark_frame(self, ring: int) -> Frame:
        """Through a counter it is taken on the output after the ring's last, where a missed pulse would light it."""
        flashes = self.flashes
        with flashes.lit(ring, len(flashes.rings[ring])) if flashes.wiring.counts else nullcontext():
            frame = self._grabber.take("the ambient frame")[0]
        flashes.darken()
        return frame
