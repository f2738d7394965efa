"""Takes a stack: an ambient frame, then one triggered frame under each LED."""

import time

import numpy as np

from occam.device.capture.camera import Camera, Frame
from occam.device.flash_controller.controller import FlashController
from occam.shared.errors import OccamError
from occam.shared.stack import Capture, Stack

_MOST_STALE_FRAMES = 256


class CaptureError(OccamError):
    """A stack was not whole, and was thrown away. The next may well succeed."""


class Sequencer:
    def __init__(self, flashes: FlashController, camera: Camera, *, ambient: bool = True, timeout_s: float = 1) -> None:
        self._flashes = flashes
        self._camera = camera
        self._ambient = ambient
        self._timeout_s = timeout_s

    def capture(self) -> Stack:
        """One whole stack, or `CaptureError`. Either way the LEDs are off afterwards."""
        # A lost clock pulse then spoils one stack, and not every later one.
        self._flashes.reset()
        self._discard_stale_frames()
        utc_ns, monotonic_ns = time.time_ns(), time.monotonic_ns()
        frames: list[Frame] = []
        if self._ambient:
            frames.append(self._expose("the ambient frame", frames))
        for ring, leds in enumerate(self._flashes.rings):
            for led in range(len(leds)):
                with self._flashes.lit(ring, led):
                    frames.append(self._expose(f"the frame for LED {led + 1} of ring {ring + 1}", frames))
        # A frame from an earlier trigger, arriving late, shifts every picture by one flash and leaves one over.
        if self._camera.read(0) is not None:
            raise CaptureError("the camera sent more frames than it was triggered for")
        return Stack(
            np.stack([frame.pixels for frame in frames[self._ambient :]]),
            tuple(flash for leds in self._flashes.rings for flash in leds),
            frames[0].pixels if self._ambient else None,
            Capture(frames[0].exposure_us, frames[0].gain_db, utc_ns, monotonic_ns),
        )

    def _discard_stale_frames(self) -> None:
        if all(self._camera.read(0) is not None for _ in range(_MOST_STALE_FRAMES)):
            raise CaptureError("the camera sends frames without being triggered; put it in trigger mode")

    def _expose(self, what: str, earlier: list[Frame]) -> Frame:
        self._camera.trigger()
        frame = self._camera.read(self._timeout_s)
        if frame is None:
            raise CaptureError(f"{what} did not arrive within {self._timeout_s:g} s; check the camera's cable")
        if not frame.complete:
            raise CaptureError(f"{what} arrived incomplete; check the camera's cable")
        if earlier and frame.number != earlier[-1].number + 1:
            raise CaptureError(f"{what} is number {frame.number}, which does not follow {earlier[-1].number}")
        if earlier and _settings(frame) != _settings(earlier[0]):
            raise CaptureError(f"the camera's exposure, gain or format changed at {what}")
        return frame


def _settings(frame: Frame) -> tuple[object, ...]:
    return frame.exposure_us, frame.gain_db, frame.pixels.shape, frame.pixels.dtype
