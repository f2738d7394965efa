"""The default matcher: cost planes and a cascade."""

import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from occam.host.models.detection.matching import cascade
from occam.host.models.detection.matching.edges import Edges
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.fragments import Fragments
from occam.host.models.detection.matching.matcher import Responder, Sites
from occam.host.models.detection.matching.planes import CELL, Planes, planes_of
from occam.host.models.detection.matching.poses import SCALE
from occam.shared.compute.workers import in_parallel

# An outline is at least four times as long as its radius, so with fewer edge points than this, most is missing.
_LEAST_OUTLINE = 1.4
_STAGES: weakref.WeakKeyDictionary[Ensemble, tuple[cascade.Stages, float]] = weakref.WeakKeyDictionary()


def _even(fragments: Fragments) -> tuple[np.ndarray, np.ndarray]:
    """Edgels and normals, with the same number for each fragment."""
    rows = (
        fragments.starts[:-1, None] + np.arange(cascade.EDGELS) * np.diff(fragments.starts)[:, None] // cascade.EDGELS
    )
    return fragments.edgels[rows], fragments.normals[rows]


def _stages(ensemble: Ensemble) -> tuple[cascade.Stages, float]:
    """With the fragments' radius."""
    if ensemble not in _STAGES:
        slopes = 1 / np.maximum(ensemble.widths, 1e-3)
        ramps = np.column_stack([slopes, 0.5 - slopes * ensemble.thresholds, ensemble.a, ensemble.b]).astype(np.float32)
        floors = np.maximum(ensemble.floors, -1e20).astype(np.float32)
        stages = cascade.Stages(*_even(ensemble.fragments), cascade.penalties_for(ensemble.sigmas), ramps, floors)
        _STAGES[ensemble] = stages, ensemble.fragments.radius
    return _STAGES[ensemble]


def _with_room(field: Planes, radius: float, poses: np.ndarray) -> tuple[np.ndarray, int]:
    """The planes and their margin, widened if need be: the kernels do not check bounds."""
    missing = math.ceil(radius * poses[..., SCALE].max(initial=0) / CELL) + cascade.WINDOW + 3 - field.margin
    if missing <= 0:
        return field.costs, field.margin
    return np.pad(field.costs, ((0, 0), (missing, missing), (missing, missing)), "edge"), field.margin + missing


@dataclass(frozen=True)
class PlaneMatcher:
    """A `Matcher`. `size` is about the object's, in px."""

    sided: bool
    size: int

    def level(self, zoom: float) -> float:
        """Half an octave apart, so that scales and classes share them. A tie goes to the smaller, which is cheaper."""
        return float(2 ** (math.floor(2 * math.log2(zoom) + 0.45) / 2))

    def field(self, edges: Edges) -> Planes:
        return planes_of(edges, round(0.85 * self.size / CELL) + cascade.WINDOW + 3, sided=self.sided)

    def responder(self, pictures: Sequence[Sites], dictionary: Fragments) -> Responder:
        def respond(fragments: Fragments, lambdas: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
            (edgels, normals), radius = _even(fragments), fragments.radius
            # Orientation's weight is in the planes already, so every lambda gives the same.
            penalties = np.tile(cascade.penalties_for(sigmas), (len(fragments), len(lambdas), 1))

            def at(sites: Sites) -> np.ndarray:
                planes = _with_room(sites.field, radius, sites.poses)
                return cascade.respond(*planes, sites.poses, edgels, normals, penalties).reshape(-1, len(sites.poses))

            return np.hstack(list(in_parallel(at, pictures)))

        return respond

    def votes(self, field: Planes, ensemble: Ensemble, poses: np.ndarray) -> np.ndarray:
        stages, radius = _stages(ensemble)
        found = cascade.respond(*_with_room(field, radius, poses), poses, *stages[:2], stages.penalties[:, None].copy())
        return ensemble.votes(found[:, 0])

    def classification_map(self, field: Planes, ensemble: Ensemble, lie: np.ndarray, step: int) -> np.ndarray:
        stages, radius = _stages(ensemble)
        (costs, margin), step = _with_room(field, radius, lie), max(step // CELL, 1)
        cells = cascade.grid(field.tally, margin, costs.shape[2], step, 0, 0.0)
        return cascade.heights(costs, stages, lie, cells).reshape(math.ceil((len(field.tally) - 1) / step), -1)

    def peaks(self, field: Planes, ensemble: Ensemble, lies: np.ndarray, step: int, smoothing: float) -> np.ndarray:
        stages, radius = _stages(ensemble)
        (costs, margin), step = _with_room(field, radius, lies), max(step // CELL, 1)
        reach = radius * lies[-1, SCALE]
        least = _LEAST_OUTLINE * radius * lies[0, SCALE] if math.isfinite(ensemble.floors[0]) else 0.0
        cells = cascade.grid(field.tally, margin, costs.shape[2], step, round(reach / CELL), least)
        return cascade.peaks(costs, margin, stages, lies, cells, step)

    def polished(self, field: Planes, ensemble: Ensemble, peak: np.ndarray) -> np.ndarray:
        (stages, radius), found = _stages(ensemble), peak.copy()
        cascade.polish(*_with_room(field, radius, peak), stages, found)
        return found
