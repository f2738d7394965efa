"""What differs between the paper's training and the default: which examples are learnt, and how a stage ends."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.edges import Edges, rim_of
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.matcher import LabelledPoses, Matcher
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.matching.template import Template
from occam.host.models.detection.search import PoseRange, PoseSearcher
from occam.host.models.detection.settings import DetectorSettings
from occam.host.models.detection.training import augmentation
from occam.host.models.detection.training.alignment import Alignment
from occam.host.models.detection.training.dictionary import ObjectEdges
from occam.shared.image import resize


@dataclass(frozen=True, eq=False)
class PosedObject:
    """An object at a known pose in a sample, and its (H, W) bool mask if that is known."""

    pyramid: EdgePyramid
    pose: np.ndarray
    mask: np.ndarray | None = None


class Strategy[Field](ABC):
    """One method's part in training. `stages.fit_detector` does the rest."""

    lambdas: tuple[float, ...]
    """The weights of orientation that boosting tries."""
    scale_spread: float
    """The factor either side of the usual scale within which objects are looked for in unsegmented pictures."""

    def __init__(
        self, settings: DetectorSettings, matcher: Matcher[Field], alignment: Alignment, random: np.random.Generator
    ) -> None:
        self.settings, self.matcher, self.alignment, self.random = settings, matcher, alignment, random

    @abstractmethod
    def object_examples(
        self, objects: Sequence[PosedObject], backgrounds: Sequence[EdgePyramid]
    ) -> list[LabelledPoses[Field]]:
        """Positive examples on the objects, and negative ones at wrong poses about them."""

    @abstractmethod
    def background_examples(self, background: EdgePyramid) -> LabelledPoses[Field]:
        """Negative examples for the first stage, before there is an ensemble to find the hard ones."""

    @abstractmethod
    def add_hard_negatives(
        self,
        negatives: list[LabelledPoses[Field]],
        searcher: PoseSearcher[Field],
        backgrounds: Sequence[EdgePyramid],
        within: PoseRange,
    ) -> list[LabelledPoses[Field]]:
        """The next stage's negative examples, given the last stage's and its searcher."""

    def finish_stage(
        self,
        ensemble: Ensemble,
        examples: Sequence[LabelledPoses[Field]],
        backgrounds: Sequence[EdgePyramid],
        *,
        last: bool,
    ) -> Ensemble:
        """A stage's boosted ensemble as it is to be searched with."""
        return ensemble

    def fit_template(self, ensemble: Ensemble, examples: Sequence[LabelledPoses[Field]]) -> Template | None:
        """A dense template to go with the last stage's ensemble, if the method has one."""
        return None

    def field_of(self, pyramid: EdgePyramid, level: float) -> Field:
        """A sample's field at one of the matcher's zooms."""
        return pyramid.field(self.matcher, level, self.settings.observe.canny)

    def background_edges(self, background: EdgePyramid) -> tuple[float, Edges]:
        """The zoom at which objects of the trained size are matched, and a background's edges there."""
        level = self.matcher.level(self.alignment.zoom)
        return level, background.edges(level, self.settings.observe.canny)

    def _at_its_level(self, found: PosedObject) -> tuple[float, Edges, np.ndarray]:
        level = self.matcher.level(1 / found.pose[poses.SCALE])
        return level, found.pyramid.edges(level, self.settings.observe.canny), poses.zoomed(found.pose, level)

    def _usual_shape(self, grown: int) -> np.ndarray:
        return cv2.dilate((self.alignment.shape > 0.25).view(np.uint8), np.ones((grown, grown), np.uint8)) > 0

    def object_edges(self, found: PosedObject) -> ObjectEdges:
        """A mask's rim and the edges within it; or with no mask, the edges within the usual shape."""
        level, edges, pose = self._at_its_level(found)
        if found.mask is None:
            own = edges.select(augmentation.on_shape(edges, pose, self._usual_shape(5)))
            return ObjectEdges(own.placed(poses.inverse(pose)), np.ones(len(own.points), bool))
        mask = resize(found.mask * np.uint8(255), level) > 127
        # The picture's own copy of the outline lies within a pixel or two of the rim, and would count it twice.
        rim, inner = rim_of(mask), edges.select(edges.within(cv2.erode(mask.view(np.uint8), np.ones((5, 5))) > 0))
        both = rim.joined(inner).placed(poses.inverse(pose))
        return ObjectEdges(both, np.arange(len(both.points)) < len(rim.points))
