"""Learns one class from its own samples alone: its views, and whether it needs words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from occam.host.job.categories import CategoryExample
from occam.host.job.comparison import compare
from occam.host.job.data import TrainingSample
from occam.host.job.job import TaughtClass
from occam.host.job.views import Appearance, View
from occam.host.models.findings import UNKNOWN
from occam.shared.contours.chains import Contours

# Kinships under which words help with a category, and under which it needs them.
_LOOSE, _VARYING = 0.85, 0.56
# Usual shares under which a dropped object needs them too, and under which nothing can be learnt.
_LEAST_USUAL, _NOTHING_ALIKE = 0.5, 0.3


@dataclass(frozen=True, eq=False)
class TrainingInstance:
    """One object in a sample: its contours, and the view made of them."""

    shown: TrainingSample
    member: str
    contours: Contours
    view: View


@dataclass(frozen=True, eq=False)
class ClassTraining:
    """What was learnt of one class.

    `views` are all that were made, and not only those kept; `sources` has each one's sample. An `odd` sample is unlike
    the rest. `usual` is the median similarity of a sample to its nearest.
    """

    taught: TaughtClass
    samples: list[TrainingInstance]
    views: list[View]
    sources: list[TrainingInstance]
    odd: list[bool]
    usual: float = 1.0


def _examples(samples: Sequence[TrainingInstance]) -> list[CategoryExample]:
    return [
        CategoryExample.of(each.contours, each.shown.observation, each.member)
        for each in samples
        if each.shown.observation.preview
    ]


def learn_class(label: str, samples: list[TrainingInstance], *, countered: bool) -> ClassTraining:
    """Learn a class's views, and whether it varies. If `countered`, the data has enough counter-examples."""
    if label == UNKNOWN:
        views = [each.view for each in samples]
        return ClassTraining(
            TaughtClass(label, Appearance(views), examples=_examples(samples)),
            samples,
            views,
            samples,
            [False] * len(views),
        )
    found = compare(
        [each.view for each in samples], np.unique([each.member for each in samples], return_inverse=True)[1]
    )
    # Members of a category are shown upright, or in a folder each.
    category = not found.any_way_up or len({each.member for each in samples}) < len(samples)
    varies = found.class_similarity < (_LOOSE if countered else _VARYING) if category else found.usual < _LEAST_USUAL
    kept = [found.views[index] for index in found.chosen]
    # Views of a class that varies still find the very members that were shown, even among others.
    appearance = Appearance(kept) if varies else Appearance(kept, found.tolerance, found.usual)
    examples = _examples(samples) if varies or (category and found.class_similarity < _LOOSE) else []
    taught = TaughtClass(label, appearance, varies, found.any_way_up, examples)
    whole = np.flatnonzero(~found.partial).tolist()
    odd = (found.similarity[: len(samples)].max(axis=1) < found.usual - 0.25).tolist()
    warnings = [
        f"{each.shown.name}: shows only part of the outline, so it is left out"
        for each, piece in zip(samples, found.partial, strict=False)
        if piece
    ]
    return ClassTraining(
        replace(taught, warnings=warnings),
        samples,
        [found.views[i] for i in whole],
        [samples[i % len(samples)] for i in whole],
        odd,
        found.usual,
    )


def too_unlike(learnt: Sequence[ClassTraining], others: Sequence[TaughtClass]) -> list[str]:
    """The labels whose samples have too little in common to be learnt.

    A class that varies can be checked only against another that does.
    """
    wordy = sum(bool(each.examples) for each in (*others, *(own.taught for own in learnt)))
    return [each.taught.label for each in learnt if each.usual < (_NOTHING_ALIKE if wordy > 1 else _LEAST_USUAL)]
