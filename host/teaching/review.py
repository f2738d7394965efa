"""What a new version of a job would change among the stored answers."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from occam.host.job.answer import Answer
from occam.host.job.calibration.camera import Calibration
from occam.host.job.job import Job
from occam.host.models.findings import EMPTY, UNKNOWN, SceneObject, largest_label
from occam.host.store.store import open_store
from occam.host.store.tags import Filter
from occam.shared.errors import OccamError
from occam.shared.observation.observation import Observation

_MOST_ANSWERS, _MOST_LISTED = 150, 12


class Change(msgspec.Struct):
    """What the stored answer with this id said, and what it would say."""

    id: int
    before: str
    after: str


class Review(msgspec.Struct):
    """Of so many answers that were `tried`, how many are `changed`, with the latest of those `changes`.

    `unmended` are the ids of corrected ones that would still be wrong.
    """

    tried: int = 0
    changed: int = 0
    changes: list[Change] = []
    unmended: list[int] = []


def _said(objects: Sequence[SceneObject], passed: bool | None) -> str:
    return (", ".join(sorted(each.label for each in objects)) or EMPTY) + {None: "", True: " (pass)", False: " (fail)"}[
        passed
    ]


def _is_mended(answer: Answer, objects: Sequence[SceneObject]) -> bool:
    """A whole answer's correction is of its largest object. An object's is of what is found at its place."""
    for number, label in answer.corrections.items():
        own = answer.objects[number - 1]
        near = [each for each in objects if math.dist(each.centre, own.centre) < max(own.box[2:]) / 2]
        if (
            min(near, key=lambda each: math.dist(each.centre, own.centre)).label != label
            if near
            else label not in (EMPTY, UNKNOWN)
        ):
            return False
    return answer.corrected in (None, largest_label(objects)[0])


def review(job: Job, calibration: Calibration | None, state: Path, rig: str, also: Sequence[int] = ()) -> Review:
    """Answer a rig's latest stored observations anew, and `also` those with these ids."""
    found = Review()
    with open_store(state, create=False) as store:
        stored = {each.id: each for each in (*map(store.get, also), *store.latest(Filter(rig), _MOST_ANSWERS))}
        for number, each in stored.items():
            with suppress(OccamError):
                again, old = (
                    job.run(Observation.from_bytes(store.observation(number) or b""), calibration=calibration),
                    each.answer,
                )
                before, after = (
                    _said(old.objects, old.passed),
                    _said(again.objects, None if old.passed is None else again.passed),
                )
                found.tried, found.changed = found.tried + 1, found.changed + (before != after)
                found.changes += [Change(number, before, after)] * (
                    before != after and len(found.changes) < _MOST_LISTED
                )
                found.unmended += [number] * (not _is_mended(old, again.objects))
    return found
