"""Tries a job's views on samples that they were not made from."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from occam.host.job.explanation import NEAR
from occam.host.job.job import Job, TaughtClass
from occam.host.job.learning import ClassTraining, TrainingInstance, learn_class
from occam.host.models.findings import UNKNOWN, SceneObject
from occam.shared.compute.workers import in_parallel
from occam.shared.errors import OccamError

_SURE, _TYPICAL_LEEWAY = 0.9, 0.1


def true_counter_examples(found: ClassTraining, classes: Sequence[TaughtClass], unit: float) -> ClassTraining:
    """Learn the counter-examples again, less those from `empty` scenes that are really a taught object."""
    searcher = Job(list(classes), unit).searcher

    def is_taught(sample: TrainingInstance) -> bool:
        _, fits, explanation = searcher.search(sample.view.as_scene())
        typical = explanation.cues[:, NEAR] > searcher.packed.usual[fits.views] - _TYPICAL_LEEWAY
        return bool((explanation.kept & typical & (explanation.scores > _SURE)).any())

    return learn_class(
        UNKNOWN, [each for each in found.samples if each.shown.label == UNKNOWN or not is_taught(each)], countered=False
    )


def held_out_objects(
    learnt: Sequence[ClassTraining], others: Sequence[TaughtClass], unit: float
) -> list[list[list[SceneObject]]]:
    """For each class and sample, what is found in it by all views but those of the same member."""
    if not learnt:
        return []
    trial = Job(
        [
            *(replace(each.taught, appearance=replace(each.taught.appearance, views=each.views)) for each in learnt),
            *others,
        ],
        unit,
    )
    members = np.array([f"{source.shown.label}/{source.member}" for each in learnt for source in each.sources])
    members = np.append(members, [""] * (len(trial.views) - len(members)))
    trial.prepare()

    def find(sample: TrainingInstance) -> list[SceneObject]:
        return trial.fitted(sample.contours, allowed=members != f"{sample.shown.label}/{sample.member}")[0]

    return [list(in_parallel(find, each.samples)) for each in learnt]


def outliers_of(learnt: ClassTraining, found: Sequence[Sequence[SceneObject]]) -> dict[int, str]:
    """What is wrong with each sample that is unlike the rest of its class, and is well explained otherwise."""
    wrong = {}
    for index, objects in enumerate(found):
        sure = [each.label for each in objects if each.score > _SURE]
        if learnt.odd[index] and len(sure) > 1:
            wrong[index] = "shows two objects or more"
        elif learnt.odd[index] and sure and sure[0] != learnt.taught.label:
            wrong[index] = f"looks like {sure[0]}"
    return wrong


def check_held_out_recall(taught: TaughtClass, share: float) -> None:
    """Refuse a class that was found in no more than this share of its own samples, and say what to do."""
    if taught.label == UNKNOWN or taught.right > share * taught.samples:
        return
    mistaken = Counter(taught.held_out) - Counter({taught.label: taught.samples})
    found = f"{taught.label} was found in only {taught.right} of its {taught.samples} samples when each was held out"
    if (rival := mistaken.most_common(1)[0][0]) != UNKNOWN:
        raise OccamError(
            f"{found}, and is taken for {rival}; show the sides on which they differ, or give them one name"
        )
    raise OccamError(f"{found}; show each way that it rests at least twice, and keep look-alikes out of other folders")
