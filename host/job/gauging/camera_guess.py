"""Guesses the camera from a job's samples, for when there is no calibration.

A rigid object has one shape wherever it lies on the table, which gives the camera's tilt. Its distance stays unknown,
so nothing that rests on this guess is given in millimetres.
"""

import itertools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from occam.host.job.calibration.camera import Calibration
from occam.host.job.curves import curves_of
from occam.host.job.search import ViewSearcher
from occam.host.job.views import Appearance, View
from occam.shared.contours.chains import Contours

# A usual station: the focal length in picture widths, and the width of the table in view.
_FOCAL, _FIELD_MM = 1.1, 380.0
_LEAST_SUPPORT, _MOST_PAIRS = 0.7, 48
# The points' errors go together, so they weigh far more than they should against this.
_PRIOR = np.array([0.1, 0.1, 0.05])


def _camera(shape: tuple[int, int], terms: np.ndarray) -> Calibration:
    """`terms` are the tilt about x and about y in radians, and the log of the focal length over the usual one."""
    (height, width), focal = shape, _FOCAL * max(shape) * math.exp(terms[2])
    turn = cv2.Rodrigues(np.array([terms[0], terms[1], 0]))[0] @ np.diag([1.0, -1, -1])
    x, y, z = cv2.Rodrigues(turn)[0].ravel().tolist()
    centre, distance = ((width - 1) / 2, (height - 1) / 2), _FIELD_MM * focal / max(shape)
    return Calibration((width, height), (focal, focal), centre, (0.0,) * 5, (x, y, z), (0.0, 0.0, distance))


def matching_points(samples: Sequence[Contours], unit: float) -> list[np.ndarray]:
    """For each sample and its best match: (n, 6) px of a point in the one, its normal, and it in the other."""
    usable = [(curves_of(each, unit), view) for each in samples if (view := View.of(each, unit))]
    searcher, pairs = ViewSearcher([Appearance([view for _, view in usable])]), []
    for number, (curves, _) in enumerate(usable):
        fits = searcher.fit_each(curves, np.arange(len(usable)) != number)
        near = (fits.pairs.partners >= 0) & (np.abs(fits.pairs.gaps) < 2.5)
        spans = [slice(*each) for each in itertools.pairwise(fits.pairs.starts.tolist())]
        for other, span in sorted(zip(fits.views.tolist(), spans, strict=True), key=lambda fit: -near[fit[1]].mean())[
            :2
        ]:
            if near[span].mean() > _LEAST_SUPPORT:
                here, there = curves.points[fits.pairs.partners[span][near[span]]], usable[other][0].points[near[span]]
                pairs.append(np.hstack([here[:, :2] * unit, here[:, 2:], there[:, :2] * unit])[::3])
    return pairs


def guess_camera(shape: tuple[int, int], pairs: Sequence[np.ndarray]) -> Calibration:
    """The camera under which `matching_points` lie most nearly a plain turn apart."""
    from scipy.optimize import least_squares

    if not (pairs := pairs[:: len(pairs) // _MOST_PAIRS + 1]):
        return _camera(shape, np.zeros(3))
    rows, starts = np.vstack(pairs), np.cumsum([len(each) for each in pairs])[:-1]

    def misses(terms: np.ndarray) -> np.ndarray:
        camera = _camera(shape, terms)
        here, there = (
            camera.to_table(rows[:, at : at + 2]).copy().view(complex).ravel() / camera.pixel_mm for at in (0, 4)
        )
        found = [np.tile(terms / _PRIOR / 10, 100)]
        for one, other in zip(np.split(here, starts), np.split(there, starts), strict=True):
            one, other = one - one.mean(), other - other.mean()
            found.append((one - other * np.exp(1j * np.angle(np.vdot(other, one)))).view(float))
        return np.concatenate(found)

    # SciPy's steps are relative, and near no tilt a tiny one is lost in the rotation vector. So the terms are offset.
    found = least_squares(
        lambda raised: misses(raised - 1), np.ones(3), bounds=(0.1, 1.9), loss="soft_l1", diff_step=1e-3
    )
    return _camera(shape, found.x - 1)
