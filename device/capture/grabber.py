"""Takes one frame from every camera at once, and refuses any that may not belong to this trigger."""

from collections.abc import Callable, Sequence

from occam.device.capture.camera import Camera, CaptureError, Frame

_MOST_STALE_FRAMES = 256


def _settings(frame: Frame) -> tuple[object, ...]:
    return frame.exposure_us, frame.gain_db, frame.pixels.shape, frame.pixels.dtype


class FrameGrabber:
    """Triggers all cameras together and checks their frames.

    The first camera is the one that sees the flashes. `by_wire` pulses the trigger line, if there is one.
    """

    def __init__(self, cameras: Sequence[Camera], by_wire: Callable[[], None], timeout_s: float) -> None:
        self._cameras, self._by_wire, self._timeout_s = cameras, by_wire, timeout_s
        self._last: list[Frame] = []
        self._owed = False

    def begin(self) -> None:
        """Start a run of frames that must follow one another, with the same settings."""
        self._last = []
        for camera in self._cameras:
            # A frame that was given up on may still come, and would be taken for the next.
            if self._owed:
                camera.read(self._timeout_s)
            if all(camera.read(0) is not None for _ in range(_MOST_STALE_FRAMES)):
                raise CaptureError("stale", "the camera sends frames without being triggered; check its trigger input")
        self._owed = False

    def take(self, what: str) -> list[Frame]:
        """Trigger, and give one frame from each camera. Errors call it `what`."""
        for camera in self._cameras:
            camera.trigger()
        self._by_wire()
        self._last = [self._read(index, what) for index in range(len(self._cameras))]
        return self._last

    def _read(self, index: int, what: str) -> Frame:
        what += f" from visible camera {index}" if index else ""
        frame = self._cameras[index].read(self._timeout_s)
        if frame is None:
            self._owed = True
            raise CaptureError(
                "timeout", f"{what} did not arrive within {self._timeout_s:g} s; check the camera's cables"
            )
        if not frame.complete:
            raise CaptureError("incomplete", f"{what} arrived incomplete; check the camera's cable")
        if self._last and frame.number != (last := self._last[index].number) + 1:
            kind = "dropped" if frame.number > last else "wrapped"
            raise CaptureError(kind, f"{what} is number {frame.number}, which does not follow {last}")
        if self._last and _settings(frame) != _settings(self._last[index]):
            raise CaptureError("mixed", f"the camera's exposure, gain or format changed at {what}")
        return frame

    def end(self) -> None:
        """End a run, and refuse it if a frame is left over: a late one has then shifted every picture by a flash."""
        if any(camera.read(0) is not None for camera in self._cameras):
            raise CaptureError("stale", "the camera sent more frames than it was triggered for")
