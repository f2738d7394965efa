"""A stack: one frame for each flash, all of the same scene."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from numbers import Real
from typing import override

import msgspec
import numpy as np

from occam.shared.errors import OccamError, wrong_type
from occam.shared.image import as_grey, check_size, inline_png, to_8_bits, white_level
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
    """Refuse a layout of LEDs with too few or too many, two in one place, or a ring of one."""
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


def _as_flashes(flashes: object) -> tuple[Flash, ...]:
    listed = tuple(flashes) if isinstance(flashes, Iterable) else ()
    if not listed or not all(isinstance(each, Flash | Real) for each in listed):
        raise OccamError("a stack needs a Flash or an angle for each frame, as in Stack(frames, [0, 90, 180, 270])")
    return tuple(each if isinstance(each, Flash) else Flash(float(each)) for each in listed)


def _as_frames(frames: object, count: int) -> np.ndarray:
    if not isinstance(frames, Sequence | np.ndarray) or getattr(frames, "ndim", 3) < 3 or len(frames) != count:
        raise wrong_type(f"{count} frames, one for each flash", frames)
    if isinstance(frames, np.ndarray) and frames.ndim == 3 and frames.dtype in (np.uint8, np.uint16):
        check_size(frames.shape[1:])
        return frames
    if len({(getattr(frame, "shape", None), getattr(frame, "dtype", None)) for frame in frames}) > 1:
        raise OccamError("a stack's frames must all have the same size and type")
    return np.stack([as_grey(frame) for frame in frames])


@dataclass(frozen=True, eq=False, repr=False)
class Stack:
    """The frames of one capture: one for each flash, and optionally one with none.

    Parameters
    ----------
    frames : (N, H, W) uint8 or uint16
        `frames[i]` was lit by `flashes[i]`. A list of pictures will do, also in colour or as floats.
    flashes : N of Flash
        Where each LED was. A number stands for a `Flash` at that angle.
    ambient : (H, W), optional
        The frame with no flash.
    capture : Capture
        Exposure and time.
    visible : list of (N, h, w)
        The frames of each camera that fired along with these, but is blind to the flashes.
    """

    frames: np.ndarray
    flashes: Sequence[Flash] = ()
    ambient: np.ndarray | None = None
    capture: Capture = field(default_factory=Capture)
    visible: Sequence[np.ndarray] = ()

    def __post_init__(self) -> None:
        set_field = partial(object.__setattr__, self)
        set_field("flashes", _as_flashes(self.flashes))
        check_flashes(self.flashes)
        set_field("frames", frames := _as_frames(self.frames, len(self.flashes)))
        if self.ambient is not None:
            set_field("ambient", ambient := as_grey(self.ambient))
            if (ambient.shape, ambient.dtype) != (self.shape, frames.dtype):
                raise OccamError("the ambient frame must have the size and bit depth of the others")
        if any(own.ndim != 3 or len(own) != len(frames) for own in self.visible):
            raise OccamError("a visible-light camera needs one frame for each flash")

    @property
    def shape(self) -> tuple[int, int]:
        """A frame's height and width."""
        return self.frames.shape[1], self.frames.shape[2]

    @cached_property
    def white(self) -> int:
        """The value of a saturated pixel."""
        return white_level(self.frames)

    @cached_property
    def dark(self) -> np.ndarray:
        """The ambient frame, or black if there is none."""
        return np.zeros_like(self.frames[0]) if self.ambient is None else self.ambient

    @cached_property
    def picture(self) -> np.ndarray:
        """The scene without shadows, as (H, W) uint8: the maximum of the narrowest ring's frames."""
        return to_8_bits(reduce(np.maximum, (self.frames[index] for index in rings_of(self.flashes)[0])), self.white)

    @override
    def __repr__(self) -> str:
        (height, width), ambient = self.shape, ", and ambient" * (self.ambient is not None)
        return f"<Stack {width}x{height} {self.frames.dtype}, {len(self.flashes)} flashes{ambient}>"

    def _repr_png_(self) -> bytes:
        return inline_png(self.picture)
