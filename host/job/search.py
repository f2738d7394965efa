"""Finds views in a scene, in rounds: propose poses on what is still unexplained, fit them, and explain it anew."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occam.host.job.curves import Curves
from occam.host.job.explanation import NEAR, Explanation, Fits, explain
from occam.host.job.scorer import SCORER
from occam.host.job.views import Appearance, pack_views
from occam.host.job.voting import build_index, chord_normals, propose
from occam.host.models.detection.matching import icp
from occam.shared.compute.jit import fastmath_kernel

_WARP_PRIOR = icp.WarpPrior(scale=0.04, shear=0.03, perspective=0.015)
_GLANCE, _SETTLE = np.array([5.0, 3.0]), np.array([3.0, 2.5, 2.0, 1.5])
# In each round, the points of a chain for each seed, or 0 to try other views; and the views that a seed proposes.
_ROUNDS, _PROPOSALS = (96, 24, 0), 4
_LEAST_GLANCE, _LEAST_SUPPORT = 0.33, 0.3
_NEARLY, _GOOD_ENOUGH, _SHORTEST_RUN = 0.88, 0.85, 6
_WIDE_GLANCE = np.array([12.0, 7.0, 4.0])


class SearchResult(NamedTuple):
    """A scene's edge map, the fits that were tried on it, and which of them explain it."""

    edges: icp.EdgeMap
    fits: Fits
    explanation: Explanation


@fastmath_kernel
def _seeds(curves: Curves, free: np.ndarray, used: np.ndarray, spacing: int) -> np.ndarray:
    """Points along each free run of a chain, about `spacing` apart, away from corners and from those `used` before."""
    points, chain, seeds, count, begin = curves.points, curves.chain, np.empty(len(free), np.int64), 0, 0
    for end in range(1, len(free) + 1):
        if end < len(free) and chain[end] == chain[begin] and free[end] == free[begin]:
            continue
        length = end - begin
        pieces = (length + spacing // 2 + _SHORTEST_RUN) // spacing if free[begin] and length >= _SHORTEST_RUN else 0
        for piece in range(pieces):
            middle, best = begin + length * (2 * piece + 1) // (2 * pieces), -1.0
            for at in range(max(middle - 4, begin + 2), min(middle + 5, end - 2)):
                straight = points[at - 2, 2] * points[at + 2, 2] + points[at - 2, 3] * points[at + 2, 3]
                if straight > best and not used[at]:
                    best, seeds[count] = straight, at
            if best > -1:
                used[seeds[count] - 2 : seeds[count] + 3] = True
                count += 1
        begin = end
    return seeds[:count]


@fastmath_kernel
def _distinct(views: np.ndarray, poses: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Whether each pose of a view is new. `tried` is a hash table of those that came before."""
    new = np.empty(len(views), np.bool_)
    for at in range(len(views)):
        turn = int(np.floor(poses[at, icp.TURN] * 48 / (2 * np.pi))) % 48
        slot = (((views[at] * 48 + turn) * 7919 + int(poses[at, 0] / 8)) * 104729 + int(poses[at, 1] / 8) * 31) % len(
            tried
        )
        new[at], tried[slot] = not tried[slot], True
    return new


@fastmath_kernel
def _best_of_each(groups: np.ndarray, supports: np.ndarray, most: int) -> np.ndarray:
    """The indices of the `most` with the best supports in each group, the best first."""
    order, counts = np.argsort(-supports), np.zeros(groups.max() + 1 if len(groups) else 0, np.int64)
    wanted = np.empty(len(order), np.bool_)
    for at, index in enumerate(order):
        counts[groups[index]] += 1
        wanted[at] = counts[groups[index]] <= most
    return order[wanted]


@fastmath_kernel
def _promising(seeds: np.ndarray, classes: np.ndarray, supports: np.ndarray) -> np.ndarray:
    """Whether each fit is its seed's best, or nearly as good and the best of another class. `seeds` are in order."""
    wanted = supports > _LEAST_GLANCE
    for at in range(len(seeds)):
        for other in range(max(at - _PROPOSALS, 0), min(at + _PROPOSALS, len(seeds))):
            if seeds[other] == seeds[at]:
                wanted[at] &= supports[at] >= supports[other] * (1 if classes[other] == classes[at] else _NEARLY)
    return wanted


class ViewSearcher:
    """The views of some classes, packed and indexed for finding them in scenes."""

    def __init__(self, classes: Sequence[Appearance]) -> None:
        self.packed = pack_views(classes)
        outlines = self.packed.outlines
        self._index = build_index(outlines.points.T.copy(), self.packed.chain, outlines.starts)

    def _paired(self, views: np.ndarray, poses: np.ndarray, edges: icp.EdgeMap) -> Fits:
        return Fits(views, poses, icp.pair_up(self.packed.outlines, views, poses, edges))

    def fit_each(self, curves: Curves, allowed: np.ndarray) -> Fits:
        """The best fit of each of the likeliest `allowed` views to the curves of one object."""
        outlines, edges, free = self.packed.outlines, curves.edge_map(), np.ones(len(curves.chain), bool)
        seeds = _seeds(curves, free, ~free, max(len(free) // 16, 8))
        views, poses, _ = propose(
            self._index, allowed, chord_normals(curves.points, curves.chain), curves.chain, free, seeds, 12
        )
        for tolerances, rough, most in ((_GLANCE, True, 3), (_SETTLE, False, 1)):
            best = _best_of_each(views, icp.fit(outlines, views, poses, edges, tolerances, _WARP_PRIOR, rough), most)
            views, poses = views[best], poses[best]
        return self._paired(views, poses, edges)

    def _voted(
        self, edges: icp.EdgeMap, proposals: tuple[np.ndarray, np.ndarray, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The views and poses among the proposals that are worth fitting closely, the best first."""
        views, poses, seeds = proposals
        supports = icp.fit(self.packed.outlines, views, poses, edges, _GLANCE, _WARP_PRIOR, True)
        best = np.flatnonzero(_promising(seeds, self.packed.classes[views], supports))
        best = best[np.argsort(-supports[best])]
        return views[best], poses[best]

    def _siblings(self, found: SearchResult, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each fit that leaves room for a better, the likeliest views of its class in its place."""
        (edges, fits, explanation), packed = found, self.packed
        loose = np.flatnonzero(explanation.kept & (explanation.cues[:, NEAR] < _GOOD_ENOUGH))
        sources, views = np.nonzero((packed.classes[fits.views[loose], None] == packed.classes) & allowed)
        poses = fits.poses[loose[sources]]
        poses[:, icp.TURN] += packed.turns[views] - packed.turns[fits.views[loose[sources]]]
        poses[:, icp.GROWTH :] = 0
        best = _best_of_each(sources, icp.fit(packed.outlines, views, poses, edges, _WIDE_GLANCE, _WARP_PRIOR, True), 2)
        return views[best], poses[best]

    def search(self, curves: Curves, allowed: np.ndarray | None = None) -> SearchResult:
        """Explain a scene with all views, or with the `allowed` ones."""
        outlines, edges, steady = self.packed.outlines, curves.edge_map(), chord_normals(curves.points, curves.chain)
        allowed = np.ones(len(outlines.radii), bool) if allowed is None else allowed
        free, used, tried = (
            np.ones(len(steady), bool),
            np.zeros(len(steady), bool),
            np.zeros(64 * len(steady) + 1, bool),
        )
        views, poses, found = np.empty(0, np.int64), np.empty((0, icp.POSE_LENGTH)), None
        for spacing in _ROUNDS:
            if found and not spacing:
                new, at = self._siblings(found, allowed)
            else:
                seeds = _seeds(curves, free, used, spacing)
                new, at = self._voted(
                    edges, propose(self._index, allowed, steady, curves.chain, free, seeds, _PROPOSALS)
                )
                distinct = _distinct(new, at, tried)
                new, at = new[distinct], at[distinct]
            if found and not len(new):
                continue
            good = icp.fit(outlines, new, at, edges, _SETTLE, _WARP_PRIOR, False) > _LEAST_SUPPORT
            fits = self._paired(np.concatenate([views, new[good]]), np.concatenate([poses, at[good]]), edges)
            found = SearchResult(edges, fits, explain(curves, self.packed, fits, SCORER))
            free, contenders = found.explanation.free, found.explanation.contenders
            views, poses = fits.views[contenders], fits.poses[contenders]
        assert found
        return found
