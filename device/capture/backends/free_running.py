"""Makes a camera that cannot be triggered act like one that can: a trigger waits for a frame begun after it."""

import time
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from occam.device.capture.camera import CameraError, Frame
from occam.device.config import CameraConfig

# A sensor applies new settings some frames after it is given them. Picamera2 has six requests queued before that.
_SETTLING_FRAMES, _QUEUED_FRAMES, _MOST_FRAMES = 6, 12, 30


@dataclass(frozen=True, eq=False)
class Streamed:
    """One video frame, of which no row was exposed before `earliest_s` on the monotonic clock.

    `pixels` is (H, W) uint8, or None for a damaged frame.
    """

    pixels: np.ndarray | None
    earliest_s: float
    exposure_us: float
    gain_db: float | None


class Stream(Protocol):
    """Video with every automatic control off."""

    def expose(self, exposure_us: float, gain_db: float) -> tuple[float, float] | None:
        """Ask for an exposure and a gain, which take effect some frames later.

        If frames tell their true settings, it gives those to expect.
        """

    def next(self, timeout_s: float) -> Streamed | None:
        """The next frame, or None if none comes in time."""

    def close(self) -> None:
        """Stop the video and release the camera."""


class FreeRunningCamera:
    """A `Camera` on a video `Stream`, which it owns."""

    def __init__(self, stream: Stream, config: CameraConfig) -> None:
        self._stream, self._config = stream, config
        self._triggered_at: float | None = None
        self._taken = 0

    def _next_after(self, moment: float, timeout_s: float) -> Streamed | None:
        deadline = time.monotonic() + timeout_s
        while (left := deadline - time.monotonic()) > 0 and (frame := self._stream.next(left)):
            if frame.earliest_s >= moment:
                return frame
        return None

    def expose(self, exposure_us: float, gain_db: float) -> None:
        """Set the exposure and gain, and wait until the sensor has applied them."""
        wanted, changed_at = self._stream.expose(exposure_us, gain_db), time.monotonic()
        seen: list[tuple[float, float]] = []
        while len(seen) < (_MOST_FRAMES if wanted else _SETTLING_FRAMES):
            # A webcam's first frame can take seconds.
            if not (frame := self._next_after(changed_at, 5 * self._config.timeout_s)):
                raise CameraError("the camera sends no frames; check its cable")
            seen.append((frame.exposure_us, frame.gain_db or 0))
            # Old settings that are near the new ones must not be taken for them.
            has_changed = seen[-1] != seen[0] or len(seen) > _QUEUED_FRAMES
            if wanted and has_changed and seen[-3:] == seen[-1:] * 3 and np.allclose(seen[-1], wanted, 0.05, (50, 0.5)):
                return

    def trigger(self) -> None:
        """Note the time, so that `read` skips the frames that began before it."""
        self._triggered_at = time.monotonic()

    def read(self, timeout_s: float) -> Frame | None:
        """The first frame that was wholly exposed after the trigger, cut to the region."""
        moment, self._triggered_at = self._triggered_at, None
        if moment is None or not (frame := self._next_after(moment, timeout_s)):
            return None
        self._taken += 1
        if frame.pixels is None:
            return Frame.broken(self._taken)
        x, y, width, height = self._config.region or (0, 0, *frame.pixels.shape[::-1])
        pixels = frame.pixels[y : y + height, x : x + width].copy()
        if pixels.shape != (height, width):
            raise CameraError(f"the camera's region must lie within its picture of {frame.pixels.shape[::-1]}")
        return Frame(pixels, self._taken, frame.exposure_us, frame.gain_db)

    def close(self) -> None:
        """Close the stream."""
        self._stream.close()


def picture_size(config: CameraConfig) -> tuple[int, int]:
    """The width and height to ask for: just enough to hold the region."""
    x, y, width, height = config.region or (0, 0, 640, 480)
    return x + width, y + height
