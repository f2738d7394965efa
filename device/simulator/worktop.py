"""Generated scenes of known size: rigid plates, or a chessboard, on a printed table below the camera."""

from collections.abc import Sequence

import cv2
import numpy as np

from occam.device.simulator.optics import Layer, LayeredScene
from occam.device.simulator.scenes import SHAPE, printed

TABLE_MM, THICKNESS_MM = 240.0, 8.0
_FINE, _SLICES = 3, 4
# The LEDs are made for a wall at four times the distance.
_DIMMED = 0.16


def _circle(x: float, y: float, radius: float) -> np.ndarray:
    return complex(x, y) + radius * np.exp(2j * np.pi * np.arange(48) / 48)


def _bracket(chip: Sequence[complex] = ()) -> list[np.ndarray]:
    outline = [-20 - 14j, *chip, 28 - 14j, 28 - 1j, -5 - 1j, -5 + 22j, -20 + 22j]
    return [np.array(outline), _circle(-12.5, 14, 3.5), _circle(20, -7.5, 3)]


# Each plate's outline and then its holes, as x + iy in mm.
PLATES = {
    "bracket": _bracket(),
    "chipped": _bracket([-14j, 1 - 10j, 7 - 10j, 8 - 14j]),
    "cam": [np.concatenate([_circle(-4, 0, 18)[10:39], [27 - 5j, 27 + 3j]]), _circle(-4, 0, 6)],
}
BOARDS = ("board", "tilted")
WORKTOP_KINDS = (*PLATES, *BOARDS)


def _cover(rings: Sequence[np.ndarray]) -> np.ndarray:
    """What polygons of (N, 3) points cover in the picture. They are in the table's frame, in mm."""
    height, width = SHAPE
    pixels = [(width / 2, height / 2) + width * each[:, :2] * (1, -1) / (TABLE_MM - each[:, 2:]) for each in rings]
    fine = [np.rint(((each + 0.5) * _FINE - 0.5) * 16).astype(np.int32) for each in pixels]
    page = cv2.fillPoly(np.zeros((height * _FINE, width * _FINE), np.uint8), fine, 255, shift=4)
    return cv2.resize(page, (width, height), interpolation=cv2.INTER_AREA) / np.float32(255)


def _at_height(points: np.ndarray, z: float) -> np.ndarray:
    return np.column_stack([points.real, points.imag, np.full(len(points), z)])


def _board(random: np.random.Generator, *, tilted: bool) -> np.ndarray:
    """The albedo of a board of 9x6 inner corners and 15 mm squares."""
    lean = np.exp(1j * random.uniform(0, 2 * np.pi)) * random.uniform(0.3, 0.45)
    turn = cv2.Rodrigues(tilted * np.array([lean.real, lean.imag, random.uniform(-0.15, 0.15)]))[0]
    shift = tilted * random.uniform(-1, 1, 3) * (18, 8, 0)
    corners = np.array([0, 1, 1 + 1j, 1j])
    squares = [15 * (complex(x - 5, y - 3.5) + corners) for x in range(10) for y in range(7) if (x + y) % 2]
    return np.asarray(0.9 - 0.8 * _cover([_at_height(each, 0) @ turn.T + shift for each in squares]))


def drop_plates(count: int, random: np.random.Generator) -> list[tuple[complex, float]]:
    """Where so many plates land, side by side: each one's x + iy in mm, and its angle in degrees."""
    room = np.array([100 / max(count, 1) - 31, 45])
    places = [random.uniform(-room, room) + np.array([200 * (n + 0.5) / count - 100, 0]) for n in range(count)]
    return [(complex(*place), random.uniform(-180, 180)) for place in places]


def make_worktop(kinds: Sequence[str], random: np.random.Generator) -> LayeredScene:
    """Up to three plates in new places; or else a board, which is flat at the table's origin or tilted."""
    poses, whole = drop_plates(len(kinds), random), np.ones(SHAPE, np.float32)
    if boards := [kind for kind in kinds if kind in BOARDS]:
        return LayeredScene([Layer(whole, _DIMMED * _board(random, tilted=boards[0] == "tilted"), TABLE_MM)], 60)
    rings = [
        ring * np.exp(1j * np.radians(angle)) + place
        for kind, (place, angle) in zip(kinds, poses, strict=True)
        for ring in PLATES[kind]
    ]
    table, surface = (_DIMMED * printed(random, SHAPE, marks) for marks in (50, 10))
    # Slices give a plate the sides that show when it is off the camera's axis.
    slices = [
        Layer(_cover([_at_height(ring, z) for ring in rings]), surface, TABLE_MM - z)
        for z in np.linspace(0, THICKNESS_MM, _SLICES).tolist()
    ]
    return LayeredScene([Layer(whole, table, TABLE_MM), *slices], 60)
