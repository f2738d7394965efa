"""The API for watching and steering rigs."""

import asyncio
import time
from typing import Annotated

import msgspec
from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from occam.host.agent.agent import Agent
from occam.host.link.remote import Remote
from occam.host.web.frames import raw_frames
from occam.host.web.pictures import result_view
from occam.host.web.replies import NOTHING, as_json
from occam.host.web.workbench import RigChoice, Workbench

_STILL_VIEWED_S = 30.0
_LONGEST_WAIT_S, _GLANCE_S = 2.0, 0.01
_UNANSWERED, _STATUS_S = 503, 4.0


class SettingsChange(RigChoice):
    """A request to apply `key=value` changes to a rig."""

    changes: list[str]


class TriggerRequest(RigChoice):
    """A request for one capture's answer, with the caller's id for the `part`."""

    part: str | None = None
    timeout_s: Annotated[float, Field(gt=0, le=120)] | None = None
    on_edge: bool = False


def _figures(agent: Agent, rig: str) -> dict[str, object]:
    own, models = agent.stats[rig], agent.registry.loaded(rig)
    latest, link = own.latest, own.subscriber
    return {
        "rig": rig,
        "name": link.name,
        "up": own.up,
        "complaint": link.complaint,
        "quality": own.quality,
        "problems": [*models.errors, *agent.problems],
        "rate_hz": own.rate.hz,
        "latency_s": own.latency_s,
        "backlog": link.backlog,
        "gaps": own.gaps,
        "lost": own.lost,
        "passed": own.passed,
        "failed": own.rejected,
        "epoch": link.epoch,
        "latest": latest and latest.id,
        "models": [binding.loaded.name for binding in models.bindings],
        "job": models.job,
        "version": models.version,
    }


def rig_routes(bench: Workbench) -> APIRouter:
    """The routes for rigs and their newest results."""
    agent, routes = bench.agent, APIRouter(prefix="/api", tags=["Rigs"])

    @routes.get("/rigs")
    async def rigs() -> Response:
        """Each followed rig, and how its stream is doing. Other routes take its `rig`."""
        return as_json([_figures(agent, rig) for rig in agent.stats])

    @routes.get("/live")
    async def live(rig: str, after: int = 0) -> Response:
        """The rig's newest result, unless its id is `after`; 204 if none comes within 2 s."""
        rig_stats, deadline = agent.rig_stats(rig), time.monotonic() + _LONGEST_WAIT_S
        rig_stats.viewed_until, rig_stats.subscriber.without = deadline + _STILL_VIEWED_S, ()
        while not (latest := rig_stats.latest) or latest.id == after:
            if time.monotonic() > deadline:
                return Response(status_code=NOTHING)
            await asyncio.sleep(_GLANCE_S)
        return as_json(await run_in_threadpool(result_view, latest))

    @routes.get("/status")
    def status(rig: str) -> Response:
        """As `occam rig status --json`."""
        return as_json(Remote(agent.rig_stats(rig).subscriber.address, timeout=_STATUS_S).status())

    @routes.post("/trigger")
    def trigger(request: TriggerRequest) -> Response:
        """Capture now, and give that capture's answer with its `verdict`: PASS, FAIL, or ERROR by the deadline."""
        answer = agent.station(bench.rig(request.rig)).trigger(
            request.part, within_s=request.timeout_s, on_edge=request.on_edge
        )
        said = {"verdict": answer.verdict} | ({} if answer.epoch else {"detail": answer.errors[0]})
        return as_json(msgspec.to_builtins(answer) | said, 200 if answer.epoch else _UNANSWERED)

    @routes.post("/settings", status_code=NOTHING)
    def settings(change: SettingsChange) -> None:
        """Apply `key=value` changes, as `occam rig set`."""
        agent.remote(bench.rig(change.rig)).set(*change.changes)

    @routes.post("/frames")
    def frames(choice: RigChoice) -> Response:
        """Capture now, and give each raw frame and its shadows as data URLs, with a verdict on its LED."""
        return as_json(raw_frames(agent.remote(bench.rig(choice.rig)).stack()))

    return routes
