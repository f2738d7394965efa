"""Accuracy over random half-and-half splits (section 4 of the occluding-contour paper)."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from occam.host.drawing import sheet
from occam.host.models.classification.data import LabelledSample, SamplePath
from occam.host.models.classification.settings import ClassifierSettings
from occam.host.models.classification.splits import deal_folds
from occam.host.models.classification.training import train_classifier
from occam.shared.errors import OccamError

_MOST_SHOWN = 60
type Predictions = list[dict[int, str]]
"""For each split, the label that each of its test samples was given, by the sample's index."""


class Accuracy(msgspec.Struct):
    """Percentages: the mean over the splits, their standard deviation, and each.

    `confusion[true][given]` counts answers over all splits.
    """

    mean: float
    spread: float
    splits: list[float]
    confusion: dict[str, dict[str, int]]


def halves(listed: Sequence[SamplePath], *, by_object: bool, splits: int, seed: int) -> list[np.ndarray]:
    """For each split, whether each sample is in its test half."""
    labels = np.array([each.label for each in listed])
    groups = np.array([each.object if by_object and each.object else str(each.path) for each in listed])
    for label in np.unique(labels):
        if len(np.unique(groups[labels == label])) < 2:
            fix = "objects; add one, or use --by picture" if by_object else "samples; add some"
            raise OccamError(f"the class {label} cannot be split, as it has fewer than two {fix}")
    return [deal_folds(labels, groups, 2, np.random.default_rng([seed, split])) == 1 for split in range(splits)]


def answer_split(
    samples: Sequence[LabelledSample],
    is_test: np.ndarray,
    settings: ClassifierSettings,
    seed: int,
    examples: int | None = None,
) -> dict[int, str]:
    """Everything is fitted on the training half alone, or on so many `examples` of each class from it."""
    seen: Counter[str] = Counter()
    chosen = []
    for index in np.random.default_rng(seed).permutation(np.flatnonzero(~is_test)):
        seen[samples[index].label] += 1
        if examples is None or seen[samples[index].label] <= examples:
            chosen.append(index)
    classifier = train_classifier([samples[index] for index in sorted(chosen)], settings, seed=seed)
    return {index: classifier.name(samples[index].bag, closed=True)[0] for index in np.flatnonzero(is_test).tolist()}


def accuracy_of(samples: Sequence[LabelledSample], answers: Predictions) -> Accuracy:
    scores = [100 * float(np.mean([samples[i].label == label for i, label in split.items()])) for split in answers]
    counts = Counter((samples[index].label, label) for split in answers for index, label in split.items())
    labels = sorted({each.label for each in samples})
    mean, spread = float(np.mean(scores)), float(np.std(scores, ddof=len(scores) > 1))
    confusion = {true: {given: counts[true, given] for given in labels} for true in labels}
    return Accuracy(round(mean, 1), round(spread, 1), [round(score, 1) for score in scores], confusion)


def mistakes_sheet(samples: Sequence[LabelledSample], answers: Predictions) -> np.ndarray:
    """The commonest mistakes first, each object as the classifier saw it."""
    wrong = Counter((i, label) for split in answers for i, label in split.items() if label != samples[i].label)
    panels = []
    for (index, label), times in wrong.most_common(_MOST_SHOWN):
        crop = samples[index].bag.crop
        picture = np.where(crop.silhouette > 127, crop.picture // 4 * 3 + 64, crop.picture // 4)
        panels.append((f"{samples[index].label} as {label} x{times}", picture))
    return sheet(panels or [("no mistakes", np.zeros((1, 1), np.uint8))], side=224, columns=6)
