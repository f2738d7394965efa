"""Runs other models over the stored observations. The store is left as it is."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from functools import partial

from occam.host.agent.model_set import ModelSet
from occam.host.job.answer import Answer
from occam.host.store.store import Filter, Store
from occam.shared.compute.workers import Workers
from occam.shared.errors import OccamError
from occam.shared.observation.observation import Observation

log = logging.getLogger(__name__)
# The models travel with each job to a cluster, so a job is many observations.
_JOB_SIZE = 32


def _answer_again(model_set: ModelSet, job: Sequence[tuple[Answer, bytes]]) -> list[Answer]:
    answers = []
    for old, content in job:
        try:
            answers.append(model_set.answer(old, Observation.from_bytes(content)))
        except OccamError as damage:
            answers.append(Answer(old.rig, old.epoch, old.seq, old.source, old.utc_ns, errors=[str(damage)]))
    return answers


def rerun(store: Store, chosen: Filter, model_set: ModelSet, workers: Workers) -> Iterator[Answer]:
    without = 0

    def kept() -> Iterator[tuple[Answer, bytes]]:
        nonlocal without
        for stored in store.stored(chosen):
            if content := store.observation(stored.id):
                yield stored.answer, content
            without += not content

    for answers in workers.map(partial(_answer_again, model_set), itertools.batched(kept(), _JOB_SIZE)):
        yield from answers
    if without:
        log.warning("%d results were left out: they failed, or their observations are no longer stored", without)
