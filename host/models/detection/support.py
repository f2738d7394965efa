"""How well a fitted outline is borne out: by the edges that neither chance nor a better fit explains."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.fitting import OutlineFitter
from occam.shared.contours.chains import unit_vectors

LISTED = 0.45
"""The least support of a fit that is listed at all."""

# In the model's pixels.
_ASIDE, _RUN_ON, _CELL = 5.0, 8.0, 2
# What a point counts for if its contrast is the odd one out, if a better fit has its edge, and if it is out of sight.
_ODD, _SHARED, _HIDDEN = 0.6, 0.4, 0.35
_FREE, _INSIDE, _CLAIMED = range(3)
_AROUND = np.mgrid[-1:2, -1:2].reshape(2, -1).T


class Fits(NamedTuple):
    """(n, 5) poses in a sample, where their (n, N, 2) points lie in it, and how well each is `met`, from 0 to 1.

    `chance` is the (n,) share that is met beside the outline, and `overrun` that on its lines past their ends.
    """

    poses: np.ndarray
    places: np.ndarray
    met: np.ndarray
    chance: np.ndarray
    overrun: np.ndarray

    @classmethod
    def join(cls, parts: list["Fits"]) -> "Fits":
        """All of several lists in one."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, which: np.ndarray) -> "Fits":
        """Those at these indices, or where a bool array is true."""
        return Fits(*(each[which] for each in self))


def _support(share: np.ndarray, chance: np.ndarray, overrun: np.ndarray) -> np.ndarray:
    """What is missing counts for more where the lines run on, as they then belong to something larger."""
    return np.asarray(1 - (1 - share) / (1 - chance) ** 2 * (1 + 3 * np.maximum(overrun - chance, 0)))


class Judge:
    """For a part with these (N, 3) oriented `points`, within this `outline`."""

    def __init__(self, points: np.ndarray, outline: np.ndarray) -> None:
        self._outline, normals = outline[:, :2], unit_vectors(points[:, 2])
        alike = np.abs(normals @ normals.T) > 0.85
        # Two long, straight sides are common in any picture, so each direction counts about the same.
        self._weights = 1 / np.maximum(alike.mean(axis=1), 0.2)
        self._weights /= self._weights.sum()

        def probes(steps: np.ndarray, clear: float) -> np.ndarray | None:
            """The points moved by these steps, to either side in turn, less those that land on the part itself."""
            moved = points + np.pad(steps * (-1) ** np.arange(len(points))[:, None], ((0, 0), (0, 1)))
            apart = np.where(alike, np.linalg.norm(moved[:, None, :2] - points[:, :2], axis=2), np.inf).min(axis=1)
            return moved[apart > clear] if np.mean(apart > clear) > 0.02 else None

        self._probes = (
            probes(_ASIDE * normals, 0.6 * _ASIDE),
            probes(_RUN_ON * normals[:, ::-1] * (1, -1), 0.6 * _RUN_ON),
        )

    def fits(self, fitter: OutlineFitter, at: np.ndarray, level: float) -> Fits:
        """The part at (n, 5) poses, among edges that are enlarged by `level`."""
        places, met, _, flipped = fitter.placed(at)
        # A part may be lighter or darker than its ground, but chance edges are both.
        odd = met & (flipped != (2 * flipped.sum(axis=1) > met.sum(axis=1))[:, None])
        met = met - (1 - _ODD) * odd
        aside, overrun = (
            np.zeros(len(at)) if each is None else fitter.placed(at, each).met.mean(axis=1) for each in self._probes
        )
        return Fits(poses.zoomed(at, 1 / level), (places + 0.5) / level - 0.5, met, np.minimum(aside, 0.5), overrun)

    def supports(self, fits: Fits) -> np.ndarray:
        """Each fit's, were it alone: 1 if all of it lies on edges, and 0 if no more does than by chance."""
        return _support(fits.met @ self._weights, fits.chance, fits.overrun)

    def explained(self, fits: Fits, shape: tuple[int, ...], least: float) -> Iterator[tuple[int, float]]:
        """Each fit's index and its support from what better fits have left. One with the `least` claims its edges."""
        supports = self.supports(fits)
        order = np.argsort(-supports, kind="stable")[: np.count_nonzero(supports >= LISTED)]
        zoom = 1 / (_CELL * fits.poses[order, poses.SCALE].min(initial=np.inf))
        size = np.ceil(zoom * np.array(shape[::-1])).astype(int) + 2
        scene = np.pad(np.full(size[::-1] - 2, _FREE, np.uint8), 1, constant_values=_INSIDE)
        for index in order.tolist():
            cells, met = np.clip((fits.places[index] + 0.5) * zoom + 1, 0, size - 1).astype(int), fits.met[index]
            there = scene[cells[:, 1], cells[:, 0]]
            share = (
                np.where(met, met * np.where(there == _CLAIMED, _SHARED, 1), _HIDDEN * (there != _FREE)) @ self._weights
            )
            if (support := float(_support(share, fits.chance[index], fits.overrun[index] * ~there.any()))) >= LISTED:
                yield index, support
            if support >= least:
                ring = np.clip((poses.placed(self._outline, fits.poses[index]) + 0.5) * zoom + 1, 0, size - 1).astype(
                    np.int32
                )
                left, top, width, height = cv2.boundingRect(ring)
                own = scene[top : top + height, left : left + width]
                np.maximum(own, cv2.fillPoly(np.zeros_like(own), [ring], _INSIDE, offset=(-left, -top)), out=own)
                around = np.clip(cells[met > 0, None] + _AROUND, 0, size - 1)
                scene[around[..., 1], around[..., 0]] = _CLAIMED
