"""Works a calibration out from views of a chessboard, and ties a robot's frame to it."""

import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np
from msgspec.structs import replace

from occam.host.job.calibration.board import Board
from occam.host.job.calibration.camera import Calibration, RobotFrame
from occam.host.models.data import list_samples
from occam.shared.compute.workers import in_parallel
from occam.shared.errors import OccamError, error_context
from occam.shared.image import as_photograph
from occam.shared.io.pictures import read_photograph
from occam.shared.io.samples import OBSERVATION_SUFFIX, SampleSource, is_sample, samples_under
from occam.shared.io.stacks import read_stack
from occam.shared.observation.observation import Observation
from occam.shared.stack import Stack

log = logging.getLogger(__name__)

FEWEST_VIEWS, MOST_VIEWS = 4, 200
_LEAST_TILT, _MOST_ERROR_PX, _MOST_FOCAL_DOUBT = 7.0, 1.0, 0.02
_MOST_TOUCH_ERROR_MM, _MOST_STRETCH = 2.0, 0.02
_ADVICE = "after the flat one, hold the board tilted by about 20 degrees, in several directions and places"
# Each term of the lens with its places among OpenCV's intrinsics, in the order in which they are given up.
_TERMS = {cv2.CALIB_FIX_K3: [8], cv2.CALIB_ZERO_TANGENT_DIST: [6, 7], cv2.CALIB_FIX_K2: [5], cv2.CALIB_FIX_K1: [4]}
_SIGNIFICANT = 5.0


def _samples(boards: str | Path | Sequence[SampleSource]) -> list[tuple[str, SampleSource]]:
    if not isinstance(boards, str | Path):
        return [(item.name, item.source) for item in list_samples("boards", boards)]
    paths = [Path(boards)] if is_sample(Path(boards)) else samples_under(Path(boards))
    # A camera's 10 comes after its 9.
    return [
        (str(path), path)
        for path in sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))
    ]


def _picture(source: SampleSource) -> np.ndarray:
    if isinstance(source, str | Path):
        if Path(source).suffix.lower() != OBSERVATION_SUFFIX:
            return read_stack(source).picture if Path(source).is_dir() else read_photograph(Path(source))
    elif not isinstance(source, Observation):
        return source.picture if isinstance(source, Stack) else as_photograph(source)
    raise OccamError("an observation has no picture at full size; calibrate from stacks or photographs")


def _views(samples: Sequence[tuple[str, SampleSource]], board: Board) -> tuple[list[np.ndarray], tuple[int, int]]:
    """The corners in each sample that shows the board, as the first must; and the pictures' height and width."""

    def look(sample: tuple[str, SampleSource]) -> tuple[np.ndarray, tuple[int, int]] | OccamError:
        try:
            picture = _picture(sample[1])
            with error_context(sample[0]):
                return board.find(picture), (picture.shape[0], picture.shape[1])
        except OccamError as error:
            return error

    views, shapes = list[np.ndarray](), []
    for (name, _), seen in zip(samples, in_parallel(look, samples), strict=True):
        if isinstance(seen, OccamError) and not views:
            raise OccamError(f"{seen}. The first sample gives the table's plane, so it cannot be left out")
        if isinstance(seen, OccamError):
            log.warning("%s. It is left out", seen)
            continue
        views.append(seen[0])
        shapes.append(seen[1])
        if shapes[-1] != shapes[0]:
            raise OccamError(f"{name}: is not of the first sample's size; take all with the rig's own camera")
    return views, shapes[0]


def _check_variety(normals: np.ndarray, focal_doubt: float) -> None:
    """The focal length shows only in boards that face in different directions."""
    distinct = [normals[0]]
    for normal in normals:
        if np.abs(np.array(distinct) @ normal).max() < math.cos(math.radians(_LEAST_TILT)):
            distinct.append(normal)
    if len(distinct) < 3 or not focal_doubt < _MOST_FOCAL_DOUBT:
        raise OccamError(f"the views are too alike to tell the lens from the distance; {_ADVICE}")


def _table_axes(board_turn: np.ndarray) -> np.ndarray:
    """The table's axes in the camera's frame, as columns: z towards the camera, and x along the picture's rows."""
    up = board_turn[:, 2] * -np.sign(board_turn[2, 2])
    right = np.array([1, 0, -up[0] / up[2]])
    right /= np.linalg.norm(right)
    return np.column_stack([right, np.cross(up, right), up])


def _fit_lens(views: Sequence[np.ndarray], shape: tuple[int, int], board: Board) -> Any:
    """OpenCV's calibration, less the terms that the views do not clearly show. Those run wild beyond the boards."""

    def fitted(flags: int) -> Any:
        try:
            return cv2.calibrateCameraExtended(
                [board.points] * len(views), list(views), shape[::-1], np.eye(3), np.zeros(5), flags=flags
            )
        except cv2.error as error:
            raise OccamError(f"the views are too alike to tell the lens from the distance; {_ADVICE}") from error

    found = fitted(flags := 0)
    for flag, places in _TERMS.items():
        if not (np.abs(found[2].ravel()[np.subtract(places, 4)]) > _SIGNIFICANT * found[5][places, 0]).any():
            found = fitted(flags := flags | flag)
    return found


def fit_calibration(views: Sequence[np.ndarray], shape: tuple[int, int], board: Board, thickness: float) -> Calibration:
    """From each view's (N, 2) corners. The first lies on the table, with its face `thickness` mm above it."""
    if len(views) < FEWEST_VIEWS:
        raise OccamError(
            f"{len(views)} views of the board are too few; give {FEWEST_VIEWS} or more, and better 8: {_ADVICE}"
        )
    _, matrix, lens, turns, shifts, doubts, _, errors = _fit_lens(views, shape, board)
    rotations = np.array([cv2.Rodrigues(turn)[0] for turn in turns])
    if errors.max() > _MOST_ERROR_PX * max(max(shape) / 1280, 1):
        worst = f"view {errors.argmax() + 1} of the board is {errors.max():.1f} px from any fit"
        raise OccamError(f"{worst}; glue it to something flat, hold it still, and leave the lens alone")
    _check_variety(rotations[:, :, 2], doubts[0, 0] / matrix[0, 0])
    axes = _table_axes(rotations[0])
    in_mm = errors.ravel() * np.array([shift[2, 0] for shift in shifts]) / matrix[0, 0]
    fields = {
        "size": shape[::-1],
        "focal": matrix.diagonal()[:2].tolist(),
        "centre": matrix[:2, 2].tolist(),
        "distortion": lens.ravel().tolist(),
        "rotation": cv2.Rodrigues(axes)[0].ravel().tolist(),
        "translation": (shifts[0].ravel() - thickness * axes[:, 2]).tolist(),
        "error_mm": round(float(np.sqrt(np.mean(in_mm**2))), 4),
    }
    try:
        return msgspec.convert(fields, Calibration)
    except msgspec.ValidationError as error:
        raise OccamError(f"{error}; the first view must show the board lying flat on the table") from error


def calibrate(
    boards: str | Path | Sequence[SampleSource],
    board: str | tuple[int, int] = "9x6",
    square: float = 15.0,
    *,
    thickness: float = 0.0,
) -> Calibration:
    """Calibrate a camera from views of a chessboard. A later one that does not show it is logged and left out.

    Parameters
    ----------
    boards : path, or list of stacks or pictures
        In the first, the board lies flat on the table, and its centre becomes the origin. In the rest it is tilted.
    board : str or (int, int)
        The inner corners, across and down.
    square, thickness : float
        The side of a square, and how far the first board's face is above the table, in mm.
    """
    pattern, samples = Board.of(board, square), _samples(boards)
    if not FEWEST_VIEWS <= len(samples) <= MOST_VIEWS:
        raise OccamError(
            f"{len(samples)} views of the board will not do; give {FEWEST_VIEWS} to {MOST_VIEWS}: {_ADVICE}"
        )
    if not 0 <= thickness <= 100:
        raise OccamError(f"the board's thickness cannot be {thickness:g} mm")
    return fit_calibration(*_views(samples, pattern), pattern, thickness)


def tie_robot(calibration: Calibration, touches: Sequence[Sequence[float]]) -> Calibration:
    """The calibration with a robot's frame, from three or more rows of table x and y, and robot x and y, in mm."""
    if len(touches) < 3 or any(len(row) != 4 for row in touches) or not np.isfinite(touches).all():
        raise OccamError("touch three or more points, and give each one's table x and y, then the robot's x and y")
    table, robot = np.array(touches, float).view(complex).T
    spread = np.linalg.svd(np.array(touches)[:, :2] - np.mean(touches, axis=0)[:2], compute_uv=False)
    if spread[1] <= 0.1 * spread[0]:
        raise OccamError("the touched points lie nearly on one line; spread them over the table")

    def frame(mirrored: bool) -> RobotFrame:
        own = table.conj() if mirrored else table
        turn = np.exp(1j * np.angle(np.vdot(own - own.mean(), robot - robot.mean())))
        origin = complex(robot.mean() - turn * own.mean())
        error = round(float(np.abs(origin + turn * own - robot).max()), 3)
        return RobotFrame(origin.real, origin.imag, float(np.angle(turn, deg=True)), mirrored, error)

    best = min(frame(False), frame(True), key=lambda each: each.error_mm)
    if best.error_mm > min(_MOST_TOUCH_ERROR_MM, 0.2 + _MOST_STRETCH * table.std()):
        raise OccamError(
            f"a touch is {best.error_mm:.1f} mm from any fit; check their order, the units and the square's size"
        )
    return replace(calibration, robot=best)
