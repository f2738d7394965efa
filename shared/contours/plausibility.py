"""Tells shadows from their look-alikes. Highlights and motion also darken a ratio, but under the wrong flashes."""

from dataclasses import dataclass

import numpy as np

from occam.shared.contours.chains import Contours, unit_vectors
from occam.shared.contours.survey import Survey
from occam.shared.jit import kernel
from occam.shared.stack import Stack

_FAR_PX, _NEAR_PX, _DARK = 1.5, -2.0, 0.75
_FEWEST_POINTS = 16


@kernel
def _wrongly_dark(
    frames: np.ndarray,
    ambient: np.ndarray,
    ring: np.ndarray,
    flashes: np.ndarray,
    noise: np.ndarray,
    points: np.ndarray,
    tangents: np.ndarray,
) -> np.ndarray:
    """For each point: whether its far side is, whether its near side is, and whether it is a highlight's rim.

    `flashes` has the direction and gain for each of `ring`.
    """
    height, width = ambient.shape
    wrong, light = np.zeros((3, len(points)), np.bool_), np.empty((2, len(ring)))
    for at in range(len(points)):
        length = max(np.sqrt(tangents[at, 0] ** 2 + tangents[at, 1] ** 2), 1)
        away_x, away_y = -tangents[at, 1] / length, tangents[at, 0] / length
        for side, reach in enumerate((_FAR_PX, _NEAR_PX)):
            x = min(max(round(points[at, 0] + reach * away_x), 0), width - 1)
            y = min(max(round(points[at, 1] + reach * away_y), 0), height - 1)
            brightest = 0.0
            for flash in range(len(ring)):
                light[side, flash] = (float(frames[ring[flash], y, x]) - ambient[y, x]) * flashes[flash, 2]
                brightest = max(brightest, light[side, flash])
            limit = _DARK * brightest - 3 * np.sqrt(2 * (noise[0] + noise[1] * (brightest / 2 + ambient[y, x])))
            for flash in range(len(ring)):
                reaches = side == 1 or flashes[flash, 0] * away_x + flashes[flash, 1] * away_y > 0.3
                wrong[side, at] |= reaches & (light[side, flash] < limit)
        # A gap or a hole can shade its far side from two flashes as well, but then some frame gets darker.
        wrong[2, at] = wrong[0, at]
        for flash in range(len(ring)):
            wrong[2, at] &= light[0, flash] > _DARK * light[1, flash]
    return wrong


@dataclass(frozen=True, eq=False)
class Plausibility:
    """`sound` is false for each chain around a highlight. `impossible` is the share of points that no still scene gives."""

    sound: np.ndarray
    impossible: float


def check(stack: Stack, survey: Survey, contours: Contours, reduction: int) -> Plausibility:
    """In a still scene every flash lights a contour's near side, and those that stand beyond it light its far side."""
    ring, some = survey.rings[0], np.s_[:: 2 * reduction]
    directions = unit_vectors(np.array([stack.flashes[index].angle for index in ring]))
    flashes, noise = np.column_stack([directions, survey.gains[ring]]), np.array(survey.noise, float)
    points, tangents = contours.points[some] // reduction, np.ascontiguousarray(contours.tangents[some])
    far, near, glint = _wrongly_dark(stack.frames, stack.dark, np.array(ring), flashes, noise, points, tangents)
    against = np.bincount(contours.chain_of[some], glint - 0.5, len(contours.strengths))
    return Plausibility(against <= 0, np.count_nonzero(far | near) / max(len(far), _FEWEST_POINTS))
