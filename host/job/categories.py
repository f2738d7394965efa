"""Names objects that vary too much for any view to fit, with the classifier's visual words."""

import itertools
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from occam.host.job.leftovers import leftover_object
from occam.host.models.classification.crop import SIDE, ObjectCrop
from occam.host.models.classification.features import ObjectFeatures
from occam.host.models.classification.scores import Prediction, ScoreModel
from occam.host.models.classification.settings import VladSettings
from occam.host.models.classification.vlad import VladClassifier
from occam.host.models.findings import UNKNOWN, SceneObject
from occam.shared.contours.chains import Contours
from occam.shared.contours.objects import box_around, split_groups, without_surroundings
from occam.shared.errors import OccamError
from occam.shared.image import from_jpeg
from occam.shared.observation.observation import Observation

# An object may be this many times larger or smaller than any that was shown.
_SIZE_LEEWAY, _FAMILIARITY_LEEWAY = 1.5, 0.1
_FEWEST_POINTS, _SURE_VIEW = 24, 0.97
CERTAIN = 0.995
"""Words do not overrule a view that scores this."""


class CategoryExample(msgspec.Struct, frozen=True):
    """One sample's crop, framed both ways. Samples of one `member` show the same object."""

    upright: ObjectCrop
    any_way_up: ObjectCrop
    member: str

    def __post_init__(self) -> None:
        planes = [plane for each in (self.upright, self.any_way_up) for plane in (each.silhouette, each.picture)]
        if any(plane.shape != (SIDE, SIDE) or plane.dtype != np.uint8 for plane in planes):
            raise ValueError("an object's crop is not one")

    @classmethod
    def of(cls, contours: Contours, observation: Observation, member: str) -> "CategoryExample":
        """Crop the object with these contours from an observation's preview."""
        scene = picture_of(observation)
        return cls(
            ObjectCrop.of(contours, scene, any_way_up=False), ObjectCrop.of(contours, scene, any_way_up=True), member
        )


def picture_of(observation: Observation) -> np.ndarray:
    """An observation's preview as grey uint8, or an error that names the rig's setting."""
    if observation.preview is None:
        raise OccamError("objects that vary need the preview channel; run the rig with --set preview=320")
    return from_jpeg(observation.preview)


class CategoryClassifier(msgspec.Struct, frozen=True):
    """A VLAD classifier for a job's classes that vary.

    `sizes` has the least and the greatest of each label's examples, as shares of the picture.
    """

    labels: list[str]
    method: VladClassifier
    scores: ScoreModel = msgspec.field(name="calibration")
    sizes: list[tuple[float, float]]
    any_way_up: bool

    def __post_init__(self) -> None:
        if not len(self.labels) == len(self.sizes) == self.method.classes:
            raise ValueError("the words' parts do not agree")

    @classmethod
    def fit(
        cls, examples: Sequence[tuple[str, CategoryExample]], *, any_way_up: bool, seed: int
    ) -> tuple["CategoryClassifier", list[str | None]]:
        """Train on labelled examples. Also gives what each was called when its member was held out."""
        labels, classes = np.unique([label for label, _ in examples], return_inverse=True)
        crops = [each.any_way_up if any_way_up else each.upright for _, each in examples]
        members = np.array([f"{label}/{each.member}" for label, each in examples])
        settings, random = VladSettings(rotation=any_way_up), np.random.default_rng(seed)
        method, held_out = VladClassifier.fit(
            [ObjectFeatures(None, each) for each in crops], classes, members, settings, random
        )
        predictions, sizes = list(held_out.values()), np.array([each.size for each in crops])
        scores = ScoreModel.fit(predictions, classes == [prediction.winner for prediction in predictions])
        least = float(
            np.quantile([prediction.open_set_score for prediction in predictions], 0.02)
        ) - _FAMILIARITY_LEEWAY * min(len(labels), 4)
        scores = replace(scores, least_open_set_score=least)
        spans = [(float(sizes[classes == own].min()), float(sizes[classes == own].max())) for own in range(len(labels))]
        words = cls(labels.tolist(), method, scores, spans, any_way_up)
        return words, [words._named(prediction, size)[0] for prediction, size in zip(predictions, sizes, strict=True)]

    def _named(self, prediction: Prediction, size: float, seconded: str | None = None) -> tuple[str | None, float]:
        """No label for what is like nothing that was shown, unless a view has `seconded` the likeliest."""
        label, (least, most) = self.labels[prediction.winner], self.sizes[prediction.winner]
        fits = least / _SIZE_LEEWAY < size < most * _SIZE_LEEWAY
        if label == seconded or (fits and prediction.open_set_score >= self.scores.least_open_set_score):
            return label, self.scores.probability(prediction)
        return None, self.scores.novelty_rank(prediction)

    def _name(self, group: Contours, scene: np.ndarray, seconded: str | None = None) -> tuple[str | None, float]:
        crop = ObjectCrop.of(group, scene, any_way_up=self.any_way_up)
        return self._named(self.method.predict(ObjectFeatures(None, crop)), crop.size, seconded)

    def settle(
        self, fitted: Sequence[SceneObject], leftovers: Sequence[Contours], contours: Contours, scene: np.ndarray
    ) -> list[SceneObject]:
        """Name the `leftovers`, and give all of the scene's objects along with those that views `fitted`.

        For an object that lies by itself, the classifier overrules a view of a class that it knows. `scene` is the
        preview.
        """
        objects, boxes = list(fitted), np.array([box_around(group.points) for group in leftovers]).reshape(-1, 4)
        centres = np.array([each.centre for each in fitted]).reshape(-1, 2)
        overruled, absorbed = set(), np.zeros(len(leftovers), bool)
        for group in split_groups(without_surroundings(contours), _FEWEST_POINTS) if fitted else ():
            box = np.array(box_around(group.points))
            within = np.flatnonzero(_lie_in(centres, box)).tolist()
            if len(within) == 1 and fitted[within[0]].label in self.labels and fitted[within[0]].score < CERTAIN:
                label, score = self._name(group, scene, fitted[within[0]].label)
                if label not in (None, fitted[within[0]].label) or fitted[within[0]].score < _SURE_VIEW:
                    overruled.add(within[0])
                    absorbed |= _lie_in(boxes[:, :2] + boxes[:, 2:] / 2, box)
                    objects.append(leftover_object(group, label or UNKNOWN, score))
        for group in itertools.compress(leftovers, ~absorbed):
            label, score = self._name(group, scene)
            objects.append(leftover_object(group, label or UNKNOWN, score))
        return [each for index, each in enumerate(objects) if index not in overruled]


def _lie_in(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    return np.asarray(((points >= box[:2]) & (points <= box[:2] + box[2:])).all(axis=1))
