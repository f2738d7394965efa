"""Renames a job's classes, or takes them out, with no samples at hand."""

from collections.abc import Mapping

import tomlkit
from msgspec.structs import replace

from occam.host.job.job import Job
from occam.host.job.training import learn_words
from occam.host.models.findings import UNKNOWN
from occam.shared.errors import OccamError


def _rekeyed[Value](values: Mapping[str, Value], old: str, new: str | None) -> dict[str, Value]:
    return {new if key == old and new else key: value for key, value in values.items() if new or key != old}


def _rules(text: str, old: str, new: str | None) -> str:
    document = tomlkit.parse(text)
    for table in (each for kind in ("expect", "pick") for each in document.get(kind, ()) if each["label"] == old):
        if new is None:
            raise OccamError(f"the job's rules name {old}; take it out of them first")
        table["label"] = new
    return document.as_string()


def relabelled(job: Job, old: str, new: str | None) -> Job | None:
    """The job with a class under a `new` name, or with none, without that class. None if no class is left."""
    if new in job.labels:
        raise OccamError(f"the job has a {new} already")
    classes = [
        replace(
            each, label=new if each.label == old and new else each.label, held_out=_rekeyed(each.held_out, old, new)
        )
        for each in job.classes
        if new or each.label != old
    ]
    rules, gauge, words = _rules(job.rules, old, new), job.gauge, job.words
    if all(each.label == UNKNOWN for each in classes):
        return None
    if words and old in words.labels:
        words = (
            replace(words, labels=[new if each == old else each for each in words.labels])
            if new
            else learn_words(classes, {}, 0)
        )
    if gauge:
        gauge = replace(gauge, samples=_rekeyed(gauge.samples, old, new), faces=_rekeyed(gauge.faces, old, new))
    return replace(job, classes=sorted(classes, key=lambda each: each.label), words=words, gauge=gauge, rules=rules)
