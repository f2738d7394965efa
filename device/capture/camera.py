"""What the sequencer needs of a camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from occam.shared.errors import OccamError


class CaptureError(OccamError):
    """A stack was not whole, and was thrown away. The next may well succeed. Faults are counted by their `kind`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class CameraError(OccamError):
    """The camera is absent or refuses; it must be opened afresh."""


@dataclass(frozen=True, eq=False)
class Frame:
    """Pixels that belong to the caller, and what the camera said about them. `number` counts frames one by one."""

    pixels: np.ndarray
    number: int
    exposure_us: float | None = None
    gain_db: float | None = None
    complete: bool = True

    @classmethod
    def broken(cls, number: int) -> "Frame":
        return cls(np.zeros((0, 0), np.uint8), number, complete=False)


class Camera(Protocol):
    def expose(self, exposure_us: float, gain_db: float) -> None:
        """For every frame triggered from now on, as nearly as the camera can."""

    def trigger(self) -> None:
        """Start one exposure. A camera that is triggered by wire does nothing here."""

    def read(self, timeout_s: float) -> Frame | None:
        """The oldest frame not yet read, or None if none arrives in time."""

    def close(self) -> None:
        """May be called twice, and after the camera was unplugged."""


def chosen(serials: Sequence[str], wanted: str | int) -> int:
    """The place of the camera with that serial, or with none given, of the only camera."""
    if wanted == "" and len(serials) == 1:
        return 0
    if str(wanted) in serials:
        return serials.index(str(wanted))
    if not serials:
        raise CameraError("no camera is found; check its cable and power, and for USB the udev rules")
    raise CameraError(f"set the camera's serial to one of those found: {', '.join(serials)}")
