"""Objects from contours: which chains belong together."""

import math
from dataclasses import replace

import cv2
import numpy as np

from occam.shared.box import Box
from occam.shared.compute.jit import kernel
from occam.shared.contours.chains import Contours

MAX_OBJECTS = 64
_GROUPING_CELL = 4
# Beside the longest outline, one shorter than this share is debris.
_LEAST_SHARE, _FEWEST_POINTS = 0.15, 24
# In px, and as a share of the length of the chain that ends at the gap.
_SHORTEST_BRIDGED, _LONGEST_BRIDGE, _BRIDGED_SHARE = 12, 64.0, 0.4


def box_around(points: np.ndarray) -> Box:
    """The bounding box of (N, 2) pixels."""
    x, y, width, height = cv2.boundingRect(points.astype(np.int32))
    return float(x), float(y), float(width), float(height)


def without_surroundings(contours: Contours) -> Contours:
    """Drop the long, straight chains that run out of the picture: those are the edges of a table or a belt."""
    first, last = contours.points[contours.starts[:-1]], contours.points[contours.starts[1:] - 1]
    size, span = np.array(contours.shape[::-1]), last - first
    leaves = ((np.minimum(first, last) < 0.02 * size) | (np.maximum(first, last) > 0.98 * size - 1)).any(axis=1)
    length = np.linalg.norm(span, axis=1)
    suspects = np.flatnonzero(leaves & (length > 0.05 * size.max()))
    keep = np.ones(len(first), bool)
    for chain in suspects:
        x, y = (contours.points[contours.starts[chain] : contours.starts[chain + 1]] - first[chain]).T
        keep[chain] = np.abs(x * span[chain, 1] - y * span[chain, 0]).max() > length[chain] * (2 + 0.02 * length[chain])
    return contours.select(keep)


@kernel
def _bridges(points: np.ndarray, tangents: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Gaps in outlines, as rows of two points: from where a chain ends to where one begins that carries it on."""
    long = np.flatnonzero(starts[1:] - starts[:-1] >= _SHORTEST_BRIDGED)
    long = long[np.argsort(points[starts[long], 1])]
    rows, bridges = points[starts[long], 1], np.empty((len(long), 2, 2), np.int32)
    for index, chain in enumerate(long):
        end = starts[chain + 1] - 1
        reach = min(_BRIDGED_SHARE * (end - starts[chain]), _LONGEST_BRIDGE)
        bridges[index, 0] = bridges[index, 1] = points[end]
        low, high = np.searchsorted(rows, points[end, 1] - reach), np.searchsorted(rows, points[end, 1] + reach)
        for other in long[low:high]:
            x, y = points[starts[other], 0] - points[end, 0], points[starts[other], 1] - points[end, 1]
            gap, ahead = math.hypot(x, y), True
            for at in (end, starts[other]):
                ahead &= x * tangents[at, 0] + y * tangents[at, 1] > 0.5 * gap * math.hypot(
                    tangents[at, 0], tangents[at, 1]
                )
            if gap < reach and (ahead or other == chain or gap < _GROUPING_CELL):
                reach, bridges[index, 1] = gap, points[starts[other]]
    return bridges


def _group_chains(contours: Contours) -> np.ndarray:
    """Each chain's group, from 1. Chains are of one group if they nearly touch, carry on or lie within one another."""
    x, y = (contours.points // _GROUPING_CELL).T
    cells = np.zeros((y.max(initial=0) + 1, x.max(initial=0) + 1), np.uint8)
    cells[y, x] = 1
    if contours.source == "shadows":
        cv2.polylines(
            cells, list(_bridges(contours.points, contours.tangents, contours.starts) // _GROUPING_CELL), False, 1
        )
    outlines, _ = cv2.findContours(cv2.dilate(cells, np.ones((2, 2))), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    _, labels = cv2.connectedComponents(cv2.drawContours(cells, outlines, -1, 1, cv2.FILLED))
    return np.asarray(labels[y[contours.starts[:-1]], x[contours.starts[:-1]]])


def split_groups(contours: Contours, fewest_points: float) -> list[Contours]:
    """Group the chains that touch or enclose one another. Gives the groups with enough points, most first."""
    group_of, lengths = _group_chains(contours), np.diff(contours.starts)
    sizes, chains = np.bincount(group_of, lengths, 1), np.argsort(group_of, kind="stable")
    points = contours.points.take(np.argsort(group_of[contours.chain_of], kind="stable"), axis=0)
    starts, firsts = (
        np.append(0, lengths[chains].cumsum()),
        np.searchsorted(group_of[chains], np.arange(len(sizes) + 1)),
    )
    groups = []
    for group in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= fewest_points)]:
        own, strengths = (
            starts[firsts[group] : firsts[group + 1] + 1],
            contours.strengths[chains[firsts[group] : firsts[group + 1]]],
        )
        groups.append(replace(contours, points=points[own[0] : own[-1]], starts=own - own[0], strengths=strengths))
    return groups


def split_objects(contours: Contours) -> list[Contours]:
    """Split a scene's contours into one group for each separate object, the largest first. Debris is dropped."""
    groups = split_groups(without_surroundings(contours), _FEWEST_POINTS)[:MAX_OBJECTS]
    objects = [group for group in groups if len(group.points) >= _LEAST_SHARE * len(groups[0].points)]
    return sorted(objects, key=lambda found: -float(np.prod(box_around(found.points)[2:])))
