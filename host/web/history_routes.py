"""The API for stored results."""

from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi import Path as InPath

from occam.host.store.store import Filter, open_store
from occam.host.teaching.samples import DataFolder, checked_name
from occam.host.web.pictures import result_view
from occam.host.web.replies import NOTHING, as_jpeg, as_json
from occam.host.web.teaching_routes import Label
from occam.shared.observation.observation import Observation

type Chosen = Annotated[Filter, Depends(Filter)]
_LARGEST_ID = 2**62
type Id = Annotated[int, InPath(ge=0, le=_LARGEST_ID)]
_BINS = 48


def history_routes(state: Path, data: DataFolder) -> APIRouter:
    """The routes under `/api/history`."""
    routes = APIRouter(prefix="/api/history", tags=["History"])
    # A connection belongs to one thread, and each request may be on another.
    opened = partial(open_store, state, create=False)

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
        """Pairs of a span's start and how many results match in it; and all stored rigs and labels."""
        with opened() as store:
            rigs, labels = store.names()
            return as_json({"counts": store.counts(chosen, _BINS), "rigs": rigs, "labels": labels})

    @routes.get("/{number}")
    def scene(number: Id) -> Response:
        """One result, in the form of `/api/live`."""
        with opened() as store:
            content = store.observation(number)
            return as_json(
                result_view(number, store.get(number).answer, Observation.from_bytes(content) if content else None)
            )

    @routes.get("/{number}/preview")
    def preview(number: Id) -> Response:
        """Its preview as a JPEG, or 204."""
        with opened() as store:
            content = store.observation(number)
        jpeg = content and Observation.from_bytes(content).preview
        return as_jpeg(jpeg) if jpeg else Response(status_code=NOTHING)

    @routes.put("/{number}/label")
    def correct(number: Id, correction: Label) -> Response:
        """Give the right label. `learnt` says whether the observation was there to join the training data."""
        label = checked_name(correction.label)
        with opened() as store:
            answer, content = store.get(number).answer, store.observation(number)
            learnt = bool(content) and data.add_correction(answer, content or b"", label)
            store.correct(number, label)
        return as_json({"learnt": learnt})

    return routes
