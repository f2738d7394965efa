"""A camera that sees whichever LED the simulated circuit has lit."""

from collections import deque
from collections.abc import Callable

import numpy as np

from occam.device.capture.camera import Frame

EXPOSURE_US = 4000.0


class SimulatedCamera:
    """A `Camera` that gets each frame from `picture`, given how many times the usual light it gathers."""

    def __init__(self, picture: Callable[[float], np.ndarray], *, by_wire: bool = False) -> None:
        self._picture, self._by_wire = picture, by_wire
        self._exposure_us, self._gain_db = EXPOSURE_US, 0.0
        self._taken = 0
        self._unread: deque[Frame] = deque()

    def expose(self, exposure_us: float, gain_db: float) -> None:
        """Set the exposure and gain, which take effect at once."""
        self._exposure_us, self._gain_db = exposure_us, gain_db

    def fire(self) -> None:
        """Take a frame, as a trigger by wire does."""
        self._taken += 1
        pixels = self._picture(self._exposure_us / EXPOSURE_US * 10 ** (self._gain_db / 20))
        self._unread.append(Frame(pixels, self._taken, self._exposure_us, self._gain_db))

    def trigger(self) -> None:
        """Take a frame, unless the camera is triggered by wire."""
        if not self._by_wire:
            self.fire()

    def read(self, timeout_s: float) -> Frame | None:
        """The oldest unread frame, without waiting."""
        return self._unread.popleft() if self._unread else None

    def close(self) -> None:
        """Drop the unread frames."""
        self._unread.clear()
