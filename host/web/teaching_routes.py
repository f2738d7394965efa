"""The API for teaching."""

from typing import Annotated

from fastapi import APIRouter, Response
from msgspec.structs import asdict
from pydantic import Field

from occam.host.job.background import StaticBackground
from occam.host.job.editing import relabelled
from occam.host.job.job import JobSettings
from occam.host.models.findings import EMPTY, UNKNOWN
from occam.host.teaching.samples import DataFolder, check_pose, checked_name, spelt_as
from occam.host.teaching.worker import TrainingOrder
from occam.host.web.pictures import thumbnail
from occam.host.web.replies import NOTHING, as_jpeg, as_json
from occam.host.web.workbench import RigChoice, Workbench
from occam.shared.errors import OccamError
from occam.shared.io.files import printable
from occam.shared.io.samples import as_observation, stacks_at
from occam.shared.observation.observer import observe


class LabelChoice(RigChoice):
    """A request about a class of a rig's job."""

    label: str


class SampleRequest(LabelChoice):
    """A request to capture a sample of a class, or of one `object` of it."""

    object: str = ""


class Training(LabelChoice):
    """A request to train. With `review`, a version that would change stored answers waits to be put live."""

    review: bool = False
    corrected: list[Annotated[int, Field(ge=0, le=2**62)]] = []


class Renaming(LabelChoice):
    """A request to give a class another `name`."""

    name: str


def _relabel(bench: Workbench, rig: str, old: str, new: str | None) -> None:
    with bench.worker.idle():
        named = bench.own_job(rig)
        data, job = DataFolder(named.samples), named.models.job()
        known = {*data.listing(), *(job.labels if job else ())}
        if old not in known:
            raise OccamError(f"this job has no {old}")
        if new and (new in (EMPTY, UNKNOWN) or spelt_as(new, known - {old}) in known - {old}):
            raise OccamError(f"the name {new} is in use; choose another")
        if job and old in job.labels:
            changed = relabelled(job, old, new)
            if changed:
                named.models.publish(changed)
            else:
                named.models.withdraw()
        data.relabel(old, new)


def teaching_routes(bench: Workbench) -> APIRouter:
    """The routes for samples and training."""
    routes, agent, worker = APIRouter(prefix="/api", tags=["Teaching"]), bench.agent, bench.worker

    @routes.get("/samples")
    def samples(rig: str = "") -> Response:
        """The data folder of the rig's job, each label's samples in it, and the classes that are `live`."""
        named, live = bench.job(rig), agent.registry.model_set(bench.rig(rig)).labels
        return as_json(
            {"folder": printable(named.samples), "labels": DataFolder(named.samples).listing(), "live": live}
        )

    @routes.post("/samples", status_code=201)
    def capture(showing: SampleRequest) -> Response:
        """Capture one lossless stack, as `occam capture`. A pose that shows no one whole object is refused.

        The label `empty` is for scenes with no object.
        """
        rig, label = bench.rig(showing.rig), checked_name(showing.label)
        stack, models = agent.remote(rig).stack(), agent.registry.model_set(rig)
        if label not in (EMPTY, UNKNOWN):
            latest = agent.stats[rig].latest
            seen = observe(stack, latest.observation.settings if latest and latest.observation else "default")
            empties = stacks_at(folder)[:3] if (folder := bench.job(rig).samples / EMPTY).is_dir() else []
            background = next(
                (each.job.background for each in models.bindings if each.job and each.job.background), None
            )
            try:
                check_pose(seen, background)
            except OccamError:
                # The station's own contours may be among samples that have not been learnt yet.
                check_pose(
                    seen, StaticBackground.of([as_observation(each, seen.settings).contours for each in empties])
                )
        data = DataFolder(bench.own_job(rig).samples)
        place = data.place_for(spelt_as(label, models.labels), showing.object)
        return as_json({"sample": data.add(stack, place).relative_to(data.path).as_posix()}, 201)

    @routes.get("/samples/picture")
    def picture(sample: str, rig: str = "") -> Response:
        """A JPEG of the sample with its automatic mask."""
        return as_jpeg(thumbnail(DataFolder(bench.job(rig).samples).find(sample)))

    @routes.delete("/samples", status_code=NOTHING)
    def drop(sample: str, rig: str = "") -> None:
        """Move a sample to the data folder's `.dropped`. With its last one, a class leaves the job."""
        DataFolder(bench.job(rig).samples).find(sample)
        data, label = DataFolder((named := bench.own_job(rig)).samples), sample.partition("/")[0]
        if data.listing().get(label) == [sample] and (job := named.models.job()) and label in job.labels:
            _relabel(bench, rig, label, None)
        else:
            data.drop(sample)

    @routes.put("/objects", status_code=NOTHING)
    def rename(renaming: Renaming) -> None:
        """Rename a class in the samples, the live job and its rules."""
        if (name := checked_name(renaming.name)) != renaming.label:
            _relabel(bench, renaming.rig, renaming.label, name)

    @routes.delete("/objects", status_code=NOTHING)
    def remove(label: str, rig: str = "") -> None:
        """Take a class out of the live job, and drop its samples."""
        _relabel(bench, rig, label, None)

    @routes.get("/training")
    def training(rig: str = "") -> Response:
        """The training's `state`, `label`, `message`, `share` and `review`; and whether models can be restored."""
        return as_json(asdict(worker.training) | {"can_restore": bench.job(rig).models.can_restore})

    @routes.post("/training", status_code=202)
    def train(request: Training) -> None:
        """Start training, as `occam teach`. The job is live when it is done, unless it is to be reviewed."""
        rig, label = bench.rig(request.rig), checked_name(request.label)
        own = agent.stats[rig]
        # Stacks do not record the rig's settings, and a job must be trained with those that it will meet.
        settings = JobSettings(own.latest.observation.settings) if own.latest and own.latest.observation else None
        reviewed = own.subscriber.name if request.review else None
        worker.start(
            TrainingOrder(
                bench.own_job(rig), label, settings, agent.registry.calibration(rig), reviewed, request.corrected
            )
        )

    @routes.post("/restore", status_code=NOTHING)
    def restore(rig: str = "") -> None:
        """Swap the taught models with those from before the last change."""
        with worker.idle():
            bench.own_job(rig).models.restore()

    return routes
