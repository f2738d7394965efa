"""Takes a stack: an ambient frame, then one triggered frame under each LED, ring by ring from the narrowest."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from occam.device.capture.camera import Camera, Frame
from occam.device.flash_controller.controller import FlashController
from occam.shared.errors import OccamError
from occam.shared.stack import Capture, Flash, Stack

_MOST_STALE_FRAMES = 256


class CaptureError(OccamError):
    """A stack was not whole, and was thrown away. The next may well succeed."""


@dataclass(eq=False)
class Tray:
    """Memory for one stack after another, each overwriting the last. `wants_more` is asked before each further ring."""

    wants_more: Callable[[Stack], bool] = lambda _: True
    _frames: np.ndarray = field(default_factory=lambda: np.empty(0))

    def room_for(self, count: int, like: np.ndarray) -> np.ndarray:
        if (self._frames.shape, self._frames.dtype) != ((count, *like.shape), like.dtype):
            self._frames = np.empty((count, *like.shape), like.dtype)
        return self._frames


class Sequencer:
    def __init__(self, flashes: FlashController, camera: Camera, *, ambient: bool = True, timeout_s: float = 1) -> None:
        self._flashes = flashes
        self._camera = camera
        self._ambient = ambient
        self._timeout_s = timeout_s

    def capture(self, tray: Tray | None = None) -> Stack:
        """One whole stack, or `CaptureError`. Either way the LEDs are off afterwards."""
        tray, rings = tray or Tray(), self._flashes.rings
        # A lost clock pulse then spoils one stack, and not every later one.
        self._flashes.reset()
        self._discard_stale_frames()
        utc_ns, monotonic_ns = time.time_ns(), time.monotonic_ns()
        frame = self._expose("the ambient frame", None) if self._ambient else None
        ambient = None if frame is None else frame.pixels
        fired: list[Flash] = []
        for ring, leds in enumerate(rings):
            for led, flash in enumerate(leds):
                with self._flashes.lit(ring, led):
                    frame = self._expose(f"the frame for LED {led + 1} of ring {ring + 1}", frame)
                frames = tray.room_for(sum(map(len, rings)), frame.pixels)
                frames[len(fired)] = frame.pixels
                fired.append(flash)
            assert frame is not None
            capture = Capture(frame.exposure_us, frame.gain_db, utc_ns, monotonic_ns)
            stack = Stack(frames[: len(fired)], tuple(fired), ambient, capture)
            if ring + 1 < len(rings) and not tray.wants_more(stack):
                break
        # A frame from an earlier trigger, arriving late, shifts every picture by one flash and leaves one over.
        if self._camera.read(0) is not None:
            raise CaptureError("the camera sent more frames than it was triggered for")
        return stack

    def _discard_stale_frames(self) -> None:
        if all(self._camera.read(0) is not None for _ in range(_MOST_STALE_FRAMES)):
            raise CaptureError("the camera sends frames without being triggered; put it in trigger mode")

    def _expose(self, what: str, last: Frame | None) -> Frame:
        self._camera.trigger()
        frame = self._camera.read(self._timeout_s)
        if frame is None:
            raise CaptureError(f"{what} did not arrive within {self._timeout_s:g} s; check the camera's cable")
        if not frame.complete:
            raise CaptureError(f"{what} arrived incomplete; check the camera's cable")
        if last and frame.number != last.number + 1:
            raise CaptureError(f"{what} is number {frame.number}, which does not follow {last.number}")
        if last and _settings(frame) != _settings(last):
            raise CaptureError(f"the camera's exposure, gain or format changed at {what}")
        return frame


def _settings(frame: Frame) -> tuple[object, ...]:
    return frame.exposure_us, frame.gain_db, frame.pixels.shape, frame.pixels.dtype
