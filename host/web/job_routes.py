"""The API for named jobs, their versions, and their rules."""

from contextlib import suppress
from functools import lru_cache
from typing import Annotated, cast

from fastapi import APIRouter, Response
from pydantic import Field

from occam.host.job.job import Job
from occam.host.models.file import as_model
from occam.host.store.store import open_store
from occam.host.teaching.model_store import Version
from occam.host.web.replies import NOTHING, as_json
from occam.host.web.workbench import RigChoice, Workbench
from occam.shared.errors import OccamError
from occam.shared.observation.observation import Observation

type Finite = Annotated[float, Field(ge=-1e6, le=1e6)]


class JobChoice(RigChoice):
    """A request that names a job, or gives its number."""

    job: str | int


class VersionChoice(RigChoice):
    """A request that names a version of a rig's job."""

    version: int


class RulesText(RigChoice):
    """A request with a job's rules, as TOML."""

    rules: str


class PickMark(RigChoice):
    """A pixel on an object in the result with this `id`, and the gripper, as for `occam pick`."""

    id: int
    x: Finite
    y: Finite
    angle: Finite = 0
    width: Annotated[float, Field(ge=0, le=1e4)] = 0
    finger: Annotated[float, Field(gt=0, le=1e4)] = 8


@lru_cache(maxsize=256)
def _described(version: Version) -> dict[str, object]:
    about: dict[str, object] = {"version": version.number, "utc_ns": version.path.stat().st_mtime_ns}
    with suppress(OccamError):
        job = as_model(version.path, Job)
        return about | {"labels": job.labels, "accuracy": job.accuracy, "has_rules": bool(job.rules.strip())}
    return about


def job_routes(bench: Workbench) -> APIRouter:
    """The routes for jobs."""
    routes, agent = APIRouter(prefix="/api", tags=["Jobs"]), bench.agent

    @routes.get("/jobs")
    def jobs(rig: str = "") -> Response:
        """Every job's name and number; and the rig's own `job` with its `versions`, of which one is `live`."""
        own, listed = bench.job(rig), [{"name": each.name, "number": each.number} for each in bench.library.all()]
        versions = list(map(_described, reversed(own.models.versions())))
        return as_json({"jobs": listed, "job": own.name, "live": own.models.live, "versions": versions})

    @routes.post("/jobs", status_code=201)
    def create(choice: JobChoice) -> None:
        """Start an empty job, and give it to the rig."""
        station = agent.station(bench.rig(choice.rig))
        with bench.library.creating(str(choice.job)) as job:
            pass
        station.assign(job.name)

    @routes.put("/jobs/running", status_code=NOTHING)
    def use(choice: JobChoice) -> None:
        """Switch the rig's job. Once this is acknowledged, no answer comes from the old one."""
        rig = bench.rig(choice.rig)
        agent.station(rig).assign(agent.registry.trial(rig, choice.job))

    @routes.put("/jobs/live", status_code=NOTHING)
    def put_live(choice: VersionChoice) -> None:
        """Put a version of the rig's job live. Asking twice changes nothing."""
        with bench.worker.idle():
            job = cast(Job, bench.job(choice.rig).models.job(choice.version))
            job.gauge_for(agent.registry.calibration_for(bench.rig(choice.rig), job))
            bench.own_job(choice.rig).models.publish(job)

    @routes.get("/rules")
    def rules(rig: str = "") -> Response:
        """The `rules` of the rig's job as TOML, and its `labels`. The rules are null if there is no job."""
        job = as_model(file, Job) if (file := bench.job_file(rig)) else None
        return as_json({"rules": job.rules if job else None, "labels": job.labels if job else []})

    @routes.put("/rules", status_code=NOTHING)
    def set_rules(request: RulesText) -> None:
        """Check new rules, and put them live. Nothing is trained again."""
        bench.edit(request.rig, lambda job: job.with_rules(request.rules))

    @routes.post("/pick", status_code=NOTHING)
    def pick(mark: PickMark) -> None:
        """Mark a pick point, which joins the rules."""
        rig = bench.rig(mark.rig)
        latest, gripper = agent.stats[rig].latest, {"angle": mark.angle, "width": mark.width, "finger": mark.finger}
        with open_store(bench.library.state, create=False) as store:
            content = store.observation(mark.id) if 0 < mark.id < 2**62 else None
        seen = (
            Observation.from_bytes(content)
            if content
            else latest.observation
            if latest and latest.id == mark.id
            else None
        )
        if seen is None:
            raise OccamError("that picture has gone; mark the point on a new one")
        bench.edit(
            rig,
            lambda job: job.with_pick(
                seen, (mark.x, mark.y), calibration=agent.registry.calibration_for(rig, job), **gripper
            ),
        )

    return routes
