"""The paper's training: a fixed pattern of examples about each centroid (its section 3.2)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import override

import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.chamfer import DistanceField
from occam.host.models.detection.matching.matcher import LabelledPoses
from occam.host.models.detection.matching.nearest_matcher import NearestMatcher
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.search import PoseRange, PoseSearcher
from occam.host.models.detection.settings import PaperSettings
from occam.host.models.detection.training.alignment import Alignment
from occam.host.models.detection.training.mining import mine_hard_negatives
from occam.host.models.detection.training.strategy import PosedObject, Strategy

_CORNERS = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)])
_SIDES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
_NEGATIVES_A_BACKGROUND, _MINING_SMOOTHING = 13, 2.0


class PaperStrategy(Strategy[DistanceField]):
    """Trains for `PaperSettings`."""

    scale_spread = 1.0

    def __init__(self, settings: PaperSettings, alignment: Alignment, random: np.random.Generator) -> None:
        super().__init__(settings, settings.make_matcher(sided=False), alignment, random)
        self.lambdas, self._mining_matcher = settings.lambdas, NearestMatcher(settings.tau, _MINING_SMOOTHING)
        self._mined = False

    def _pattern(self, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Five centroids close by, for a flat peak, and eight further out, for a steep fall."""
        offsets = np.vstack([(0, 0), self.settings.near * _CORNERS, self.settings.far * np.vstack([_SIDES, _CORNERS])])
        around = pose + np.pad(offsets * pose[poses.SCALE], ((0, 0), (0, 3)))
        return around[:5], around[5:]

    @override
    def object_examples(
        self, objects: Sequence[PosedObject], backgrounds: Sequence[EdgePyramid]
    ) -> list[LabelledPoses[DistanceField]]:
        """The pattern about each object's centroid."""
        examples = []
        for found in objects:
            level, _, pose = self._at_its_level(found)
            examples.append(LabelledPoses.of(self.field_of(found.pyramid, level), *self._pattern(pose)))
        return examples

    @override
    def background_examples(self, background: EdgePyramid) -> LabelledPoses[DistanceField]:
        """The pattern about the middle of the picture, all of it negative."""
        level, edges = self.background_edges(background)
        places = np.vstack(
            self._pattern(poses.pose(edges.shape[1] / 2, edges.shape[0] / 2, level / self.alignment.zoom))
        )
        return LabelledPoses.of(self.field_of(background, level), places[:0], places)

    @override
    def add_hard_negatives(
        self,
        negatives: list[LabelledPoses[DistanceField]],
        searcher: PoseSearcher[DistanceField],
        backgrounds: Sequence[EdgePyramid],
        within: PoseRange,
    ) -> list[LabelledPoses[DistanceField]]:
        """The worst false detections take the place of the first stage's arbitrary negatives."""
        kept, self._mined = negatives if self._mined else [], True
        miner = replace(searcher, matcher=self._mining_matcher)
        return kept + mine_hard_negatives(miner, backgrounds, [within], _NEGATIVES_A_BACKGROUND)
