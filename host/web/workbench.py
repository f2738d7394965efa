"""What the page's routes share: each rig's job, and changing it without touching another rig's."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from occam.host.agent.agent import Agent
from occam.host.job.job import Job
from occam.host.models.file import as_model, load_model
from occam.host.teaching.library import NamedJob
from occam.host.teaching.worker import TrainingWorker
from occam.shared.errors import OccamError


class RigChoice(BaseModel):
    """A request about one followed rig; by default the first."""

    rig: str = ""


class Workbench:
    """The agent, its jobs and its training, by rig."""

    def __init__(self, agent: Agent, worker: TrainingWorker) -> None:
        self.agent, self.worker, self.library = agent, worker, agent.registry.library

    def rig(self, rig: str) -> str:
        """A followed rig's key, given that or the name in its answers; for none, the first."""
        named = (key for key, each in self.agent.stats.items() if rig in ("", each.subscriber.name))
        return self.agent.station(rig if rig in self.agent.stats else next(named, rig)).name

    def job(self, rig: str) -> NamedJob:
        """The named job that a rig runs."""
        return self.library.get(self.library.catalogue().of(self.rig(rig)).job)

    def own_job(self, rig: str) -> NamedJob:
        """The same, to change. If other rigs run it too, this one first gets a copy."""
        rig = self.rig(rig)
        title = re.sub(r"[^\w-]+", " ", self.agent.stats[rig].subscriber.name).strip()[:24]
        return self.library.own_job(rig, title or "rig", list(self.agent.stats))

    def job_file(self, rig: str) -> Path | None:
        """The file of the job that answers for a rig, which may be a configured one."""
        return next((Path(file) for file in self.agent.registry.files(self.rig(rig)) if _holds_a_job(file)), None)

    def edit(self, rig: str, change: Callable[[Job], Job]) -> None:
        """Change the job that answers for a rig. Nothing is saved unless the result can run there."""
        with self.worker.idle():
            if not (file := self.job_file(rig)):
                raise OccamError("this rig has no job yet; teach it an object first")
            changed = change(as_model(file, Job))
            changed.gauge_for(self.agent.registry.calibration_for(self.rig(rig), changed))
            if file.parent == self.job(rig).models.folder:
                self.own_job(rig).models.publish(changed)
            else:
                changed.save(file)


def _holds_a_job(file: str) -> bool:
    with suppress(OccamError):
        return isinstance(load_model(file), Job)
    return False
