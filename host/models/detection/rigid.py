"""Finds a rigid part by its own edges: stretches of them propose poses, and a fit of them all decides."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from occam.host.models.detection.matching import cascade, poses
from occam.host.models.detection.matching.edges import Edges
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.fitting import OutlineFitter
from occam.host.models.detection.matching.fragments import Fragments
from occam.host.models.detection.matching.peaks import Peaks
from occam.host.models.detection.matching.plane_matcher import PlaneMatcher
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.search import PoseRange, poses_by_level
from occam.host.models.detection.support import Fits, Judge
from occam.shared.contours.settings import CannySettings

LEAST_SUPPORT = 0.65
"""The share of a part's edges that must be seen, unless its backgrounds ask for more."""

_STRETCHES, _STRETCH_SHARE, _GRID = 16, 1 / 9, 6
# A stretch's vote falls from 1 to 0 between these costs.
_GOOD_COST, _BAD_COST = 90.0, 160.0
_ROUGH_SUPPORT, _WHOLE, _CLEARLY_BETTER = 0.5, 0.9, 0.08


def ensemble_of(points: np.ndarray) -> Ensemble:
    """An equal vote for each stretch of (N, 3) oriented points.

    Each stretch is the farthest from those before it, so the cascade never gives a place up for one that is missing.
    """
    pieces, apart = list[tuple[np.ndarray, np.ndarray]](), np.hypot(*points[:, :2].T)
    for _ in range(_STRETCHES):
        distances = np.hypot(*(points[:, :2] - points[apart.argmax(), :2]).T)
        apart = np.minimum(apart, distances) if pieces else distances
        near = np.argsort(distances, kind="stable")[: max(round(_STRETCH_SHARE * len(points)), cascade.EDGELS)]
        near = near[np.arange(cascade.EDGELS) * len(near) // cascade.EDGELS]
        pieces.append((points[near, :2], points[near, 2] % 360))
    ones, middle, width = np.ones(_STRETCHES), (_GOOD_COST + _BAD_COST) / 2, _BAD_COST - _GOOD_COST
    floors = 0.55 * np.arange(1, _STRETCHES + 1) - 1.4
    return Ensemble(Fragments.join(pieces), 0 * ones, 10 * ones, middle * ones, width * ones, -ones, ones, floors)


@dataclass(frozen=True, eq=False)
class RigidSearcher:
    """Searches for a part with these (N, 3) oriented `points`, within this `outline`; both in the model's pixels.

    It looks the same when turned by `symmetry` degrees. `zoom` brings a part of the trained size to the model's.
    """

    points: np.ndarray
    outline: np.ndarray
    matcher: PlaneMatcher
    canny: CannySettings
    zoom: float
    symmetry: float

    @cached_property
    def ensemble(self) -> Ensemble:
        """What proposes poses."""
        return ensemble_of(self.points)

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.points, self.outline)

    def _fits(self, edges: Edges, level: float, at_origin: np.ndarray) -> Fits:
        peaks = self.matcher.peaks(self.matcher.field(edges), self.ensemble, at_origin, _GRID).best()
        fitter = OutlineFitter(
            self.points, edges if len(peaks) else edges.select(np.arange(0)), sided=self.matcher.sided
        )
        fitted = fitter.fit(peaks.poses, _ROUGH_SUPPORT)
        # There are so many second tries as parts have room, at the best peaks where nothing fits well yet.
        radius, good = self.ensemble.fragments.radius, fitted[fitter.placed(fitted).met.mean(axis=1) > _WHOLE]
        doubtful = peaks.poses[: 4 + int(math.prod(edges.shape) / (2 * radius) ** 2)]
        doubtful = doubtful[np.abs(doubtful[:, None, :2] - good[:, :2]).max(axis=2).min(axis=1, initial=np.inf) > _GRID]
        fitted = np.vstack([fitted, fitter.restarted(doubtful)])
        # Neighbouring peaks end at one pose.
        steps = (1.5, 1.5, 0.04, 2 if self.symmetry else math.inf, 1)
        fitted = fitted[np.unique(np.rint(fitted / steps), axis=0, return_index=True)[1]]
        return self._judge.fits(fitter, fitted, level)

    def is_outdone(self, pyramid: EdgePyramid, pose: np.ndarray, within: PoseRange) -> bool:
        """Whether the edges at a pose fit clearly better at one that was not asked for, such as turned over."""
        level = self.matcher.level(1 / pose[poses.SCALE])
        edges, there = pyramid.fine_edges(level, self.canny), poses.zoomed(pose, level)
        reach = math.ceil(1.8 * self.ensemble.fragments.radius * there[poses.SCALE])
        corner = (there[:2] - reach).astype(np.float32)
        near = edges.select(np.flatnonzero(np.abs(edges.points - there[:2]).max(axis=1) < reach))
        near, there[:2] = replace(near, shape=(2 * reach,) * 2, points=near.points - corner), there[:2] - corner
        own = self._judge.fits(OutlineFitter(self.points, near, sided=self.matcher.sided), there[None], 1)
        (turns,) = poses_by_level(PoseRange(angles=(0, self.symmetry), mirror=True), self.matcher, 1).values()
        rivals = self._fits(near, 1, turns * (1, 1, there[poses.SCALE], 1, 1))
        (support,) = self._judge.supports(own)
        is_unasked = ~within.admits(rivals.poses * (1, 1, 0, 1, 1) + (0, 0, within.scales[0], 0, 0), self.symmetry)
        rivals = rivals.select(is_unasked & (self._judge.supports(rivals) > support + _CLEARLY_BETTER))
        left = dict(self._judge.explained(Fits.join([own, rivals]), near.shape, LEAST_SUPPORT)).get(0, 0)
        return bool(len(rivals.poses) and left < 0.75 * support)

    def objects(self, pyramid: EdgePyramid, within: PoseRange, least: float) -> Peaks:
        """Fitted poses with their supports, best first. A part is there if its support is at `least` this."""
        by_level = poses_by_level(within.on_ladder(), self.matcher, self.zoom).items()
        fits = Fits.join([self._fits(pyramid.fine_edges(level, self.canny), level, own) for level, own in by_level])
        fits = fits.select(within.admits(fits.poses * (1, 1, self.zoom, 1, 1), self.symmetry))
        found = {
            index: support
            for index, support in self._judge.explained(fits, pyramid.sample.shape, least)
            if not (least <= support < _WHOLE and self.is_outdone(pyramid, fits.poses[index], within))
        }
        return Peaks(fits.poses[list(found)], np.array(list(found.values()))).best()
