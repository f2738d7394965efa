"""Views: the taught appearances of objects, and the arrays in which they are searched for."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import cv2
import msgspec
import numpy as np
from msgspec import Meta

from occam.host.job.curves import Curves, curves_of
from occam.host.models.detection.matching.icp import Outlines
from occam.shared.contours.chains import Contours
from occam.shared.contours.masks import in_one_piece

MASK_CELL = 2
"""A mask has a pixel for so many of the job's units."""

MASK_WIDTH, MASK_HEIGHT, MASK_START = 2, 3, 4
"""The columns of `PackedViews.frames` after the corner's x and y."""
SCENE_MARGIN = 16
_MARGIN, _RIM_POINTS = 3, 96
_INNER_WEIGHT = 0.4
_FARTHEST = 20_000


class View(msgspec.Struct, frozen=True):
    """One object as it lay, in the job's units and about its centroid.

    `points` are oriented, `chain` says which follow one another, and `weights` how much each counts. `mask` is the
    depth within the object, in its own pixels, of which the first has its corner at `corner`. The object lay at
    `angle` degrees, and looks the same when turned by `symmetry`, which is 0 for a round one.
    """

    points: np.ndarray
    chain: np.ndarray
    weights: np.ndarray
    mask: np.ndarray
    corner: tuple[float, float]
    angle: float = 0.0
    symmetry: Annotated[float, Meta(ge=0, le=360)] = 360.0

    def __post_init__(self) -> None:
        kinds = self.points.dtype, self.chain.dtype, self.weights.dtype, self.mask.dtype
        if not (
            kinds == tuple(map(np.dtype, ("f4", "i4", "f4", "u1")))
            and (self.chain.ndim, self.mask.ndim) == (1, 2)
            and self.points.shape == (len(self.chain), 4)
            and self.weights.shape == self.chain.shape
            and len(self.chain) > 2
            and ((self.weights > 0) & (self.weights <= 1)).all()
            and self.mask.any()
            and (np.abs([*self.corner, self.angle, np.abs(self.points).max()]) < _FARTHEST).all()
        ):
            raise ValueError("a view's arrays do not agree")

    @classmethod
    def of(cls, contours: Contours, unit: float) -> "View | None":
        """From the contours of one object; None if they enclose nothing."""
        curves, zoom = curves_of(contours, unit), 1 / (unit * MASK_CELL)
        inside = np.pad(in_one_piece(contours, zoom), _MARGIN)
        if not (inside.any() and len(curves.chain)):
            return None
        corner = contours.points.min(axis=0) / unit - (_MARGIN + 0.5) * MASK_CELL
        centroid = corner + (np.argwhere(inside).mean(axis=0)[::-1] + 0.5) * MASK_CELL
        depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L1, 3, dstType=cv2.CV_8U)
        points = (curves.points - np.append(centroid, (0, 0))).astype(np.float32)
        # Contours within the silhouette come and go with the viewpoint.
        beyond = (curves.points[:, :2] - 4 * curves.points[:, 2:] - corner) / MASK_CELL
        x, y = np.clip(beyond, 0, np.array(depth.shape[::-1]) - 1).astype(int).T
        weights = np.where(depth[y, x] > 1, _INNER_WEIGHT, 1).astype(np.float32)
        return cls(points, curves.chain.copy(), weights, depth, tuple((corner - centroid).tolist()))

    def mirrored(self) -> "View":
        """The view turned over, about its y axis."""
        points = self.points[::-1] * np.array([-1, 1, -1, 1], np.float32)
        corner = -self.corner[0] - MASK_CELL * self.mask.shape[1], self.corner[1]
        return View(points, self.chain[::-1].copy(), self.weights[::-1].copy(), self.mask[:, ::-1].copy(), corner)

    def as_scene(self) -> Curves:
        """The view in a picture that just holds it, with its origin at `SCENE_MARGIN - corner`."""
        moved = self.points + np.array([*np.subtract(SCENE_MARGIN, self.corner), 0, 0], np.float32)
        width, height = (moved[:, :2].max(axis=0) + SCENE_MARGIN).tolist()
        return Curves(np.maximum(moved, (0, 0, -1, -1), dtype=np.float32), self.chain, self.chain, (width, height))

    def bends(self) -> np.ndarray:
        """How sharply the contour turns about each point, as (N,) float32 from 0 to 1."""
        cosines = (np.roll(self.points[:, 2:], 3, axis=0) * np.roll(self.points[:, 2:], -3, axis=0)).sum(axis=1)
        bends = np.clip((np.arccos(np.clip(cosines, -1, 1)) - 0.15) / 0.8, 0, 1)
        return np.where(np.roll(self.chain, 3) == np.roll(self.chain, -3), bends, 0.3).astype(np.float32)

    def closure(self) -> float:
        """The share of the silhouette's edge that has a contour."""
        offsets = self.rim()[:, None, :2] - self.points[:, :2]
        return float(np.mean((offsets**2).sum(axis=2).min(axis=1) < 3.5**2))

    def rim(self) -> np.ndarray:
        """The silhouette's outer edge as evenly spaced oriented points, in order."""
        solid = cv2.morphologyEx((self.mask > 0).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        fine = cv2.resize(solid * np.uint8(255), None, None, 2 * MASK_CELL, 2 * MASK_CELL) > 127
        rings = cv2.findContours(fine.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        ring = (max(rings, key=len)[:, 0] + 0.5) / 2 + self.corner
        some = np.linspace(0, len(ring), _RIM_POINTS, endpoint=False).astype(int)
        run = (np.roll(ring, -5, axis=0) - np.roll(ring, 5, axis=0))[some]
        normals = run[:, ::-1] * (1, -1) / np.maximum(np.hypot(*run.T), 1e-6)[:, None]
        return np.hstack([ring[some], normals]).astype(np.float32)


class Appearance(msgspec.Struct, frozen=True):
    """The views of one class. Their contours may be `tolerance` off, and as a rule the share `usual` of them is met."""

    views: list[View]
    tolerance: Annotated[float, Meta(ge=1, le=4)] = 1.0
    usual: Annotated[float, Meta(ge=0, le=1)] = 0.9


class PackedViews(NamedTuple):
    """The views of many classes in flat arrays. `chain`, `weights` and `bends` go with the outlines' points.

    The rest go with the views. `frames` has each mask's corner x and y, width, height, and where it begins in `masks`.
    A view lies within its reach of its origin, and its turn is its angle in radians.
    """

    outlines: Outlines
    chain: np.ndarray
    weights: np.ndarray
    bends: np.ndarray
    masks: np.ndarray
    frames: np.ndarray
    reaches: np.ndarray
    tolerances: np.ndarray
    usual: np.ndarray
    classes: np.ndarray
    turns: np.ndarray


def pack_views(classes: Sequence[Appearance]) -> PackedViews:
    """Put the views of all classes into flat arrays, for the kernels."""
    views, counts = [view for each in classes for view in each.views], [len(each.views) for each in classes]
    begins = np.cumsum([0, *(view.mask.size for view in views)])
    return PackedViews(
        Outlines.of([view.points for view in views]),
        np.concatenate([view.chain for view in views]),
        np.concatenate([view.weights for view in views]),
        np.concatenate([view.bends() for view in views]),
        np.concatenate([view.mask.ravel() for view in views]),
        np.array(
            [(*view.corner, *view.mask.shape[::-1], begin) for view, begin in zip(views, begins, strict=False)], float
        ),
        np.array([np.hypot(*view.points[:, :2].T).max() for view in views], float),
        np.repeat([float(each.tolerance) for each in classes], counts),
        np.repeat([float(each.usual) for each in classes], counts),
        np.repeat(np.arange(len(classes)), counts),
        np.radians([view.angle for view in views]),
    )
