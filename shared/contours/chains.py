"""Contours as ordered chains of points."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from occam.shared.compute.jit import kernel
from occam.shared.contours.distance import distance_transform

type EdgeSource = Literal["shadows", "drawing", "canny"]
_TANGENT_REACH = 3


def unit_vectors(degrees: np.ndarray) -> np.ndarray:
    """Angles, anticlockwise as seen in the picture, as steps (x, y) with y down."""
    radians = np.radians(degrees)
    return np.stack([np.cos(radians), -np.sin(radians)], axis=-1)


@kernel
def _tangents(points: np.ndarray, starts: np.ndarray) -> np.ndarray:
    tangents = np.empty_like(points)
    for chain in range(len(starts) - 1):
        for at in range(starts[chain], starts[chain + 1]):
            ahead, behind = min(at + _TANGENT_REACH, starts[chain + 1] - 1), max(at - _TANGENT_REACH, starts[chain])
            for axis in range(2):
                tangents[at, axis] = points[ahead, axis] - points[behind, axis]
    return tangents


@kernel
def _reversed(points: np.ndarray, starts: np.ndarray, chains: np.ndarray) -> np.ndarray:
    turned = points.copy()
    for chain in np.flatnonzero(chains):
        for at in range(starts[chain], starts[chain + 1]):
            for axis in range(2):
                turned[at, axis] = points[starts[chain] + starts[chain + 1] - 1 - at, axis]
    return turned


@dataclass(frozen=True, eq=False)
class Contours:
    """Chain `i` is `points[starts[i]:starts[i + 1]]`: pixels (x, y), each a neighbour of the one before.

    Chains found from shadows have the near surface on their left, so an outline runs anticlockwise. `quality` is
    advice on what was wrong with the capture, by flag.
    """

    shape: tuple[int, int]
    points: np.ndarray
    starts: np.ndarray
    strengths: np.ndarray
    source: EdgeSource
    quality: dict[str, str] = field(default_factory=dict)

    @cached_property
    def chain_of(self) -> np.ndarray:
        """Each point's chain."""
        return np.repeat(np.arange(len(self.strengths)), np.diff(self.starts))

    @cached_property
    def mask(self) -> np.ndarray:
        """Height x width, true on the contours."""
        return self.paint(np.ones(len(self.points), bool))

    @cached_property
    def distance(self) -> np.ndarray:
        """The distance map: height x width, pixels to the nearest contour."""
        return distance_transform(self.mask)[0]

    @cached_property
    def tangents(self) -> np.ndarray:
        """At each point, the step (x, y) from a few points behind it to a few ahead."""
        return _tangents(self.points, self.starts)

    @cached_property
    def direction(self) -> np.ndarray:
        """The way that the chain runs at each point, in degrees."""
        degrees: np.ndarray = np.degrees(np.arctan2(-self.tangents[:, 1], self.tangents[:, 0])) % 360
        return degrees

    @property
    def near_side(self) -> np.ndarray:
        """The way to the nearer surface from each point, in degrees; NaN unless the contours came from shadows."""
        return np.asarray((self.direction + (90 if self.source == "shadows" else np.nan)) % 360)

    @property
    def strength(self) -> np.ndarray:
        """The strength of each point's chain, from 0 to 255."""
        strength: np.ndarray = self.strengths[self.chain_of]
        return strength

    @property
    def gap(self) -> np.ndarray:
        """The sum of the steps (x, y) from each chain's start to its end, which is about nothing for whole outlines."""
        return np.asarray((self.points[self.starts[1:] - 1] - self.points[self.starts[:-1]]).sum(axis=0))

    def joined(self, others: Sequence["Contours"]) -> "Contours":
        """With the chains of others in the same picture."""
        parts = [self, *others]
        starts = np.append(0, np.concatenate([np.diff(each.starts) for each in parts]).cumsum())
        points, strengths = (
            np.vstack([each.points for each in parts]),
            np.concatenate([each.strengths for each in parts]),
        )
        return replace(self, points=points, starts=starts, strengths=strengths)

    def paint(self, values: np.ndarray) -> np.ndarray:
        """A picture with each point's value at its place, and zero elsewhere."""
        picture = np.zeros(self.shape, values.dtype)
        picture[self.points[:, 1], self.points[:, 0]] = values
        return picture

    def sum_by_chain(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.chain_of, values, len(self.strengths))

    def select(self, chains: np.ndarray) -> "Contours":
        """The chains for which `chains` is true."""
        if chains.all():
            return self
        starts = np.concatenate([[0], np.cumsum(np.diff(self.starts)[chains])])
        return replace(
            self,
            points=self.points.compress(chains[self.chain_of], axis=0),
            starts=starts,
            strengths=self.strengths[chains],
        )

    def cut_to(self, points: np.ndarray, kinds: np.ndarray | None = None) -> "Contours":
        """The points for which `points` is true. A chain is split where it loses some, and where `kinds` changes."""
        kept = np.flatnonzero(points)
        breaks = np.diff(kept + self.chain_of[kept], prepend=-2) > 1
        if kinds is not None:
            breaks[1:] |= kinds[kept[1:]] != kinds[kept[:-1]]
        firsts = np.flatnonzero(breaks)
        strengths = self.strengths[self.chain_of[kept[firsts]]]
        return replace(
            self, points=self.points.take(kept, axis=0), starts=np.append(firsts, len(kept)), strengths=strengths
        )

    def reverse(self, chains: np.ndarray) -> "Contours":
        """The same contours, with the chains for which `chains` is true running the other way."""
        return replace(self, points=_reversed(self.points, self.starts, chains))
