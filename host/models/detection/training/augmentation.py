"""Data augmentation: objects among clutter or partly hidden, and synthetic backgrounds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import override

import cv2
import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.edges import Edges, rim_of
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.training.dictionary import ObjectEdges
from occam.shared.contours.settings import CannySettings


def _thing(size: float, random: np.random.Generator) -> np.ndarray:
    """The bool mask of a few ovals and bars that overlap, in a square of twice `size`."""
    canvas = np.zeros((round(2 * size),) * 2, np.uint8)
    for _ in range(random.integers(1, 5)):
        centre, sides = size * random.uniform(0.75, 1.25, 2), size * random.uniform(0.08, 1, 2)
        part = centre.tolist(), sides.tolist(), random.uniform(0, 180) * random.integers(2)
        if random.random() < 0.5:
            cv2.ellipse(canvas, part, 1, cv2.FILLED)
        else:
            cv2.fillConvexPoly(canvas, cv2.boxPoints(part).astype(np.int32), 1)
    return canvas > 0


def covered(edges: Edges, centre: np.ndarray, size: float, random: np.random.Generator) -> Edges:
    """Occlude edges with a random shape of about `size` px, and add that shape's outline."""
    thing = _thing(size, random)
    there = poses.pose(*(centre - len(thing) / 2).tolist())
    hidden = edges.placed(poses.inverse(there)).within(thing)
    return edges.select(~hidden).joined(rim_of(thing).placed(there))


def on_shape(edges: Edges, pose: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Whether each point is on an object at `pose`, whose bool `shape` has its centroid in the middle."""
    middle = (len(shape) - 1) / 2
    return edges.placed(poses.inverse(pose)).placed(poses.pose(middle, middle)).within(shape)


def synthetic_clutter(drawings: Sequence[ObjectEdges], size: float, random: np.random.Generator) -> Edges:
    """A background of random shapes among misplaced pieces of the object, which is `size` px across."""
    side = round(2.5 * size)
    scene = replace(drawings[0].edges.select(np.arange(0)), shape=(side, side))
    for _ in range(8):
        whole = drawings[int(random.integers(len(drawings)))].edges
        if len(whole.points):
            middle = whole.points[random.integers(len(whole.points))]
            piece = whole.select(np.abs(whole.points - middle).max(axis=1) < size * random.uniform(0.1, 0.25))
            angle = random.uniform(0, 360) * random.integers(2)
            x, y = random.uniform(0, side, 2)
            scene = scene.joined(piece.placed(poses.pose(x, y, 1, angle, random.random() < 0.5)))
        scene = covered(scene, random.uniform(0, side, 2), size * random.uniform(0.4, 1.3), random)
    return scene


def reflection(drawing: ObjectEdges, size: float, random: np.random.Generator) -> Edges:
    """The object's mirror image, at some turn."""
    side = round(2 * size)
    return replace(drawing.edges.placed(poses.pose(size, size, 1, random.uniform(0, 360), True)), shape=(side, side))


class SyntheticBackground(EdgePyramid):
    """A background that exists only as edges. `zoom` is the one that they are at."""

    def __init__(self, edges: Edges, zoom: float) -> None:
        super().__init__(np.empty(0))
        self._own, self._zoom = edges, zoom

    @override
    def edges(self, zoom: float, canny: CannySettings) -> Edges:
        """Its edges, scaled to `zoom`."""
        side = round(self._own.shape[0] * zoom / self._zoom)
        return replace(self._own.placed(poses.pose(scale=zoom / self._zoom)), shape=(side, side))
