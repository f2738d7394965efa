"""The default method: VLAD of the silhouette and of the surface within it, and a least-squares SVM."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from occam.host.models.classification import look_alikes
from occam.host.models.classification.descriptors import LAYOUT_LENGTH, LENGTH, describe
from occam.host.models.classification.features import ObjectFeatures
from occam.host.models.classification.kernel_map import KernelMap, LeastSquares, Projection
from occam.host.models.classification.scores import Prediction
from occam.host.models.classification.settings import VladSettings
from occam.host.models.classification.splits import deal_folds
from occam.host.models.classification.vocabulary import learn_vocabulary, residuals
from occam.shared.errors import OccamError

# Against the shape's 1, and before `settings.appearance`.
_SURFACE_WEIGHT, _LAYOUT_WEIGHT, _EMBEDDING_WEIGHT = 0.7, 0.7, 2.5
_TURNS = 20
_MOST_FOR_WORDS, _MOST_FOR_AXES, _MOST_LANDMARKS, _CHUNK = 200, 1000, 1200, 64
# Familiarity is the winner's output, less this much of the distance to the nearest landmark of all.
_NOVELTY_WEIGHT = 4.0


class Encoder(msgspec.Struct, frozen=True):
    """Encodes an object as one vector: VLAD against two vocabularies, its coarse layout, and any embedding."""

    shape: np.ndarray
    surface: np.ndarray
    appearance: float

    def __call__(self, features: ObjectFeatures, mirrored: bool = False, turn: float = 0) -> np.ndarray:
        """The vector of an object, mirrored if asked and turned by so many degrees."""
        found = describe(features.crop.posed(mirrored=mirrored, turn=turn), with_surface=bool(self.appearance))
        parts = [
            residuals(found.shape, self.shape),
            residuals(found.surface, self.surface) * (_SURFACE_WEIGHT * self.appearance),
            found.layout * (_LAYOUT_WEIGHT * self.appearance),
        ]
        return np.concatenate(parts if features.embedding is None else [*parts, _EMBEDDING_WEIGHT * features.embedding])


class _Augmentation(NamedTuple):
    sample: int
    mirrored: bool
    turn: float


def _augmentations(count: int, settings: VladSettings, random: np.random.Generator) -> list[_Augmentation]:
    """Every sample both ways round, and with `rotation` at even turns from a random first one; in random order."""
    steps = np.arange(_TURNS) + random.random((count, 1)) if settings.rotation else np.zeros((count, 1))
    augmentations = [
        _Augmentation(i, mirrored, step * 360 / _TURNS)
        for i in range(count)
        for step in steps[i]
        for mirrored in (False, True)
    ]
    return [augmentations[row] for row in random.permutation(len(augmentations))]


def _encoded(
    objects: Sequence[ObjectFeatures],
    augmentations: list[_Augmentation],
    settings: VladSettings,
    random: np.random.Generator,
) -> tuple[Encoder, Projection, np.ndarray]:
    """Learn words and axes from the first poses, and give a point for each pose."""
    found = [
        describe(objects[i].crop.posed(mirrored=mirrored, turn=turn))
        for i, mirrored, turn in augmentations[:_MOST_FOR_WORDS]
    ]
    shape = learn_vocabulary([each.shape for each in found], settings.words, random)
    surface = learn_vocabulary([each.surface for each in found], settings.words, random)
    encoder = Encoder(shape, surface, settings.appearance)

    def vectors(some: list[_Augmentation]) -> np.ndarray:
        return np.array([encoder(objects[index], mirrored, turn) for index, mirrored, turn in some])

    # The long vectors are projected as they are made, so memory stays small however many there are.
    first = vectors(augmentations[:_MOST_FOR_AXES])
    projection = Projection.fit(first)
    rest = (
        projection(vectors(augmentations[at : at + _CHUNK])) for at in range(len(first), len(augmentations), _CHUNK)
    )
    return encoder, projection, np.vstack([projection(first), *rest])


class VladClassifier(msgspec.Struct, frozen=True, tag="shape"):
    """A classifier of VLAD vectors (Jegou et al., 2010), by a least-squares SVM.

    Look-alikes that differ only in size form a family. The SVM has one output for each family, and within it a class is
    told by its `sizes`: the mean and deviation of the logarithm.
    """

    encoder: Encoder
    projection: Projection
    kernel: KernelMap
    weights: np.ndarray
    families: np.ndarray
    sizes: np.ndarray
    handed: list[bool]

    def __post_init__(self) -> None:
        (axes, length), words = self.projection.axes.shape, (self.encoder.shape, self.encoder.surface)
        if not (
            all(each.shape[1:] == (LENGTH,) for each in words)
            and self.projection.centre.shape == (length,)
            and length >= sum(each.size for each in words) + LAYOUT_LENGTH
            and self.kernel.landmarks.shape == (len(self.weights), axes + 1)
            and np.array_equal(np.unique(self.families), np.arange(self.weights.shape[1]))
            and self.sizes.shape == (len(self.handed), 2) == (len(self.families), 2)
        ):
            raise ValueError("the classifier's arrays do not agree")

    @property
    def classes(self) -> int:
        """How many it tells apart."""
        return len(self.families)

    @classmethod
    def fit(
        cls,
        objects: Sequence[ObjectFeatures],
        classes: np.ndarray,
        groups: np.ndarray,
        settings: VladSettings,
        random: np.random.Generator,
    ) -> tuple["VladClassifier", dict[int, Prediction]]:
        """Train on objects with (N,) class indices. Also gives their predictions from cross-validation, by index.

        Objects of one group stay in one fold.
        """
        augmentations = _augmentations(len(objects), settings, random)
        sample_of, is_mirrored = np.array([pose[:2] for pose in augmentations]).T
        encoder, projection, points = _encoded(objects, augmentations, settings, random)
        # Poses are in random order, so the first are a fair choice.
        kernel = KernelMap.fit(points[:_MOST_LANDMARKS])
        machine, folds = LeastSquares(kernel, points), deal_folds(classes, groups, settings.folds, random)
        as_shown = np.lexsort((sample_of, is_mirrored))[
            : len(augmentations) // 2 : len(augmentations) // 2 // len(objects)
        ]

        def fitted(handed: np.ndarray, families: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            used = ~handed[classes[sample_of]] | (is_mirrored == 0)
            weights, outputs = machine.fit(used, families[classes[sample_of]], folds[sample_of])
            return weights, outputs[as_shown]

        handed, families = np.zeros(classes.max() + 1, bool), np.arange(classes.max() + 1)
        sizes = look_alikes.size_ranges(classes, np.array([features.crop.size for features in objects]))
        weights, outputs = fitted(handed, families)
        if look_alikes.any_alike(classes, outputs):
            handed = look_alikes.handed(classes, outputs, fitted(~handed, families)[1])
            weights, outputs = fitted(handed, families) if handed.any() else (weights, outputs)
            families = look_alikes.families(classes, outputs, sizes, [features.crop.silhouette for features in objects])
            weights, outputs = fitted(handed, families) if families.max() < classes.max() else (weights, outputs)
        method = cls(encoder, projection, kernel, weights, families, sizes, handed.tolist())
        same_fold = folds[:, None] == folds[sample_of[:_MOST_LANDMARKS]]
        novelty = 1 - np.where(same_fold, 0, kernel(points[as_shown])).max(axis=1)
        return method, dict(enumerate(map(method._prediction, outputs, novelty, objects)))

    def _prediction(self, outputs: np.ndarray, novelty: float, features: ObjectFeatures) -> Prediction:
        best, *others = np.sort(outputs)[::-1].tolist()
        members = np.flatnonzero(self.families == outputs.argmax())
        misfits = np.abs(np.log(features.crop.size) - self.sizes[members, 0]) / self.sizes[members, 1].mean()
        leads = [best - max(others, default=0), *(np.diff(np.sort(misfits))[:1] / 4)]
        return Prediction(int(members[misfits.argmin()]), float(min(leads)), best - _NOVELTY_WEIGHT * float(novelty))

    def predict(self, features: ObjectFeatures) -> Prediction:
        """The likeliest class of one object."""
        vector = self.encoder(features)
        if vector.shape != self.projection.centre.shape:
            raise OccamError("the model's backbone does not fit the rest of it; train it again")
        similarity = self.kernel(self.projection(vector[None]))[0]
        return self._prediction(similarity @ self.weights, 1 - similarity.max(), features)

    def notes(self, index: int) -> list[str]:
        """What tells a class from its look-alikes, in words."""
        by_size = np.count_nonzero(self.families == self.families[index]) > 1
        return ["told from its mirror image"] * self.handed[index] + ["told by its size"] * bool(by_size)
