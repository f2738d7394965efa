"""Tells shadows from their look-alikes: highlights, creases and motion also make a ratio drop."""

from dataclasses import dataclass

import numpy as np

from occam.shared.contours.chains import Contours, unit_vectors
from occam.shared.contours.survey import Survey
from occam.shared.jit import loose_kernel
from occam.shared.stack import Stack

# Where light is sampled, in px beyond the contour: on its near side, on it, on its far side, and well past that.
_NEAR, _ON, _FAR, _PAST = range(4)
_REACHES = (-2.0, 0.5, 1.5, 4.0)
_DARK = 0.75
_DEEPEST_CREASE, _LASTING_SHARE = 0.2, 0.6
_FEWEST_POINTS, _STRETCH = 16, 12


@loose_kernel
def _examine(
    frames: np.ndarray,
    ambient: np.ndarray,
    ring: np.ndarray,
    flashes: np.ndarray,
    noise: np.ndarray,
    points: np.ndarray,
    tangents: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each point: whether it is impossible; whether it is a highlight's rim; and at each reach, how deep a shadow.

    `flashes` has the direction and gain for each of `ring`.
    """
    height, width = ambient.shape
    impossible, glint = np.zeros((2, len(points)), np.bool_)
    shades, light, limit = np.zeros((4, len(points))), np.empty((4, len(ring))), np.empty(4)
    for at in range(len(points)):
        length = max(np.sqrt(tangents[at, 0] ** 2 + tangents[at, 1] ** 2), 1)
        away_x, away_y = -tangents[at, 1] / length, tangents[at, 0] / length
        for place, reach in enumerate(_REACHES):
            x = min(max(int(points[at, 0] + reach * away_x + 0.5), 0), width - 1)
            y = min(max(int(points[at, 1] + reach * away_y + 0.5), 0), height - 1)
            brightest = lit = shaded = 0.0
            lit_weight = shaded_weight = 1e-9
            for flash in range(len(ring)):
                own = light[place, flash] = (float(frames[ring[flash], y, x]) - ambient[y, x]) * flashes[flash, 2]
                beyond = flashes[flash, 0] * away_x + flashes[flash, 1] * away_y
                brightest = max(brightest, own)
                lit, lit_weight = lit + own * max(beyond, 0), lit_weight + max(beyond, 0)
                shaded, shaded_weight = shaded + own * max(-beyond, 0), shaded_weight + max(-beyond, 0)
            shades[place, at] = (lit / lit_weight - shaded / shaded_weight) / max(brightest, np.sqrt(noise[0]))
            limit[place] = _DARK * brightest - 3 * np.sqrt(2 * (noise[0] + noise[1] * (brightest / 2 + ambient[y, x])))
        wrong_far = darkens = False
        for flash in range(len(ring)):
            stands_beyond = flashes[flash, 0] * away_x + flashes[flash, 1] * away_y > 0.3
            wrong_far |= stands_beyond & (light[_FAR, flash] < limit[_FAR])
            darkens |= light[_FAR, flash] < _DARK * light[_NEAR, flash]
            impossible[at] |= wrong_far | (light[_NEAR, flash] < limit[_NEAR])
        # A gap or a hole can hide its far side from a flash that stands beyond it too, but then some frame darkens.
        glint[at] = wrong_far and not darkens
    return impossible, glint, shades


@dataclass(frozen=True, eq=False)
class Plausibility:
    """`sound` is false for each point on a highlight or a crease. `impossible` is a share of all points."""

    sound: np.ndarray
    impossible: float


def check(stack: Stack, survey: Survey, contours: Contours, reduction: int) -> Plausibility:
    """In a still scene every flash lights a contour's near side, and those that stand beyond it light its far side."""
    ring, some = survey.rings[0], np.s_[:: 3 * reduction]
    directions = unit_vectors(np.array([stack.flashes[index].angle for index in ring]))
    flashes, noise = np.column_stack([directions, survey.gains[ring]]), np.array(survey.noise, float)
    points, tangents = contours.points[some] // reduction, np.ascontiguousarray(contours.tangents[some])
    impossible, glint, shades = _examine(stack.frames, stack.dark, np.array(ring), flashes, noise, points, tangents)
    # A chain can run on from a true edge into a crease, so each stretch of it is judged by itself.
    chains, index = contours.chain_of[some], np.arange(len(points))
    first = np.maximum(index - _STRETCH, np.searchsorted(chains, chains))
    last = np.minimum(index + _STRETCH + 1, np.searchsorted(chains, chains, "right"))
    sums = np.zeros((5, len(points) + 1))
    np.cumsum([glint, *shades], axis=1, out=sums[:, 1:])
    glints, near, on, far, past = (sums.take(last, axis=1) - sums.take(first, axis=1)) / (last - first)
    # A faint shadow is a thin one. Shade that is faint and goes on is a face that turns away from the flash.
    deepest = np.maximum(on, far) - near
    crease = (deepest < _DEEPEST_CREASE) & (past - near > _LASTING_SHARE * deepest)
    sound = np.repeat((glints <= 0.5) & ~crease, some.step)[: len(contours.points)]
    return Plausibility(sound, np.count_nonzero(impossible) / max(len(points), _FEWEST_POINTS))
