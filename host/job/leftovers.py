"""Objects from the contours that no fitted view explains."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from occam.host.job.curves import Curves
from occam.host.models.detection.matching import icp
from occam.host.models.findings import SceneObject
from occam.shared.box import Box
from occam.shared.contours.chains import Contours
from occam.shared.contours.objects import box_around, split_groups, without_surroundings

# The least contour, in the job's units, that is an object: as a whole outline, as part of one, and as facing pieces.
_FEWEST_ALONE, _FEWEST_LEFT, _FEWEST_FACING = 28, 90, 60
_FEWEST_PIECE, _MOST_LINKS = 20, 12


def leftover_groups(contours: Contours, curves: Curves, left: np.ndarray, unit: float) -> list[Contours]:
    """Group the contours about those points of `curves` for which `left` is true. Debris is dropped."""
    if np.count_nonzero(left) * icp.SPACING < _FEWEST_ALONE:
        return []
    # Each pixel goes with the last point before it in its chain, or else with the chain's first.
    follows = np.searchsorted(curves.pixel, np.arange(len(contours.points)), "right") - 1
    follows = np.minimum(follows + ((follows < 0) | (curves.chain[follows] != contours.chain_of)), len(left) - 1)
    kept = left[follows] & (curves.chain[follows] == contours.chain_of)
    objects: list[Contours] = []
    pieces: list[Contours] = []
    for group in split_groups(without_surroundings(contours.cut_to(kept)), _FEWEST_PIECE * unit):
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
    # It also goes there and back. Two stretches of one line that run opposite ways close no gap.
    gap = max(math.hypot(*group.gap), 2 * max(box_around(group.points)[2:]) - len(group.points) - 2)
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
    """An answer's entry for a group of contours that no view fits. Its angle is the direction of its length."""
    ring = _ring(group, box := box_around(group.points))
    moments = cv2.moments(ring)
    x, y = (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) if moments["m00"] else ring[0].tolist()
    angle = math.degrees(math.atan2(-2 * moments["mu11"], moments["mu20"] - moments["mu02"])) / 2
    outline, centre = ring.astype(float).tolist(), (round(x, 2), round(y, 2))
    return SceneObject(label, round(score, 4), box, centre, round(angle, 2), outline, round(outline_seen(group), 2))
