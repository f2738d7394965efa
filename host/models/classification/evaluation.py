"""Accuracy over random half-and-half splits (section 4 of the occluding-contour paper)."""

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from occam.host.cluster import workers_at
from occam.host.drawing import Picture, sheet
from occam.host.models.classification.data import LabelledSample, list_classifier_data, read_labelled
from occam.host.models.classification.settings import CLASSIFIER_PRESETS, ClassifierSettings
from occam.host.models.classification.splits import deal_folds
from occam.host.models.classification.training import fit_classifier, with_backbone
from occam.host.models.data import Data, DataItem, name_of
from occam.shared.compute.workers import Progress, silent
from occam.shared.errors import OccamError
from occam.shared.settings import choose

_MOST_SHOWN = 60
type SplitUnit = Literal["picture", "object"]
type Predictions = list[dict[int, str]]
"""For each split, the label that each of its test samples was given, by the sample's index."""


@dataclass(frozen=True, eq=False)
class Accuracy:
    """A classifier's accuracy in %: the `mean` over the `splits`, and their standard deviation as `spread`.

    `by` is what stayed whole in a split. `confusion[true][given]` counts the answers of all splits, and `mistakes`
    shows the commonest wrong ones.
    """

    by: SplitUnit
    mean: float
    spread: float
    splits: list[float]
    confusion: dict[str, dict[str, int]] = field(repr=False)
    mistakes: Picture = field(repr=False)


def halves(listed: Sequence[DataItem], *, by_object: bool, splits: int, seed: int) -> list[np.ndarray]:
    """Split the samples in half, class by class, so many times. Each split is (N,) bool, true for the test half."""
    labels = np.array([each.label for each in listed])
    groups = np.array([each.object if by_object and each.object else each.name for each in listed])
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
    """Train on one half, or on so many `examples` of each class from it, and name the other half's samples."""
    seen: Counter[str] = Counter()
    chosen = []
    for index in np.random.default_rng(seed).permutation(np.flatnonzero(~is_test)):
        seen[samples[index].label] += 1
        if examples is None or seen[samples[index].label] <= examples:
            chosen.append(index)
    classifier = fit_classifier([samples[index] for index in sorted(chosen)], settings, seed=seed)
    return {
        index: classifier.name(samples[index].features, closed=True)[0] for index in np.flatnonzero(is_test).tolist()
    }


def accuracy_of(samples: Sequence[LabelledSample], answers: Predictions, by: SplitUnit) -> Accuracy:
    """Sum up the answers of all splits."""
    scores = [100 * float(np.mean([samples[i].label == label for i, label in split.items()])) for split in answers]
    counts = Counter((samples[index].label, label) for split in answers for index, label in split.items())
    labels = sorted({each.label for each in samples})
    mean, spread = float(np.mean(scores)), float(np.std(scores, ddof=len(scores) > 1))
    confusion = {true: {given: counts[true, given] for given in labels} for true in labels}
    each = [round(score, 1) for score in scores]
    return Accuracy(by, round(mean, 1), round(spread, 1), each, confusion, Picture(_mistakes_sheet(samples, answers)))


def _mistakes_sheet(samples: Sequence[LabelledSample], answers: Predictions) -> np.ndarray:
    """The commonest mistakes first, each object as the classifier saw it."""
    wrong = Counter((i, label) for split in answers for i, label in split.items() if label != samples[i].label)
    panels = []
    for (index, label), times in wrong.most_common(_MOST_SHOWN):
        crop = samples[index].features.crop
        picture = np.where(crop.silhouette > 127, crop.picture // 4 * 3 + 64, crop.picture // 4)
        panels.append((f"{samples[index].label} as {label} x{times}", picture))
    return sheet(panels or [("no mistakes", np.zeros((1, 1), np.uint8))], side=224, columns=6)


def evaluate_classifier(
    data: Data,
    *,
    splits: int = 10,
    by: SplitUnit | None = None,
    examples: int | None = None,
    preset: str | ClassifierSettings = "default",
    backbone: str | Path | None = None,
    seed: int = 0,
    cluster: str | None = None,
    progress: Progress = silent,
    **changes: Any,
) -> Accuracy:
    """Measure a classifier's settings on random half-and-half splits of the data.

    Parameters
    ----------
    data, preset, backbone, progress, **changes
        As for `train_classifier`.
    splits : int
        How many. The same `seed` gives the same splits under any settings.
    by : "object" or "picture", optional
        What stays on one side of a split. By default objects, where the data names them.
    examples : int, optional
        Train on only so many samples of each class.
    cluster : str, optional
        The address of a Dask scheduler to work on.
    """
    settings, network = with_backbone(choose(CLASSIFIER_PRESETS, preset, changes), backbone)
    listed = list_classifier_data(data)
    named = any(each.object for each in listed)
    if by not in (None, "picture", "object") or splits < 1:
        raise OccamError("splits must be 1 or more, and by picture or by object")
    if by == "object" and not named:
        raise OccamError(f"{name_of(data)}: names no objects; arrange it as LABEL/OBJECT/SAMPLE, or use --by picture")
    by = by or ("object" if named else "picture")
    tests = halves(listed, by_object=by == "object", splits=splits, seed=seed)
    progress(f"{len(listed)} samples, {splits} splits")
    samples = read_labelled(listed, settings, network)
    tasks = [partial(answer_split, samples, test, settings, seed + n, examples) for n, test in enumerate(tests)]
    with workers_at(cluster) as workers:
        return accuracy_of(samples, list(workers.map(operator.call, tasks)), by)
