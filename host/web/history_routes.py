"""The API for stored results."""

import math
from functools import partial
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Query, Response
from fastapi import Path as InPath
from pydantic import BaseModel, Field

from occam.host.job.answer import Answer
from occam.host.outputs.evidence import evidence_of
from occam.host.outputs.stats import Latest
from occam.host.store.store import Store, open_store
from occam.host.store.summary import summarise
from occam.host.store.tags import Filter
from occam.host.teaching.library import DEFAULT
from occam.host.teaching.samples import DataFolder, checked_name, spelt_as
from occam.host.web.pictures import result_view
from occam.host.web.replies import NOTHING, as_jpeg, as_json
from occam.host.web.workbench import Workbench
from occam.shared.errors import OccamError
from occam.shared.observation.observation import Observation

type Chosen = Annotated[Filter, Depends(Filter)]
_LARGEST_ID = 2**62
type Id = Annotated[int, InPath(ge=0, le=_LARGEST_ID)]
_BINS = 48


class Correction(BaseModel):
    """The right label for a result, or for its `object` with this number, from 1."""

    label: str
    object: Annotated[int, Field(ge=1)] | None = None


class Remark(BaseModel):
    """A note on a result, and whether it is pinned. What is left out stays as it is."""

    note: Annotated[str, Field(max_length=2000)] | None = None
    pinned: bool | None = None


def _amend_label(store: Store, number: int, which: int | None, label: str | None) -> Answer:
    answer = store.get(number).answer
    if which is None and label and len(answer.objects) > 1:
        raise OccamError(f"this result has {len(answer.objects)} objects; say which one is wrong")
    if which is not None and not 1 <= which <= len(answer.objects):
        raise OccamError(f"this result has no object {which}")
    if len(answer.objects) < 2:
        return store.amend(number, corrected=label)
    others = {each: own for each, own in answer.corrections.items() if which not in (None, each)}
    return store.amend(number, corrected=None, corrections=others | ({which: label} if which and label else {}))


def history_routes(bench: Workbench) -> APIRouter:
    """The routes under `/api/history`."""
    routes = APIRouter(prefix="/api/history", tags=["History"])
    # A connection belongs to one thread, and each request may be on another.
    opened = partial(open_store, bench.library.state, create=False)

    @routes.get("")
    def page(
        chosen: Chosen,
        count: Annotated[int, Query(ge=1, le=500)] = 24,
        before: Annotated[int | None, Query(ge=0, le=_LARGEST_ID)] = None,
    ) -> Response:
        """Stored results, the newest first. For the next page, give the last one's id as `before`."""
        with opened() as store:
            return as_json(store.latest(chosen, count, before))

    @routes.get("/counts")
    def counts(chosen: Chosen) -> Response:
        """Pairs of a span's start and how many results match in it; all rigs and labels; and yield and causes."""
        with opened() as store:
            rigs, labels = store.names()
            summary = summarise(store, chosen, _BINS)
        pairs = [(each.start_ns, each.answers) for each in summary.periods]
        return as_json({"counts": pairs, "rigs": rigs, "labels": labels, **msgspec.structs.asdict(summary)})

    @routes.get("/{number}")
    def scene(number: Id) -> Response:
        """One result, in the form of `/api/live`."""
        with opened() as store:
            content = store.observation(number)
            seen = Observation.from_bytes(content) if content else None
            return as_json(result_view(Latest(number, store.get(number).answer, seen)))

    @routes.get("/{number}/preview")
    def preview(number: Id) -> Response:
        """Its preview as a JPEG, or 204."""
        with opened() as store:
            content = store.observation(number)
        jpeg = content and Observation.from_bytes(content).preview
        return as_jpeg(jpeg) if jpeg else Response(status_code=NOTHING)

    @routes.get("/{number}/evidence")
    def evidence(number: Id) -> Response:
        """Its whole picture with the faults drawn, as a JPEG; or 204."""
        with opened() as store:
            jpeg = store.evidence(number)
        return as_jpeg(jpeg) if jpeg else Response(status_code=NOTHING)

    @routes.patch("/{number}", status_code=NOTHING)
    def remark(number: Id, request: Remark) -> None:
        """Give it a note, or pin it. One that is pinned keeps its picture, and never expires."""
        with opened() as store:
            answer = store.amend(number, **request.model_dump(exclude_none=True))
            if (
                answer.pinned
                and not store.evidence(number)
                and (jpeg := evidence_of(answer, store.observation(number)))
            ):
                store.add_evidence(number, jpeg, math.inf)

    @routes.put("/{number}/label")
    def correct(number: Id, correction: Correction) -> Response:
        """Give the right label.

        `learnt` says whether it joined the samples of its `rig`'s job, and if not, `reason` why.
        """
        label, which = checked_name(correction.label), correction.object
        with opened() as store:
            rig = next(
                (
                    key
                    for key, each in bench.agent.stats.items()
                    if each.subscriber.name == store.get(number).answer.rig
                ),
                None,
            )
            label = spelt_as(label, bench.agent.registry.loaded(rig).labels if rig else ())
            answer, reason = _amend_label(store, number, which, label), "this agent no longer follows its rig"
            if rig and answer.job not in (None, bench.agent.registry.loaded(rig).job, DEFAULT):
                reason = f"it was answered by the job {answer.job}; switch to that first"
            elif rig:
                which = which if len(answer.objects) > 1 else None
                reason = DataFolder(bench.own_job(rig).samples).add_correction(
                    answer, which, store.observation(number), label
                )
        return as_json({"learnt": not reason, "reason": reason, "rig": rig, "label": label})

    @routes.delete("/{number}/label", status_code=NOTHING)
    def undo(number: Id, which: Annotated[int | None, Query(alias="object")] = None) -> None:
        """Undo a correction, and remove the sample that it added."""
        with opened() as store:
            before = store.get(number).answer
            _amend_label(store, number, which, None)
        for job in bench.library.all():
            for each in [which] if which and len(before.objects) > 1 else [None, *before.corrections]:
                DataFolder(job.samples).undo_correction(before, each)

    return routes
