"""The API for watching and steering rigs."""

import asyncio
import time

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from occam.host.agent.agent import Agent
from occam.host.web.pictures import raw_frames, result_view
from occam.host.web.replies import NOTHING, as_json

_LONGEST_WAIT_S, _GLANCE_S = 2.0, 0.01


class RigChoice(BaseModel):
    """A request about one followed rig."""

    rig: str


class SettingsChange(RigChoice):
    """A request to apply `key=value` changes to a rig."""

    changes: list[str]


def rig_routes(agent: Agent) -> APIRouter:
    """The routes for rigs and their newest results."""
    routes = APIRouter(prefix="/api", tags=["Rigs"])

    @routes.get("/rigs")
    async def rigs() -> Response:
        """Each followed rig, and how its stream is doing. Other routes take its `rig`."""
        return as_json(
            [
                {
                    "rig": rig,
                    "name": rig_stats.subscriber.name,
                    "up": rig_stats.up,
                    "complaint": rig_stats.subscriber.complaint,
                    "quality": rig_stats.quality,
                    "problems": [*agent.registry.model_sets[rig].errors, *agent.problems],
                    "rate_hz": rig_stats.rate.hz,
                    "latency_s": rig_stats.latency_s,
                    "backlog": rig_stats.subscriber.backlog,
                    "gaps": rig_stats.gaps,
                    "lost": rig_stats.lost,
                    "models": [binding.loaded.name for binding in agent.registry.model_sets[rig].bindings],
                }
                for rig, rig_stats in agent.stats.items()
            ]
        )

    @routes.get("/live")
    async def live(rig: str, after: int = 0) -> Response:
        """The rig's newest result, unless its id is `after`; 204 if none comes within 2 s."""
        rig_stats, deadline = agent.rig_stats(rig), time.monotonic() + _LONGEST_WAIT_S
        while not (latest := rig_stats.latest) or latest.id == after:
            if time.monotonic() > deadline:
                return Response(status_code=NOTHING)
            await asyncio.sleep(_GLANCE_S)
        return as_json(await run_in_threadpool(result_view, latest.id, latest.answer, latest.observation))

    @routes.get("/status")
    def status(rig: str) -> Response:
        """As `occam rig status --json`."""
        return as_json(agent.remote(rig).status())

    @routes.post("/trigger")
    def trigger(choice: RigChoice) -> Response:
        """Capture now. The result, with the models' answers, also comes through `/api/live`."""
        return as_json(agent.remote(choice.rig).trigger().blank_answer())

    @routes.post("/settings", status_code=NOTHING)
    def settings(change: SettingsChange) -> None:
        """Apply `key=value` changes, as `occam rig set`."""
        agent.remote(change.rig).set(*change.changes)

    @routes.post("/frames")
    def frames(choice: RigChoice) -> Response:
        """Capture now, and give each raw frame and its shadows as data URLs."""
        return as_json(raw_frames(agent.remote(choice.rig).stack()))

    return routes
