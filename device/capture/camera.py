"""What the sequencer needs of a camera."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True, eq=False)
class Frame:
    """Pixels that belong to the caller, and what the camera said about them. `number` counts frames one by one."""

    pixels: np.ndarray
    number: int
    exposure_us: float | None = None
    gain_db: float | None = None
    complete: bool = True


class Camera(Protocol):
    def trigger(self) -> None:
        """Start one exposure."""

    def read(self, timeout_s: float) -> Frame | None:
        """The oldest frame not yet read, or None if none arrives in time."""
