"""Runs other models over the stored observations. The store is left as it is."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from occam.host.agent.model_set import ModelSet
from occam.host.cluster import workers_at
from occam.host.job.answer import Answer
from occam.host.store.store import open_store
from occam.host.store.tags import Filter
from occam.shared.errors import OccamError
from occam.shared.observation.observation import Observation

log = logging.getLogger(__name__)
# The models travel with each task to a cluster, so a task is many observations.
_BATCH = 32


def _answer_again(model_set: ModelSet, batch: Sequence[tuple[Answer, bytes]]) -> list[Answer]:
    answers = []
    for old, content in batch:
        try:
            answers.append(model_set.answer(old, Observation.from_bytes(content)))
        except OccamError as damage:
            answers.append(Answer(old.rig, old.epoch, old.seq, old.source, old.utc_ns, errors=[str(damage)]))
    return answers


def rerun(state: Path, chosen: Filter, model_set: ModelSet, cluster: str | None) -> Iterator[Answer]:
    """The models' answers to the chosen observations, in order. Those that are no longer stored are left out."""
    without = 0

    def kept() -> Iterator[tuple[Answer, bytes]]:
        nonlocal without
        for stored in store.stored(chosen):
            if content := store.observation(stored.id):
                yield stored.answer, content
            without += not content

    with open_store(state, create=False) as store, workers_at(cluster) as workers:
        for answers in workers.map(partial(_answer_again, model_set), itertools.batched(kept(), _BATCH)):
            yield from answers
    if without:
        log.warning("%d results were left out: they failed, or their observations are no longer stored", without)
