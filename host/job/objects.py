"""Fitted views as the objects of an answer, in pixels."""

import math
from collections.abc import Sequence

import numpy as np

from occam.host.job.search import SearchResult
from occam.host.job.views import View
from occam.host.models.detection.matching import icp
from occam.host.models.findings import SceneObject
from occam.shared.compute.jit import fastmath_kernel


@fastmath_kernel
def _snapped(
    rims: icp.Pairs, fits: icp.Pairs, chosen: np.ndarray, owners: np.ndarray, chain: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each chosen fit's rim (n x 2), drawn onto the chains that it claims; and its left, top, right and bottom."""
    length = rims.starts[1]
    outlines, bounds, pulls = np.empty((len(chosen), length, 2)), np.empty((len(chosen), 4)), np.empty((2, length))
    for rank, index in enumerate(chosen):
        partners = fits.partners[fits.starts[index] : fits.starts[index + 1] : 3]
        chains = chain[partners[partners >= 0]][owners[partners[partners >= 0]] == index]
        for at in range(length):
            own = rank * length + at
            partner = rims.partners[own]
            pulls[1, at] = partner >= 0 and (
                owners[partner] == index or (owners[partner] < 0 and chain[partner] in chains)
            )
            pulls[0, at] = pulls[1, at] * rims.gaps[own]
        for axis in range(2):
            for at in range(length):
                own, after = rank * length + at, (at + 1) % length
                gap = (pulls[0, at - 1] + 3 * pulls[0, at] + pulls[0, after]) / (
                    pulls[1, at - 1] + 3 * pulls[1, at] + pulls[1, after] + 0.3
                )
                outlines[rank, at, axis] = rims.placed[axis, own] + gap * rims.placed[2 + axis, own]
            low, high = outlines[rank, :, axis].min(), outlines[rank, :, axis].max()
            # A thin prong can be missing from the silhouette.
            for at in range(fits.starts[index], fits.starts[index + 1]):
                if fits.partners[at] >= 0 and abs(fits.gaps[at]) < 1.5:
                    low, high = min(low, fits.placed[axis, at]), max(high, fits.placed[axis, at])
            bounds[rank, axis], bounds[rank, 2 + axis] = low, high
    return outlines, bounds


def fitted_objects(
    found: SearchResult,
    chosen: np.ndarray,
    visible: np.ndarray,
    views: Sequence[tuple[str, View]],
    rims: icp.Outlines,
    unit: float,
    shape: tuple[int, int],
) -> list[SceneObject]:
    """The `chosen` fits as objects. `views` and `rims` are all of the job's, the first with their labels."""
    if not len(chosen):
        return []
    which, poses = found.fits.views[chosen], found.fits.poses[chosen]
    placed = icp.pair_up(rims, which, poses, found.edges)
    outlines, bounds = _snapped(placed, found.fits.pairs, chosen, found.explanation.owners, found.edges.chain)
    boxes = np.clip(bounds * unit + 0.5, 0, shape[::-1] * 2)
    boxes[:, 2:] -= boxes[:, :2]
    numbers = np.column_stack(
        [boxes.round(1), (poses[:, :2] * unit).round(2), found.explanation.scores[chosen].round(4), visible.round(2)]
    )
    objects = []
    for index, turn, row, outline in zip(
        which.tolist(), poses[:, icp.TURN].tolist(), numbers.tolist(), (outlines * unit).round(1).tolist(), strict=True
    ):
        (label, view), (left, top, width, height, x, y, score, share) = views[index], row
        angle = math.remainder(view.angle - math.degrees(turn), view.symmetry) if view.symmetry else 0.0
        objects.append(SceneObject(label, score, (left, top, width, height), (x, y), round(angle, 2), outline, share))
    return objects
