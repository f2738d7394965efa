"""The API for teaching."""

from fastapi import APIRouter, Response
from msgspec.structs import asdict
from pydantic import BaseModel

from occam.host.agent.agent import Agent
from occam.host.job.job import JobSettings
from occam.host.teaching.samples import DataFolder, checked_name
from occam.host.teaching.worker import TrainingWorker
from occam.host.web.pictures import thumbnail
from occam.host.web.replies import NOTHING, as_jpeg, as_json
from occam.shared.io.files import printable


class Label(BaseModel):
    """A request that names a class."""

    label: str


class Showing(Label):
    """A request to capture a sample of a class, or of one `object` of it."""

    rig: str
    object: str = ""


def teaching_routes(agent: Agent, data: DataFolder, worker: TrainingWorker) -> APIRouter:
    """The routes for samples and training."""
    routes = APIRouter(prefix="/api", tags=["Teaching"])

    @routes.get("/samples")
    def samples() -> Response:
        """The data folder, and each label's samples in it."""
        return as_json({"folder": printable(data.path), "labels": data.listing()})

    @routes.post("/samples", status_code=201)
    def capture(showing: Showing) -> Response:
        """Capture one lossless stack, as `occam capture`. The label `empty` is for scenes with no object."""
        place = data.place_for(showing.label, showing.object)
        return as_json({"sample": str(data.add(agent.remote(showing.rig).stack(), place).relative_to(data.path))}, 201)

    @routes.get("/samples/picture")
    def picture(sample: str) -> Response:
        """A JPEG of the sample with its automatic mask."""
        return as_jpeg(thumbnail(data.find(sample)))

    @routes.delete("/samples", status_code=NOTHING)
    def drop(sample: str) -> None:
        """Move a sample to the data folder's `.dropped`."""
        data.drop(sample)

    @routes.get("/training")
    def training() -> Response:
        """The latest training's `state`, `label`, `message` and `share`, and whether models can be restored."""
        return as_json(asdict(worker.training) | {"can_restore": worker.model_store.can_restore})

    @routes.post("/training", status_code=202)
    def train(lesson: Label) -> None:
        """Start training, as `occam teach`. The job is live when it is done."""
        # Stacks do not record the rig's settings, and a job must be trained with those that it will meet.
        seen = [each.latest.observation for each in agent.stats.values() if each.latest]
        running = {JobSettings(each.settings) for each in seen if each}
        worker.start(checked_name(lesson.label), running.pop() if len(running) == 1 else None)

    @routes.post("/restore", status_code=NOTHING)
    def restore() -> None:
        """Swap the taught models with those from before the last training."""
        worker.restore()

    return routes
