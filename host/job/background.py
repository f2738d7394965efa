"""Contours that belong to the station, such as a tray's rim or a fixture, and so are no object."""

from collections.abc import Sequence

import cv2
import msgspec
import numpy as np

from occam.shared.contours.chains import Contours

_CELL, _DIRECTIONS = 2, 8
_SHORTEST = 8


def _cells(contours: Contours) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's row, column and direction."""
    x, y = (contours.points // _CELL).T
    return y, x, np.rint(contours.direction * (_DIRECTIONS / 360)).astype(int) % _DIRECTIONS


def _about(contours: Contours) -> np.ndarray:
    """Rows x columns x directions, 1 on and beside the contours."""
    (height, width), (y, x, way) = contours.shape, _cells(contours)
    marks = np.zeros((height // _CELL + 1, width // _CELL + 1, _DIRECTIONS), np.uint8)
    for turn in (-1, 0, 1):
        marks[y, x, (way + turn) % _DIRECTIONS] = 1
    return np.asarray(cv2.dilate(marks, np.ones((3, 3), np.uint8)))


class StaticBackground(msgspec.Struct, frozen=True):
    """The contours of the empty station.

    For pictures of this `shape`, each of the uint8 `cells` covers 2 px, and has a bit for each of 8 directions.
    """

    shape: tuple[int, int]
    cells: np.ndarray

    def __post_init__(self) -> None:
        if self.cells.dtype != np.uint8 or self.cells.shape != tuple(side // _CELL + 1 for side in self.shape):
            raise ValueError("the background does not fit its picture")

    @classmethod
    def of(cls, empties: Sequence[Contours]) -> "StaticBackground | None":
        """Learn what most pictures of the empty station show in the same place; None if that is nothing."""
        alike = [each for each in empties if each.shape == empties[0].shape]
        if not any(len(each.points) for each in alike):
            return None
        often = sum(_about(each).astype(np.uint16) for each in alike) > len(alike) / 2
        return cls(alike[0].shape, np.packbits(often, axis=2, bitorder="little")[..., 0]) if np.any(often) else None

    def removed_from(self, contours: Contours) -> Contours:
        """The contours, less the stretches that lie on the station's and run the same way."""
        if contours.shape != self.shape:
            return contours
        y, x, way = _cells(contours)
        rest = contours.cut_to(self.cells[y, x] >> way & 1 == 0)
        return rest.select(np.diff(rest.starts) >= _SHORTEST)
