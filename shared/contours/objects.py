"""Objects from contours: which chains belong together, and which pixels they enclose."""

import cv2
import numpy as np

from occam.shared.contours.chains import Contours, unit_vectors
from occam.shared.distance import distance_transform

Box = tuple[float, float, float, float]
"""x, y, width, height."""

MAX_OBJECTS = 64
_GROUPING_CELL = 4
# Beside the longest outline, one shorter than this share is debris.
_LEAST_SHARE = 0.15
_GAP_RADII = (2, 4, 8, 16)
_TOLERATED_LEAK = 0.2


def box_around(points: np.ndarray) -> Box:
    x, y, width, height = cv2.boundingRect(points.astype(np.int32))
    return float(x), float(y), float(width), float(height)


def split_objects(contours: Contours) -> list[Contours]:
    """Groups of chains that nearly touch or that lie within one another, the largest first."""
    if not len(contours.points):
        return []
    x, y = (contours.points // _GROUPING_CELL).T
    cells = np.zeros((y.max() + 1, x.max() + 1), np.uint8)
    cells[y, x] = 1
    outlines, _ = cv2.findContours(cv2.dilate(cells, np.ones((2, 2))), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    _, labels = cv2.connectedComponents(cv2.drawContours(cells, outlines, -1, 1, cv2.FILLED))
    group_of = labels[y, x]
    sizes = np.bincount(group_of)
    groups = [group for group in np.argsort(-sizes, kind="stable") if sizes[group] >= _LEAST_SHARE * sizes.max()]
    objects = [contours.select(group_of[contours.starts[:-1]] == group) for group in groups[:MAX_OBJECTS]]
    return sorted(objects, key=lambda found: -float(np.prod(box_around(found.points)[2:])))


def _ground(contours: Contours, radius: int) -> tuple[np.ndarray, float]:
    """What lies behind the objects, with gaps of twice `radius` sealed; and the share of near sides that face it."""
    count, regions = cv2.connectedComponents((contours.distance > radius).view(np.uint8), connectivity=4)
    if contours.source != "shadows":
        is_ground = np.isin(np.arange(count), np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]]))
        is_ground[0] = False
        return is_ground.take(np.asarray(regions)), float(is_ground[1:].all())
    votes = []
    for side in (1, -1):
        beside = np.rint(contours.points + side * (radius + 1.5) * unit_vectors(contours.near_side)).astype(int)
        x, y = np.clip(beside, 0, np.array(contours.shape[::-1]) - 1).T
        votes.append(np.bincount(regions[y, x], minlength=count))
    near, far = votes
    # With a gap, object and ground are one region with about as many votes each way.
    is_ground = 2 * far > near
    is_ground[0] = False
    return is_ground.take(np.asarray(regions)), float(near[is_ground].sum() / max(near[1:].sum(), 1))


def object_mask(contours: Contours) -> np.ndarray:
    """The pixels that one object's contours enclose, as bool. Small gaps in the outline are bridged."""
    for radius in _GAP_RADII:
        ground, leak = _ground(contours, radius)
        if leak <= _TOLERATED_LEAK:
            break
    else:
        return np.zeros(contours.shape, bool)
    if contours.source != "shadows":
        return distance_transform(ground)[0] > radius
    # Sealing took a band along every contour. The ground gets back the far half, where that joins it.
    nearest = distance_transform(contours.mask)[1]
    rows, columns = np.indices(contours.shape)
    to_x, to_y = (contours.paint(part).ravel()[nearest] for part in unit_vectors(contours.near_side).T)
    behind = (columns - nearest % contours.shape[1]) * to_x + (rows - nearest // contours.shape[1]) * to_y < 0
    _, regions = cv2.connectedComponents((ground | (behind & (contours.distance <= radius))).view(np.uint8), None, 4)
    return ~np.isin(regions, np.unique(regions[ground]))
