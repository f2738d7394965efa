"""The objects of an answer, in pixels: from fitted views, and from the contours that those leave over."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from occam.host.detection import icp
from occam.host.findings import SceneObject
from occam.host.job.curves import Curves
from occam.host.job.search import Found
from occam.host.job.views import View
from occam.shared.box import Box
from occam.shared.contours.chains import Contours
from occam.shared.contours.objects import box_around, split_groups, without_scenery
from occam.shared.jit import loose_kernel

# The least contour, in the job's units, that is an object: as a whole outline, as part of one, and as facing pieces.
_FEWEST_ALONE, _FEWEST_LEFT, _FEWEST_FACING = 28, 90, 60
_FEWEST_PIECE, _MOST_LINKS = 20, 12


@loose_kernel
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
    found: Found,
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


def leftover_groups(contours: Contours, curves: Curves, left: np.ndarray, unit: float) -> list[Contours]:
    """The contours about those points of their `curves` that are `left`, as groups that are more than debris."""
    if np.count_nonzero(left) * icp.SPACING < _FEWEST_ALONE:
        return []
    # Each pixel goes with the last point before it in its chain, or else with the chain's first.
    follows = np.searchsorted(curves.pixel, np.arange(len(contours.points)), "right") - 1
    follows = np.minimum(follows + ((follows < 0) | (curves.chain[follows] != contours.chain_of)), len(left) - 1)
    kept = left[follows] & (curves.chain[follows] == contours.chain_of)
    objects: list[Contours] = []
    pieces: list[Contours] = []
    for group in split_groups(without_scenery(contours.cut_to(kept)), _FEWEST_PIECE * unit):
        length = len(group.points) / unit
        (objects if length > _FEWEST_LEFT or length * outline_seen(group) ** 2 > _FEWEST_ALONE else pieces).append(
            group
        )
    return _without_holes(objects + [group for group in _facing(pieces) if len(group.points) > _FEWEST_FACING * unit])


def _without_holes(groups: list[Contours]) -> list[Contours]:
    """A loop that runs clockwise, within the box of another group, is a hole in that one."""
    boxes = np.array([box_around(group.points) for group in groups]).reshape(-1, 4)
    firsts, lasts = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    return [
        group
        for group, first, last in zip(groups, firsts, lasts, strict=True)
        if cv2.contourArea(group.points, oriented=True) <= 0
        or not ((firsts < first) & (lasts > last)).all(axis=1).any()
    ]


def _facing(pieces: Sequence[Contours]) -> list[Contours]:
    """An object that is hemmed in shows only scraps of outline. Those whose near sides face one another are joined."""
    if len(pieces) < 2:
        return []
    middles, gaps = np.array([each.points.mean(axis=0) for each in pieces]), np.array([each.gap for each in pieces])
    lengths, towards = np.hypot(*gaps.T) + 1, middles - middles[:, None]
    distances = np.hypot(towards[..., 0], towards[..., 1])
    faces = (towards[..., 0] * gaps[:, 1:] - towards[..., 1] * gaps[:, :1]) > 0.6 * distances * lengths[:, None]
    linked, free, joined = (
        faces & faces.T & (distances < 1.5 * (lengths + lengths[:, None])),
        np.ones(len(pieces), bool),
        [],
    )
    for index in np.flatnonzero(linked.any(axis=1)).tolist():
        others = np.flatnonzero(linked[index] & free).tolist()
        if free[index] and len(others):
            free[index] = free[others] = False
            joined.append(pieces[index].joined([pieces[other] for other in others]))
    return joined


def outline_seen(group: Contours) -> float:
    """Roughly what share of an object's outline these contours are: a whole one ends where it begins."""
    gap = math.hypot(*group.gap)
    return len(group.points) / (len(group.points) + 1.5 * max(gap - 3, 0))


def _ring(group: Contours, box: Box) -> np.ndarray:
    """Its longest chain and those that carry it on, as a polygon; or its convex hull, if they do not go all round."""
    firsts, lasts, order = (
        group.points[group.starts[:-1]],
        group.points[group.starts[1:] - 1],
        [int(np.diff(group.starts).argmax())],
    )
    while len(order) < _MOST_LINKS:
        steps = np.hypot(*(firsts - lasts[order[-1]]).T)
        steps[order[1:]] = np.inf
        if (nearest := int(steps.argmin())) == order[0] or steps[nearest] > max(box[2:]) / 4:
            break
        order.append(nearest)
    ring = np.vstack([group.points[group.starts[chain] : group.starts[chain + 1]] for chain in order])
    all_round = (np.array(box_around(ring)[2:]) > 0.9 * np.array(box[2:])).all() and cv2.contourArea(
        ring, oriented=True
    ) < 0
    return np.asarray(cv2.approxPolyDP(ring, 1, closed=True) if all_round else cv2.convexHull(group.points))[:, 0]


def leftover_object(group: Contours, label: str, score: float) -> SceneObject:
    """With the direction of its length as the angle."""
    ring = _ring(group, box := box_around(group.points))
    moments = cv2.moments(ring)
    x, y = (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) if moments["m00"] else ring[0].tolist()
    angle = math.degrees(math.atan2(-2 * moments["mu11"], moments["mu20"] - moments["mu02"])) / 2
    outline, centre = ring.astype(float).tolist(), (round(x, 2), round(y, 2))
    return SceneObject(label, round(score, 4), box, centre, round(angle, 2), outline, round(outline_seen(group), 2))
