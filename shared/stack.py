"""A stack: one frame for each flash, all of the same scene."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import override

import msgspec
import numpy as np

from occam.shared.errors import OccamError
from occam.shared.image import check_size, to_8_bits, white_level
from occam.shared.limits import MAX_FLASHES


class Flash(msgspec.Struct, frozen=True):
    """Where an LED is, from the lens: degrees anticlockwise from the picture's right, and distance (0 if unknown)."""

    angle: float
    baseline_mm: float = 0.0

    @override
    def __str__(self) -> str:
        return f"{self.angle:g} degrees" + (f" and {self.baseline_mm:g} mm" if self.baseline_mm else "")


class Capture(msgspec.Struct, frozen=True):
    """How and when a stack was taken. What is not known, as for files, is None."""

    exposure_us: float | None = None
    gain_db: float | None = None
    utc_ns: int | None = None
    monotonic_ns: int | None = None


def rings_of(flashes: Sequence[Flash]) -> list[list[int]]:
    """The indices of each ring's flashes: the narrowest ring first, and each in order of angle."""
    order = sorted(range(len(flashes)), key=lambda index: flashes[index].angle % 360)
    baselines = sorted({flash.baseline_mm for flash in flashes})
    return [[index for index in order if flashes[index].baseline_mm == baseline] for baseline in baselines]


def check_flashes(flashes: Sequence[Flash]) -> None:
    if not 2 <= len(flashes) <= MAX_FLASHES:
        raise OccamError(f"a stack needs 2 to {MAX_FLASHES} flashes, not {len(flashes)}")
    seen = set()
    for flash in flashes:
        where = f"angle {flash.angle:g} and baseline_mm {flash.baseline_mm:g}"
        if not (math.isfinite(flash.angle) and 0 <= flash.baseline_mm < math.inf):
            raise OccamError(f"a flash has {where}; both must be finite, and the baseline not negative")
        if (place := (flash.angle % 360, flash.baseline_mm)) in seen:
            raise OccamError(f"two flashes have {where}; keep one")
        seen.add(place)
    for ring in rings_of(flashes):
        if len(ring) < 2:
            baseline = flashes[ring[0]].baseline_mm
            raise OccamError(f"only one flash has baseline_mm {baseline:g}; give all flashes of a ring the same value")


@dataclass(frozen=True, eq=False)
class Stack:
    """`frames[i]` was lit by `flashes[i]`, and `ambient` by none. Frames are height x width, uint8 or uint16.

    `visible` has the frames of each camera that fired along with these, but is blind to the flashes.
    """

    frames: np.ndarray
    flashes: Sequence[Flash]
    ambient: np.ndarray | None = None
    capture: Capture = field(default_factory=Capture)
    visible: Sequence[np.ndarray] = ()

    def __post_init__(self) -> None:
        check_flashes(self.flashes)
        frames, ambient = self.frames, self.ambient
        if frames.ndim != 3 or len(frames) != len(self.flashes) or frames.dtype not in (np.uint8, np.uint16):
            raise OccamError(f"frames must be {len(self.flashes)} x height x width, uint8 or uint16")
        check_size(self.shape)
        if ambient is not None and (ambient.shape != self.shape or ambient.dtype != frames.dtype):
            raise OccamError("the ambient frame must have the size and bit depth of the others")
        if any(own.ndim != 3 or len(own) != len(frames) for own in self.visible):
            raise OccamError("a visible-light camera needs one frame for each flash")

    @property
    def shape(self) -> tuple[int, int]:
        return self.frames.shape[1], self.frames.shape[2]

    @cached_property
    def white(self) -> int:
        return white_level(self.frames)

    @cached_property
    def dark(self) -> np.ndarray:
        """The ambient frame, or black if there is none."""
        return np.zeros_like(self.frames[0]) if self.ambient is None else self.ambient

    @cached_property
    def picture(self) -> np.ndarray:
        """The scene without shadows, as uint8: a place that one flash misses, another lights."""
        return to_8_bits(reduce(np.maximum, (self.frames[index] for index in rings_of(self.flashes)[0])), self.white)
