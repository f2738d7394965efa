"""A rig's calibration: its lens, and where it is above the table."""

import hashlib
import math
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, override

import cv2
import msgspec
import numpy as np
from msgspec import Meta

from occam.host.models.findings import Place
from occam.shared.compute.jit import fastmath_kernel
from occam.shared.errors import OccamError, wrong_type
from occam.shared.io.files import read_toml, write_atomically
from occam.shared.limits import MAX_SIDE
from occam.shared.settings import Table

type Triple = tuple[float, float, float]
type Positive = Annotated[float, Meta(gt=0, lt=1e7)]
type Side = Annotated[int, Meta(ge=1, le=MAX_SIDE)]

_CONVERGED = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 0.002
_HEADING = "# An OC-Cam calibration. Lengths are in millimetres, and the lens is in OpenCV's terms.\n"


@fastmath_kernel
def _rays(pixels: np.ndarray, lens: np.ndarray, turn: np.ndarray, position: np.ndarray) -> np.ndarray:
    rays = np.empty((len(pixels), 5))
    for at in range(len(pixels)):
        x, y = (pixels[at, 0] - lens[0]) / lens[2], (pixels[at, 1] - lens[1]) / lens[3]
        # A ray that never meets the table is taken to meet it far away.
        depth = position[2] / max(-(x * turn[0, 2] + y * turn[1, 2] + turn[2, 2]), 0.02)
        for axis in range(2):
            rays[at, axis] = position[axis] + depth * (x * turn[0, axis] + y * turn[1, axis] + turn[2, axis])
        rays[at, 2], rays[at, 3], rays[at, 4] = depth, x, y
    return rays


class RobotFrame(Table, frozen=True):
    """Where the table's origin and axes lie in a robot's frame. If `mirrored`, the robot's z points into the table."""

    x: float
    y: float
    angle: float
    mirrored: bool = False
    error_mm: float = 0.0

    def place(self, x: float, y: float, angle: float) -> Triple:
        """A place and an angle on the table, in the robot's mm and degrees."""
        sign, turn = (
            1 - 2 * self.mirrored,
            complex(math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))),
        )
        point = complex(self.x, self.y) + turn * complex(x, sign * y)
        return point.real, point.imag, math.remainder(self.angle + sign * angle, 360)


class Calibration(Table, frozen=True, dict=True):
    """A camera above a table. `occam.calibrate` makes one, and `Calibration.load` reads its file.

    The table's x is the picture's right, its y the picture's top, and z is up; all in mm. `size`, `focal` and `centre`
    are x and y in px. `rotation` and `translation` lead from the table to the camera, as in OpenCV. `error_mm` is how
    far the boards' corners lay from where it puts them.
    """

    size: tuple[Side, Side]
    focal: tuple[Positive, Positive]
    centre: tuple[float, float]
    distortion: tuple[float, float, float, float, float]
    rotation: Triple
    translation: Triple
    error_mm: float = 0.0
    robot: RobotFrame | None = None
    version: Literal[1] = 1

    def __post_init__(self) -> None:
        frame = (self.robot.x, self.robot.y, self.robot.angle) if self.robot else ()
        if not np.isfinite([*self.centre, *self.distortion, *self.rotation, *self.translation, *frame]).all():
            raise ValueError("a calibration's numbers must be finite")
        if self.position[2] <= 0 or self._turn[2, 2] > -0.1:
            raise ValueError("the camera does not look down at the table")

    @classmethod
    def load(cls, path: str | Path) -> "Calibration":
        """Read a calibration's TOML file."""
        return read_toml(Path(path), cls)

    def save(self, path: str | Path) -> None:
        """Write it as TOML."""
        import tomlkit

        fields = {key: value for key, value in msgspec.to_builtins(self).items() if value is not None}
        write_atomically(Path(path), (_HEADING + tomlkit.dumps(fields)).encode())

    @cached_property
    def digest(self) -> str:
        """What answers name it by."""
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]

    def check_shape(self, shape: tuple[int, int]) -> None:
        """Refuse a picture of another height and width."""
        if shape[::-1] != self.size:
            sizes = f"the calibration is for {self.size[0]}x{self.size[1]}, but the picture is {shape[1]}x{shape[0]}"
            raise OccamError(f"{sizes}; calibrate again at this size")

    @cached_property
    def _matrix(self) -> np.ndarray:
        return np.array([[self.focal[0], 0, self.centre[0]], [0, self.focal[1], self.centre[1]], [0, 0, 1]])

    @cached_property
    def _turn(self) -> np.ndarray:
        return np.asarray(cv2.Rodrigues(np.array(self.rotation, float))[0])

    @cached_property
    def position(self) -> np.ndarray:
        """The lens, as (3,) mm."""
        return np.asarray(-self._turn.T @ self.translation)

    @cached_property
    def pixel_mm(self) -> float:
        """The width of a pixel on the table, in the picture's middle."""
        return float(self.position[2] / -self._turn[2, 2] / self.focal[0])

    @property
    def tilt(self) -> float:
        """Degrees from looking straight down."""
        return math.degrees(math.acos(min(-self._turn[2, 2], 1)))

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """The rays through (N, 2) px, as (N, 5).

        Each has the x and y at which it meets the table and how far ahead that is, in mm; and then its own x and y
        without the lens, at a focal length of 1.
        """
        pixels, lens = np.ascontiguousarray(pixels, float).reshape(-1, 2), (*self.centre, *self.focal)
        if any(self.distortion) and len(pixels):
            pixels = cv2.undistortPoints(
                pixels[:, None], self._matrix, np.array(self.distortion, float), criteria=_CONVERGED
            )
            lens = 0, 0, 1, 1
        return _rays(pixels.reshape(-1, 2), np.array(lens, float), self._turn, self.position)

    def to_table(self, pixels: np.ndarray, height: float = 0.0) -> np.ndarray:
        """Where (N, 2) px lie, if they are `height` mm above the table, as (N, 2) mm."""
        share = height / self.position[2]
        return np.asarray(self.rays(pixels)[:, :2] * (1 - share) + share * self.position[:2])

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """Where (N, 3) mm are seen, as (N, 2) px."""
        pose = np.array(self.rotation, float), np.array(self.translation, float)
        seen = cv2.projectPoints(
            np.asarray(points, float).reshape(-1, 3), *pose, self._matrix, np.array(self.distortion, float)
        )
        return seen[0].reshape(-1, 2)

    def for_robot(self, x: float, y: float, angle: float) -> Place | None:
        """A place on the table in the robot's frame, if one is tied."""
        return Place(*(round(each, 3) for each in self.robot.place(x, y, angle))) if self.robot else None

    def for_picture(self, shape: tuple[int, int], factor: float) -> "Calibration":
        """The same camera for a picture of another height and width, in which things are `factor` times as large."""
        x, y = (
            (np.add(self.centre, 0.5) - np.divide(self.size, 2)) * factor + np.divide(shape[::-1], 2) - 0.5
        ).tolist()
        focal = self.focal[0] * factor, self.focal[1] * factor
        return msgspec.structs.replace(self, size=shape[::-1], focal=focal, centre=(x, y))

    @override
    def __str__(self) -> str:
        where = f"the lens is {self.position[2]:.1f} mm above the table and tilted by {self.tilt:.1f} degrees"
        robot = f"; the robot's touches fit within {self.robot.error_mm:.2f} mm" if self.robot else ""
        return f"error {self.error_mm:.3f} mm; {where}; a pixel is {self.pixel_mm:.3f} mm{robot}"


def as_calibration(given: Calibration | str | Path | None) -> Calibration | None:
    """A calibration, given itself or its file's path."""
    if isinstance(given, str | Path):
        return Calibration.load(given)
    if given is None or isinstance(given, Calibration):
        return given
    raise wrong_type("a Calibration, or the path of one", given)
