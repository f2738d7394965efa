"""Objects from contours: which chains belong together."""

import cv2
import numpy as np

from occam.shared.box import Box
from occam.shared.contours.chains import Contours

MAX_OBJECTS = 64
_GROUPING_CELL = 4
# Beside the longest outline, one shorter than this share is debris.
_LEAST_SHARE, _FEWEST_POINTS = 0.15, 24


def box_around(points: np.ndarray) -> Box:
    x, y, width, height = cv2.boundingRect(points.astype(np.int32))
    return float(x), float(y), float(width), float(height)


def _without_scenery(contours: Contours) -> Contours:
    """A long, straight contour that runs out of the picture is the edge of a table or a belt."""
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


def split_objects(contours: Contours) -> list[Contours]:
    """Groups of chains that nearly touch or that lie within one another, the largest first."""
    contours = _without_scenery(contours)
    if not len(contours.points):
        return []
    x, y = (contours.points // _GROUPING_CELL).T
    cells = np.zeros((y.max() + 1, x.max() + 1), np.uint8)
    cells[y, x] = 1
    outlines, _ = cv2.findContours(cv2.dilate(cells, np.ones((2, 2))), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    _, labels = cv2.connectedComponents(cv2.drawContours(cells, outlines, -1, 1, cv2.FILLED))
    group_of = labels[y, x]
    sizes = np.bincount(group_of)
    least = max(_LEAST_SHARE * sizes.max(), _FEWEST_POINTS)
    groups = [group for group in np.argsort(-sizes, kind="stable") if sizes[group] >= least]
    objects = [contours.select(group_of[contours.starts[:-1]] == group) for group in groups[:MAX_OBJECTS]]
    return sorted(objects, key=lambda found: -float(np.prod(box_around(found.points)[2:])))
