"""A face: an object's solid outline in one way of resting, and how to find its pose."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, NamedTuple

import cv2
import msgspec
import numpy as np
from msgspec import Meta

from occam.host.job.gauging import pose as posing
from occam.host.job.gauging.pose import TOP, WEIGHT

SLACK, HOLE = 6, 7
"""Columns of a face's points, after those of an outline."""

_NEARLY_AS_LIKELY, _MOST_TRIALS, _CERTAIN = 0.75, 4, 0.97
_UNFAMILIAR = 0.2
_FARTHEST = 50_000


class Face(msgspec.Struct, frozen=True, dict=True):
    """One way that an object rests, in a gauge's units and about its centroid.

    `points` are (N, 8) float32: an outline, whose weight is the share of samples that show the point; how far good
    samples stray there; and the number of the hole that it bounds, or 0. `sometimes` is an outline of contours that
    come and go. It looks the same when turned by `symmetry` degrees, which is 0 if it is round. `way` numbers the ways
    of resting; a face that is `turned_over` is the mirror image of the one with its number. It was seen in so many
    `samples`, and its length lies at `axis` degrees. Good samples that were held out strayed by `leeway` more.
    """

    points: np.ndarray
    sometimes: np.ndarray
    samples: int = 1
    symmetry: Annotated[float, Meta(ge=0, le=360)] = 360.0
    way: int = 0
    turned_over: bool = False
    axis: float = 0.0
    leeway: Annotated[float, Meta(ge=0)] = 0.0

    def __post_init__(self) -> None:
        for rows in (self.points, self.sometimes):
            if (
                rows.dtype != np.float32
                or rows.shape[1:] != (8,)
                or len(rows) >= 1 << 14
                or not (np.abs(rows) < _FARTHEST).all()
            ):
                raise ValueError("a face's arrays do not agree")
        if not len(self.points) or not ((self.points[:, HOLE] >= 0) & (self.points[:, HOLE] < len(self.points))).all():
            raise ValueError("a face has no outline")

    @cached_property
    def reach(self) -> float:
        """How far its points are from its origin, at most."""
        return float(np.hypot(*self.points[:, :2].T).max())

    @cached_property
    def level(self) -> float:
        """Its edges' mean height."""
        return float(np.average(self.points[:, TOP], weights=self.points[:, WEIGHT] + 1e-6))

    @cached_property
    def top(self) -> float:
        """The height of its highest edges."""
        return float(np.quantile(self.points[:, TOP], 0.85))

    def mirrored(self) -> "Face":
        """The face turned over, about its y axis."""
        flip = np.array([-1, 1, -1, 1, 1, 1, 1, 1], np.float32)
        changes = {"turned_over": not self.turned_over, "axis": -self.axis}
        return msgspec.structs.replace(self, points=self.points * flip, sometimes=self.sometimes * flip, **changes)

    @cached_property
    def every_point(self) -> np.ndarray:
        """`points` and then `sometimes`."""
        return np.vstack([self.points, self.sometimes])

    @cached_property
    def diameters(self) -> list[float]:
        """For each hole, twice its rim's mean distance from its middle."""
        rims = (self.points[self.points[:, HOLE] == hole + 1, :2] for hole in range(int(self.points[:, HOLE].max())))
        return [
            2 * float(np.hypot(*(rim - cv2.minEnclosingCircle(rim)[0]).T).mean()) if len(rim) else 0 for rim in rims
        ]

    @cached_property
    def relief(self) -> float:
        """How much its edges differ in height."""
        return float(np.ptp(np.quantile(self.points[:, TOP], [0.1, 0.9])))


class Placement(NamedTuple):
    """A face at a pose, and the share of it that lies on edges."""

    support: float
    face: Face
    pose: np.ndarray


def place(faces: Sequence[Face], edges: np.ndarray, centre: tuple[float, float], lens: np.ndarray) -> Placement:
    """The face and flat pose that best fit (5, N) edges, for an object whose centroid is seen at `centre`."""
    grid, trials = posing.edge_grid(edges, *centre, 1.2 * max(face.reach for face in faces)), []
    for face in faces:
        zoom = lens[2] / (lens[2] - face.level)
        turns = posing.likely_turns(face.points, zoom, math.radians(face.symmetry), grid).tolist()
        trials += [(score, turn, zoom, face) for score, turn in turns]
    trials.sort(key=lambda trial: -trial[0])
    placements = []
    for score, turn, zoom, face in trials[:_MOST_TRIALS]:
        if score >= _NEARLY_AS_LIKELY * trials[0][0]:
            pose = posing.flat_pose(
                lens[0] + (centre[0] - lens[0]) / zoom, lens[1] + (centre[1] - lens[1]) / zoom, turn
            )
            placements.append(Placement(posing.fit(face.points, pose, lens, edges, False, 0), face, pose))
            if placements[-1].support > _CERTAIN:
                break
    if len({each.face.way for each in placements}) == 1:
        return max(placements, key=lambda each: each.support)

    def merit(each: Placement) -> float:
        # A tall face's sides cover so much that it is supported anywhere. One that few showed is hardly inspected.
        strays = posing.departures(posing.as_seen(each.face.points, each.pose, lens), edges)[1]
        return each.support + float(np.mean(strays < 3)) - _UNFAMILIAR / each.face.samples

    return max(placements, key=merit)
