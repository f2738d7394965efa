"""Accuracy over random half-and-half splits (section 4 of the occluding-contour paper)."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
import numpy as np

from occam.host.classification.data import Listed, read_labelled
from occam.host.classification.settings import ClassifierSettings
from occam.host.classification.splits import deal_folds
from occam.host.classification.training import train_classifier
from occam.shared.errors import OccamError
from occam.shared.workers import Progress, silent


class Accuracy(msgspec.Struct):
    """Percentages: the mean over the splits, their standard deviation, and each."""

    method: str
    mean: float
    spread: float
    splits: list[float]


def halves(listed: Sequence[Listed], *, by_object: bool, splits: int, seed: int) -> list[np.ndarray]:
    """For each split, whether each sample is in its test half."""
    labels = np.array([each.label for each in listed])
    groups = np.array([each.object if by_object and each.object else str(each.path) for each in listed])
    for label in np.unique(labels):
        if len(np.unique(groups[labels == label])) < 2:
            fix = "objects; add one, or use --by picture" if by_object else "samples; add some"
            raise OccamError(f"the class {label} cannot be split, as it has fewer than two {fix}")
    return [deal_folds(labels, groups, 2, np.random.default_rng([seed, split])) == 1 for split in range(splits)]


def compare(
    listed: Sequence[Listed],
    methods: Mapping[str, ClassifierSettings],
    tests: Sequence[np.ndarray],
    *,
    seed: int = 0,
    progress: Progress = silent,
) -> Iterator[Accuracy]:
    """Every method on the same splits. Vocabulary and SVM parameters come from each training half alone."""
    for method, settings in methods.items():
        progress(f"{method}: reading {len(listed)} samples")
        samples, scores = read_labelled(listed, settings), []
        for split, is_test in enumerate(tests):
            progress(f"{method}: split {split + 1} of {len(tests)}")
            classifier = train_classifier([samples[i] for i in np.flatnonzero(~is_test)], settings, seed=seed + split)
            right = [classifier.name(samples[i].bag)[0] == samples[i].label for i in np.flatnonzero(is_test)]
            scores.append(100 * float(np.mean(right)))
        mean, spread = float(np.mean(scores)), float(np.std(scores, ddof=len(scores) > 1))
        yield Accuracy(method, round(mean, 1), round(spread, 1), [round(score, 1) for score in scores])
