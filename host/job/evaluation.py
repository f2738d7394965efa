"""Scores a job's answers against true boxes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from occam.host.job.job import Job
from occam.host.models.boxes import overlaps
from occam.host.models.coco import TrueObject, read_objects
from occam.host.models.file import as_model
from occam.host.models.findings import UNCOVERED, UNKNOWN, SceneObject
from occam.host.models.truth import find_samples, run_on_truth

_LEAST_OVERLAP = 0.5
# Visible shares from which an object must be found, may be called uncovered, and should be.
_WANTED, _NEARLY_CLEAR, _CLEAR = 0.7, 0.9, 0.98

type _Pair = tuple[SceneObject, TrueObject | None]


class Rates(msgspec.Struct):
    """F1, precision and recall, in %."""

    f1: float
    precision: float
    recall: float


class JobScores(Rates):
    """A job's rates overall and for each class, in %.

    `eer` is the recall of as many of the surest answers as there are objects. `clear_precision` and `clear_recall` are
    for saying that an object is uncovered.
    """

    eer: float
    clear_precision: float
    clear_recall: float
    classes: dict[str, Rates]


def _percent(part: int, whole: int) -> float:
    return round(100 * part / max(whole, 1), 1)


def _paired(found: Sequence[SceneObject], true: Sequence[TrueObject]) -> Iterator[_Pair]:
    """Each named object, the surest first, with the true one of its label that it overlaps by half."""
    free = list(true)
    for each in sorted((each for each in found if each.label != UNKNOWN), key=lambda each: -each.score):
        boxes = np.array([(other.box, other.whole_box) for other in free]).reshape(-1, 4)
        shares = overlaps(np.array(each.box), boxes).reshape(-1, 2).max(axis=1) * [
            other.label == each.label for other in free
        ]
        yield each, free.pop(int(shares.argmax())) if shares.max(initial=0) >= _LEAST_OVERLAP else None


def _rates(pairs: Sequence[_Pair], objects: Sequence[TrueObject]) -> Rates:
    right, wrong = sum(bool(true and true.visible >= _WANTED) for _, true in pairs), sum(not true for _, true in pairs)
    wanted = sum(each.visible >= _WANTED for each in objects)
    return Rates(_percent(2 * right, right + wrong + wanted), _percent(right, right + wrong), _percent(right, wanted))


def score(
    truth: Mapping[str, Sequence[TrueObject]], found: Mapping[str, Sequence[SceneObject]], labels: Sequence[str]
) -> JobScores:
    """Score found objects against true ones. Those mostly covered need not be found, and `unknown` is no error."""
    pairs = [pair for name, own in found.items() for pair in _paired(own, truth[name])]
    objects = [each for own in truth.values() for each in own]
    wanted = sum(each.visible >= _WANTED for each in objects)
    # Among equal scores misses come first, so ties earn nothing.
    ranked = sorted((-each.score, bool(true)) for each, true in pairs if not true or true.visible >= _WANTED)
    clear = [true.visible if true else 0 for each, true in pairs if (each.visible or 0) >= UNCOVERED]
    return JobScores(
        **msgspec.structs.asdict(_rates(pairs, objects)),
        eer=_percent(sum(hit for _, hit in ranked[:wanted]), wanted),
        clear_precision=_percent(sum(share >= _NEARLY_CLEAR for share in clear), len(clear)),
        clear_recall=_percent(sum(share >= _CLEAR for share in clear), sum(each.visible >= _CLEAR for each in objects)),
        classes={
            label: _rates(
                [pair for pair in pairs if pair[0].label == label], [each for each in objects if each.label == label]
            )
            for label in labels
        },
    )


def evaluate_job(
    job: Job | str | Path, truth: str | Path, *, images: str | Path | None = None, cluster: str | None = None
) -> JobScores:
    """Score a job, or its file, at its own threshold against the true boxes in a COCO file.

    `images` is the samples' folder, if they are not beside that file or in a folder of its name. `cluster` is the
    address of a Dask scheduler to work on.
    """
    model = as_model(job, Job)
    objects, boxes = read_objects(Path(truth), model.labels)
    samples = find_samples(Path(truth), objects, images)
    if not cluster:
        model.prepare()
    answers = run_on_truth(samples, model.settings.observe, model.run, cluster)
    counted = {
        name: [
            each for each, true in _paired(answer.objects, objects[name]) if true or not boxes.in_crowd(name, each.box)
        ]
        for name, answer in answers.items()
    }
    return score(objects, counted, model.labels)
