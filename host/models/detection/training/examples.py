"""Training examples: the poses at which objects are, and are not (section 3.2 of the detection paper)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.edges import Edges, rim_of
from occam.host.models.detection.matching.matcher import LabelledPoses, Matcher
from occam.host.models.detection.search import ANGLE_STEP, SCALE_STEP, EdgePyramid
from occam.host.models.detection.settings import DetectorSettings
from occam.host.models.detection.training import augmentation
from occam.host.models.detection.training.alignment import Alignment
from occam.host.models.detection.training.dictionary import ObjectEdges
from occam.shared.image import resize

_CORNERS = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)])
_SIDES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
PATTERN_SIZE = 13
# Each object is also learnt in up to so many variants: with these chances, before other scenery, or more hidden.
_VARIANTS, _SWAPPED, _HIDDEN = 8, 0.5, 0.4


@dataclass(frozen=True, eq=False)
class PosedObject:
    """An object in a sample, and its mask if that is known."""

    pyramid: EdgePyramid
    pose: np.ndarray
    mask: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Examples:
    """With `settings.positives` at zero they follow the paper's fixed pattern; otherwise they are drawn at random."""

    settings: DetectorSettings
    matcher: Matcher
    alignment: Alignment
    random: np.random.Generator

    def _at_its_level(self, found: PosedObject) -> tuple[float, Edges, np.ndarray]:
        level = self.matcher.level(1 / found.pose[poses.SCALE])
        return level, found.pyramid.edges(level, self.settings.observe.canny), poses.zoomed(found.pose, level)

    def _usual_shape(self, grown: int) -> np.ndarray:
        return cv2.dilate((self.alignment.shape > 0.25).view(np.uint8), np.ones((grown, grown), np.uint8)) > 0

    def drawing(self, found: PosedObject) -> ObjectEdges:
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

    def _pattern(self, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Five centroids close by, for a flat peak, and eight further out, for a steep fall."""
        offsets = np.vstack([(0, 0), self.settings.near * _CORNERS, self.settings.far * np.vstack([_SIDES, _CORNERS])])
        around = pose + np.pad(offsets * pose[poses.SCALE], ((0, 0), (0, 3)))
        return around[:5], around[5:]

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

    def _variant(self, edges: Edges, pose: np.ndarray, scenery: Edges) -> tuple[Edges, np.ndarray]:
        """The object before other scenery or partly hidden, and its pose there."""
        random, (left, top, width, height) = self.random, self.alignment.box
        if random.random() < _SWAPPED:
            behind = scenery.placed(poses.pose(*(pose[:2] - random.uniform(0.3, 0.7, 2) * scenery.shape[::-1])))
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

    def on_objects(self, objects: Sequence[PosedObject], scenery: Sequence[Edges]) -> list[LabelledPoses]:
        wanted, sites = self.settings.positives, []
        variants = min(_VARIANTS, wanted // (3 * len(objects)))
        each = max(wanted // (len(objects) * (1 + variants)), 2)
        for found in objects:
            level, edges, pose = self._at_its_level(found)
            field = found.pyramid.field(self.matcher, level, self.settings.observe.canny)
            right, wrong = (self._jittered(pose, each), self._misplaced(pose)) if wanted else self._pattern(pose)
            sites.append(LabelledPoses.of(field, right, wrong))
            for _ in range(variants):
                variant, moved = self._variant(edges, pose, scenery[int(self.random.integers(len(scenery)))])
                sites.append(LabelledPoses.of(self.matcher.field(variant), self._jittered(moved, each), wrong[:0]))
        return sites

    def anywhere(self, background: EdgePyramid, count: int = PATTERN_SIZE) -> LabelledPoses:
        """For before there is a classifier to find the hard places."""
        level, canny = self.matcher.level(self.alignment.zoom), self.settings.observe.canny
        size = np.array(background.edges(level, canny).shape[::-1])
        places = np.vstack(self._pattern(poses.pose(size[0] / 2, size[1] / 2, level / self.alignment.zoom)))
        if self.settings.positives:
            places = np.tile(places[0], (count, 1))
            places[:, :2] = self.random.random((count, 2)) * size
        return LabelledPoses.of(background.field(self.matcher, level, canny), places[:0], places)
