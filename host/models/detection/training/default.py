"""The default training: jittered, hidden and cluttered examples, a soft cascade, and a dense template."""

from collections.abc import Sequence
from dataclasses import replace
from typing import override

import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.edges import Edges
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.matcher import LabelledPoses
from occam.host.models.detection.matching.planes import CostPlanes
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.matching.template import Template
from occam.host.models.detection.search import ANGLE_STEP, SCALE_STEP, PoseRange, PoseSearcher
from occam.host.models.detection.settings import CascadeSettings
from occam.host.models.detection.training import augmentation
from occam.host.models.detection.training.alignment import Alignment
from occam.host.models.detection.training.mining import mine_hard_negatives
from occam.host.models.detection.training.soft_cascade import soft_cascade
from occam.host.models.detection.training.strategy import PosedObject, Strategy

# Each object is also learnt in up to so many variants: with these chances, before another background, or more hidden.
_VARIANTS, _SWAPPED, _HIDDEN = 8, 0.5, 0.4
_FIRST_NEGATIVES, _ORDINARY_PLACES = 13, 2000
# Before the last stage the cascade is strict, which makes mining quick.
_EARLY_CASCADE = 0.25

type _Examples = LabelledPoses[CostPlanes]


class CascadeStrategy(Strategy[CostPlanes]):
    """Trains for `CascadeSettings`. If `sided`, all contours came from shadows."""

    settings: CascadeSettings
    # Orientation's weight is fixed in the cost planes.
    lambdas = (0.0,)

    def __init__(
        self, settings: CascadeSettings, alignment: Alignment, random: np.random.Generator, *, sided: bool
    ) -> None:
        super().__init__(settings, settings.make_matcher(sided=sided), alignment, random)
        self.scale_spread, self._sided = settings.other_scales, sided

    def _jittered(self, pose: np.ndarray, count: int) -> np.ndarray:
        """Poses that are as far from the true one as a search's nearest may be."""
        moved, luck = np.tile(pose, (count, 1)), self.random.uniform(-0.5, 0.5, (count, 4))
        moved[:, :2] += luck[:, :2] * 2 * self.settings.near * pose[poses.SCALE]
        moved[:, poses.SCALE] *= SCALE_STEP ** luck[:, 2]
        moved[:, poses.ANGLE] += ANGLE_STEP * luck[:, 3]
        return moved

    def _misplaced(self, pose: np.ndarray) -> np.ndarray:
        """Poses on the object that are wrong by their place, their scale or their angle."""
        wrong, ways, symmetry = np.tile(pose, (8, 1)), self.random.uniform(0, 2 * np.pi, 5), self.alignment.symmetry
        reach = self.settings.far * pose[poses.SCALE] * self.random.uniform(0.6, 1.2, (5, 1))
        wrong[:5, :2] += reach * np.column_stack([np.cos(ways), np.sin(ways)])
        wrong[5, poses.SCALE] *= self.random.uniform(0.55, 0.68)
        if symmetry <= 5 * ANGLE_STEP:
            return wrong[:-2]
        wrong[-2:, poses.ANGLE] += self.random.uniform(2.5 * ANGLE_STEP, symmetry - 2.5 * ANGLE_STEP), symmetry / 2
        return wrong

    def _variant(self, edges: Edges, pose: np.ndarray, backdrop: Edges) -> tuple[Edges, np.ndarray]:
        """The object before another background or partly hidden, and its pose there."""
        random, (left, top, width, height) = self.random, self.alignment.box
        if random.random() < _SWAPPED:
            behind = backdrop.placed(poses.pose(*(pose[:2] - random.uniform(0.3, 0.7, 2) * backdrop.shape[::-1])))
            behind = behind.select(~augmentation.on_shape(behind, pose, self._usual_shape(1)))
            edges = edges.select(augmentation.on_shape(edges, pose, self._usual_shape(11))).joined(behind)
        while random.random() < _HIDDEN:
            centre = poses.placed(random.random(2) * (width, height) + (left, top), pose)
            edges = augmentation.covered(edges, centre, 0.55 * np.sqrt(width * height) * pose[poses.SCALE], random)
        # A variant has a field of its own, which need hold no more than the object.
        half = round(0.9 * max(width, height) * pose[poses.SCALE])
        corner = np.maximum(np.floor(pose[:2] / 2) * 2 - 2 * (half // 2), 0)
        height, width = np.minimum(2 * half, np.maximum(edges.shape - corner[::-1], 1)).astype(int).tolist()
        moved = replace(edges, shape=(height, width), points=edges.points - corner.astype(np.float32))
        return moved, pose - np.pad(corner, (0, 3))

    @override
    def object_examples(self, objects: Sequence[PosedObject], backgrounds: Sequence[EdgePyramid]) -> list[_Examples]:
        """About `settings.positives` in all, shared between the objects and their variants."""
        backdrop, examples = [self.background_edges(each)[1] for each in backgrounds], []
        variants = min(_VARIANTS, self.settings.positives // (3 * len(objects)))
        each = max(self.settings.positives // (len(objects) * (1 + variants)), 2)
        for found in objects:
            level, edges, pose = self._at_its_level(found)
            right, wrong = self._jittered(pose, each), self._misplaced(pose)
            examples.append(LabelledPoses.of(self.field_of(found.pyramid, level), right, wrong))
            for _ in range(variants):
                variant, moved = self._variant(edges, pose, backdrop[int(self.random.integers(len(backdrop)))])
                examples.append(LabelledPoses.of(self.matcher.field(variant), self._jittered(moved, each), wrong[:0]))
        return examples

    @override
    def background_examples(self, background: EdgePyramid, count: int = _FIRST_NEGATIVES) -> _Examples:
        """So many places, at random."""
        level, edges = self.background_edges(background)
        places = np.tile(poses.pose(scale=level / self.alignment.zoom), (count, 1))
        places[:, :2] = self.random.random((count, 2)) * edges.shape[::-1]
        return LabelledPoses.of(self.field_of(background, level), places[:0], places)

    @override
    def add_hard_negatives(
        self,
        negatives: list[_Examples],
        searcher: PoseSearcher[CostPlanes],
        backgrounds: Sequence[EdgePyramid],
        within: PoseRange,
    ) -> list[_Examples]:
        """About `settings.negatives` more. A background is as good at other scales, mirrored and upside down."""
        varied = replace(within, scales=(1 / self.scale_spread, self.scale_spread), mirror=not self.alignment.handed)
        ranges = [varied] if self.alignment.any_way_up else [varied, replace(varied, angles=(180, 180))]
        count = max(self.settings.negatives // len(backgrounds), 1)
        return negatives + mine_hard_negatives(searcher, backgrounds, ranges, count)

    def _votes(self, ensemble: Ensemble, examples: Sequence[_Examples]) -> np.ndarray:
        return np.hstack([self.matcher.votes(each.field, ensemble, each.poses) for each in examples])

    @override
    def finish_stage(
        self, ensemble: Ensemble, examples: Sequence[_Examples], backgrounds: Sequence[EdgePyramid], *, last: bool
    ) -> Ensemble:
        """Make the ensemble a soft cascade, unless `settings.cascade` turns that off."""
        if not self.settings.cascade:
            return ensemble
        ordinary = [self.background_examples(each, _ORDINARY_PLACES // len(backgrounds) + 1) for each in backgrounds]
        votes, positive = self._votes(ensemble, examples), np.concatenate([each.positive for each in examples])
        share = self.settings.cascade if last else _EARLY_CASCADE
        return soft_cascade(ensemble, votes[:, positive], votes[:, ~positive], self._votes(ensemble, ordinary), share)

    @override
    def fit_template(self, ensemble: Ensemble, examples: Sequence[_Examples]) -> Template | None:
        """For photographs. A rig's contours are clean enough without one."""
        if self._sided or not self.settings.template:
            return None
        scores = self._votes(ensemble, examples).sum(axis=0)
        return Template.fit(examples, scores, self.alignment.box, self.settings.template)
