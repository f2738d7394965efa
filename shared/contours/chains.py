"""Contours as ordered chains of points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, override

import cv2
import numpy as np

from occam.shared.compute.jit import kernel
from occam.shared.image import GREEN, distance_to, hues, in_colour, inline_png, scaled_shape

type EdgeSource = Literal["shadows", "drawing", "canny"]
_TANGENT_REACH = 3


def unit_vectors(degrees: np.ndarray) -> np.ndarray:
    """Turn (...) degrees, anticlockwise as seen in the picture, into (..., 2) unit vectors (x, y) with y down."""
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


@dataclass(frozen=True, eq=False, repr=False)
class Contours:
    """A picture's contours, as ordered chains of neighbouring pixels.

    Chains found from shadows have the near surface on their left, so an outline runs anticlockwise.

    Attributes
    ----------
    shape : (height, width)
    points : (N, 2) int32
        Pixels, as x and y. Chain `i` is `points[starts[i]:starts[i + 1]]`.
    starts : (chains + 1,) int64
    strengths : (chains,) uint8
        Each chain's mean confidence.
    source : "shadows", "drawing" or "canny"
    quality : dict
        What was wrong with the capture: advice by flag.
    """

    shape: tuple[int, int]
    points: np.ndarray
    starts: np.ndarray
    strengths: np.ndarray
    source: EdgeSource
    quality: dict[str, str] = field(default_factory=dict)

    @cached_property
    def chain_of(self) -> np.ndarray:
        """The index of each point's chain, as (N,) int."""
        return np.repeat(np.arange(len(self.strengths)), np.diff(self.starts))

    @cached_property
    def mask(self) -> np.ndarray:
        """The contours as an (H, W) bool map."""
        return self.paint(np.ones(len(self.points), bool))

    @cached_property
    def distance(self) -> np.ndarray:
        """The distance transform: (H, W) float32 pixels to the nearest contour."""
        return distance_to(self.mask)

    @cached_property
    def tangents(self) -> np.ndarray:
        """At each point, the step (x, y) from 3 points behind it to 3 ahead, as (N, 2) int32."""
        return _tangents(self.points, self.starts)

    @cached_property
    def direction(self) -> np.ndarray:
        """The direction in which the chain runs at each point, as (N,) degrees."""
        degrees: np.ndarray = np.degrees(np.arctan2(-self.tangents[:, 1], self.tangents[:, 0])) % 360
        return degrees

    @property
    def near_side(self) -> np.ndarray:
        """The direction from each point to the nearer surface, as (N,) degrees; NaN unless found from shadows."""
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
        """These chains together with those of other contours in the same picture."""
        parts = [self, *others]
        starts = np.append(0, np.concatenate([np.diff(each.starts) for each in parts]).cumsum())
        points, strengths = (
            np.vstack([each.points for each in parts]),
            np.concatenate([each.strengths for each in parts]),
        )
        return replace(self, points=points, starts=starts, strengths=strengths)

    def paint(self, values: np.ndarray) -> np.ndarray:
        """Draw (N,) values, one for each point, into an (H, W) picture that is otherwise zero."""
        picture = np.zeros(self.shape, values.dtype)
        picture[self.points[:, 1], self.points[:, 0]] = values
        return picture

    def sum_by_chain(self, values: np.ndarray) -> np.ndarray:
        """Add up (N,) values, one for each point, into one sum for each chain."""
        return np.bincount(self.chain_of, values, len(self.strengths))

    def select(self, chains: np.ndarray) -> "Contours":
        """Keep the chains for which a (chains,) bool array is true."""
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
        """Keep the points for which an (N,) bool array is true.

        A chain is split where it loses points, and where the (N,) `kinds` change.
        """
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

    def overlay(self, picture: np.ndarray, side: int = 960) -> np.ndarray:
        """The contours over a dimmed grey picture of any size, as BGR uint8 at the contours' own size.

        They are coloured by the direction of their near side where that is known, and are wide enough to be seen once
        the picture is reduced to `side` px.
        """
        lines, width = np.zeros((*self.shape, 3), np.uint8), math.ceil(max(self.shape) / side)
        lines[self.points[:, 1], self.points[:, 0]] = hues(self.near_side) if self.source == "shadows" else GREEN
        lines = np.asarray(cv2.dilate(lines, np.ones((width, width), np.uint8)))
        dimmed = in_colour(cv2.convertScaleAbs(cv2.resize(picture, self.shape[::-1]), alpha=0.7))
        return np.where(lines.any(axis=2, keepdims=True), lines, dimmed)

    @override
    def __repr__(self) -> str:
        (height, width), flags = self.shape, "".join(f", {flag}" for flag in self.quality)
        counts = f"{len(self.points)} points in {len(self.strengths)} chains"
        return f"<Contours {width}x{height}, {counts}, from {self.source}{flags}>"

    def _repr_png_(self) -> bytes:
        return inline_png(self.overlay(np.zeros(self.shape, np.uint8)))

    def resized(self, factor: float) -> "Contours":
        """The contours in a picture that is scaled by `factor`."""
        shape, parts = scaled_shape(self.shape, factor), math.ceil(factor)
        steps = np.diff(self.points, axis=0, append=self.points[-1:])
        steps[self.starts[1:] - 1] = 0
        dense = (self.points[:, None] + steps[:, None] * (np.arange(parts) / parts)[:, None]).reshape(-1, 2)
        points = np.minimum((dense + 0.5) * factor, np.subtract(shape[::-1], 1)).astype(np.int32)
        new = np.diff(points, axis=0, prepend=-1).any(axis=1)
        new[self.starts[:-1] * parts] = True
        return replace(self, shape=shape, points=points[new], starts=np.append(0, new.cumsum())[self.starts * parts])
