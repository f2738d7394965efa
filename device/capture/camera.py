"""What the sequencer needs of a camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from occam.shared.errors import OccamError


class CaptureError(OccamError):
    """A stack was incomplete, and was discarded. The next may well succeed. Faults are counted by `kind`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class CameraError(OccamError):
    """The camera is absent or refuses; it must be opened afresh."""


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture with its metadata. The (H, W) `pixels` belong to the caller, and `number` counts frames."""

    pixels: np.ndarray
    number: int
    exposure_us: float | None = None
    gain_db: float | None = None
    complete: bool = True

    @classmethod
    def broken(cls, number: int) -> "Frame":
        """A frame that arrived incomplete."""
        return cls(np.zeros((0, 0), np.uint8), number, complete=False)


class Camera(Protocol):
    """A camera that takes one frame for each trigger."""

    def expose(self, exposure_us: float, gain_db: float) -> None:
        """Set the exposure and gain of every frame triggered from now on, as nearly as the camera can."""

    def trigger(self) -> None:
        """Start one exposure. A camera that is triggered by wire does nothing here."""

    def read(self, timeout_s: float) -> Frame | None:
        """The oldest frame not yet read, or None if none arrives in time."""

    def close(self) -> None:
        """Release the camera. It may be called twice, and after the camera was unplugged."""


def chosen(serials: Sequence[str], wanted: str | int) -> int:
    """The index of the camera with the wanted serial number; or with none given, of the only camera."""
    if wanted == "" and len(serials) == 1:
        return 0
    if str(wanted) in serials:
        return serials.index(str(wanted))
    if not serials:
        raise CameraError("no camera is found; check its cable and power, and for USB the udev rules")
    raise CameraError(f"set the camera's serial to one of those found: {', '.join(serials)}")
