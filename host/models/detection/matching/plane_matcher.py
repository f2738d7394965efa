"""The default matcher: cost planes and a cascade."""

import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from occam.host.models.detection.matching import cascade, screen
from occam.host.models.detection.matching.edges import Edges
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.fragments import Fragments
from occam.host.models.detection.matching.matcher import LabelledPoses, Responder
from occam.host.models.detection.matching.peaks import Peaks
from occam.host.models.detection.matching.planes import CELL, CostPlanes, planes_of
from occam.host.models.detection.matching.poses import SCALE
from occam.shared.compute.workers import in_parallel

# An outline is at least four times as long as its radius, so with fewer edge points than this, most is missing.
_LEAST_OUTLINE = 1.4
# No place is given up before so many fragments have voted, so none is for one missing stretch of outline.
_SCREENED = 24
_PACKED: weakref.WeakKeyDictionary[Ensemble, tuple[cascade.PackedEnsemble, float]] = weakref.WeakKeyDictionary()


def _even(fragments: Fragments) -> tuple[np.ndarray, np.ndarray]:
    """Edgels and normals, with the same number for each fragment."""
    rows = (
        fragments.starts[:-1, None] + np.arange(cascade.EDGELS) * np.diff(fragments.starts)[:, None] // cascade.EDGELS
    )
    return fragments.edgels[rows], fragments.normals[rows]


def _is_screened(ensemble: Ensemble) -> bool:
    return len(ensemble.floors) > _SCREENED and math.isfinite(ensemble.floors[0])


def _packed(ensemble: Ensemble) -> tuple[cascade.PackedEnsemble, float]:
    """With the fragments' radius."""
    if ensemble not in _PACKED:
        slopes = 1 / np.maximum(ensemble.widths, 1e-3)
        ramps = np.column_stack([slopes, 0.5 - slopes * ensemble.thresholds, ensemble.a, ensemble.b]).astype(np.float32)
        floors = np.maximum(ensemble.floors, -1e20).astype(np.float32)
        floors[: (_SCREENED - 1) * _is_screened(ensemble)] = -1e20
        packed = cascade.PackedEnsemble(
            *_even(ensemble.fragments), cascade.penalties_for(ensemble.sigmas), ramps, floors
        )
        _PACKED[ensemble] = packed, ensemble.fragments.radius
    return _PACKED[ensemble]


def _with_room(field: CostPlanes, radius: float, poses: np.ndarray) -> tuple[np.ndarray, int]:
    """The planes and their margin, widened if need be: the kernels do not check bounds."""
    missing = math.ceil(radius * poses[..., SCALE].max(initial=0) / CELL) + cascade.WINDOW + 3 - field.margin
    if missing <= 0:
        return field.costs, field.margin
    return np.pad(field.costs, ((0, 0), (missing, missing), (missing, missing)), "edge"), field.margin + missing


@dataclass(frozen=True)
class PlaneMatcher:
    """A `Matcher` on cost planes, for objects of about `size` px. If `sided`, an edge's facing counts."""

    sided: bool
    size: int

    def level(self, zoom: float) -> float:
        """Levels are half an octave apart, so that scales and classes share them. A tie goes to the smaller."""
        return float(2 ** (math.floor(2 * math.log2(zoom) + 0.45) / 2))

    def field(self, edges: Edges) -> CostPlanes:
        """The cost planes, with a margin for an object at the border."""
        return planes_of(edges, round(0.85 * self.size / CELL) + cascade.WINDOW + 3, sided=self.sided)

    def responder(self, examples: Sequence[LabelledPoses[CostPlanes]], dictionary: Fragments) -> Responder:
        """Match straight in each picture's planes, in parallel."""

        def respond(fragments: Fragments, lambdas: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
            (edgels, normals), radius = _even(fragments), fragments.radius
            # Orientation's weight is in the planes already, so every lambda gives the same.
            penalties = np.tile(cascade.penalties_for(sigmas), (len(fragments), len(lambdas), 1))

            def at(sites: LabelledPoses[CostPlanes]) -> np.ndarray:
                planes = _with_room(sites.field, radius, sites.poses)
                return cascade.respond(*planes, sites.poses, edgels, normals, penalties).reshape(-1, len(sites.poses))

            return np.hstack(list(in_parallel(at, examples)))

        return respond

    def votes(self, field: CostPlanes, ensemble: Ensemble, poses: np.ndarray) -> np.ndarray:
        """Each weak learner's vote at each of (N, 5) poses, as (fragments, N)."""
        packed, radius = _packed(ensemble)
        found = cascade.respond(*_with_room(field, radius, poses), poses, *packed[:2], packed.penalties[:, None].copy())
        return ensemble.votes(found[:, 0])

    def classification_map(self, field: CostPlanes, ensemble: Ensemble, pose: np.ndarray, step: int) -> np.ndarray:
        """The summed votes on a grid, with no place given up."""
        packed, radius = _packed(ensemble)
        (costs, margin), step = _with_room(field, radius, pose), max(step // CELL, 1)
        places = cascade.near_edges(field.integral_image, step, 0, 0.0)
        return cascade.scores(costs, margin, packed, pose, places, step).reshape(places.shape)

    def peaks(self, field: CostPlanes, ensemble: Ensemble, poses: np.ndarray, step: int) -> Peaks:
        """The local maxima that the cascade does not give up. `poses` run from the smallest scale to the largest."""
        packed, radius = _packed(ensemble)
        (costs, margin), step = _with_room(field, radius, poses), max(step // CELL, 1)
        reach = radius * poses[-1, SCALE]
        least = _LEAST_OUTLINE * radius * poses[0, SCALE] if math.isfinite(ensemble.floors[0]) else 0.0
        places = cascade.near_edges(field.integral_image, step, round(reach / CELL), least)[None]
        if _is_screened(ensemble):
            edgels, normals, penalties, ramps, floors = (each[:_SCREENED] for each in packed)
            prices, wanted = screen.prices_for(penalties), places[0]
            aims = (cascade.aimed(edgels, normals, pose, costs.shape) for pose in poses)
            sums = (screen.first_sums(costs, margin, each, prices, ramps, wanted, step) for each in aims)
            places = np.array([wanted & (each >= floors[-1]) for each in sums])
        return Peaks(*cascade.peaks(costs, margin, packed, poses, places, step))

    def refined(
        self, field: CostPlanes, ensemble: Ensemble, pose: np.ndarray, score: float
    ) -> tuple[np.ndarray, float]:
        """The peak, placed between the cells of the grid."""
        (packed, radius), moved = _packed(ensemble), pose.copy()
        return moved, cascade.refine_peak(*_with_room(field, radius, pose), packed, moved)
