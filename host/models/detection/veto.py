"""A second opinion on a rig's detections, from the classifier's shape words.

Fragments ask whether an object's parts are there, and so pass its look-alikes. Words weigh its whole silhouette, which
is known only where it lies by itself. They never raise a score, as they do not ask which way an object faces.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from occam.host.models.boxes import overlaps
from occam.host.models.classification.crop import ObjectCrop
from occam.host.models.classification.features import ObjectFeatures
from occam.host.models.classification.settings import VladSettings
from occam.host.models.classification.vlad import VladClassifier
from occam.shared.box import Box
from occam.shared.contours.chains import Contours
from occam.shared.contours.objects import box_around, split_objects

_FEWEST_OF_EACH, _MOST_OF_EACH = 4, 60
# A group of contours is the detected object if their boxes overlap this much.
_SAME_BOX = 0.6
# Margins run from -1 to 1, and a member that was not shown has about this. Each 1 short of it costs so many spreads.
_USUAL_MARGIN, _SPREADS = 0.5, 3.0


def _features(group: Contours, *, any_way_up: bool) -> ObjectFeatures:
    return ObjectFeatures(None, ObjectCrop.of(group, None, any_way_up=any_way_up))


class ShapeVeto(msgspec.Struct, frozen=True):
    """Tells a detector's objects, which are class 1, from the things in its backgrounds."""

    method: VladClassifier
    any_way_up: bool

    @classmethod
    def fit(
        cls,
        objects: Sequence[Contours],
        backgrounds: Sequence[Contours],
        random: np.random.Generator,
        *,
        any_way_up: bool,
    ) -> "ShapeVeto | None":
        """Learn from whole scenes' contours. None if too few things are in them, or shape does not tell them apart."""
        own = [group for scene in objects[:_MOST_OF_EACH] for group in split_objects(scene)[:1]]
        others = [group for scene in backgrounds for group in split_objects(scene)]
        others = others[:: len(others) // _MOST_OF_EACH + 1]
        if min(len(own), len(others)) < _FEWEST_OF_EACH:
            return None
        features = [_features(group, any_way_up=any_way_up) for group in (*others, *own)]
        classes, settings = (
            np.repeat([0, 1], [len(others), len(own)]),
            VladSettings(rotation=any_way_up, appearance=0.0),
        )
        method, _ = VladClassifier.fit(features, classes, np.arange(len(classes)), settings, random)
        return cls(method, any_way_up) if method.families.any() else None

    def penalties(self, scene: Contours, boxes: Sequence[Box]) -> np.ndarray:
        """How many spreads to take off the score of a detection in each of these boxes, as (N,)."""
        penalties = np.zeros(len(boxes))
        for group in split_objects(scene) if boxes else ():
            if (own := overlaps(np.array(box_around(group.points)), np.array(boxes)) >= _SAME_BOX).any():
                winner, margin, _ = self.method.predict(_features(group, any_way_up=self.any_way_up))
                penalties[own] = _SPREADS * max(_USUAL_MARGIN - (margin if winner else -margin), 0)
        return penalties
