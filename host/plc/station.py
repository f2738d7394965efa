"""What the protocols need of one rig and its job, and what they tell a machine about an object."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from occam.host.job.answer import Answer
from occam.host.models.findings import UNCOVERED, UNKNOWN, Failure, SceneObject


class StationStatus(NamedTuple):
    """Whether a trigger would be answered, and if not, the `problem`; and the job with its classes."""

    state: Literal["READY", "BUSY", "ERROR"]
    problem: Failure | None
    job: str
    number: int
    version: int
    labels: Sequence[str]


class StationPort(Protocol):
    """One rig and its job. Any thread may call it."""

    name: str

    def trigger(self, part: str | None = None, *, within_s: float | None = None, on_edge: bool = False) -> Answer:
        """The answer to a capture that is made now, or at the input pin's next edge. It always comes in time."""

    def use(self, job: str | int) -> None:
        """Switch jobs, or raise `OccamError` and change nothing."""

    def status(self) -> StationStatus:
        """How it stands. This is quick."""

    @property
    def deadline_s(self) -> float:
        """How long a trigger may take."""


type ObjectState = Literal["ok", "covered", "blocked", "faulty", "unknown"]


def state_of(found: SceneObject) -> ObjectState:
    """Only an object that is `ok` should be picked."""
    if found.label == UNKNOWN or found.faults:
        return "faulty" if found.faults else "unknown"
    return "covered" if (found.visible or 0) < UNCOVERED else "blocked" if found.pick and not found.pick.clear else "ok"


def target_of(found: SceneObject) -> tuple[float, float, float, float] | None:
    """An object's pick point, or else its centre: x, y, angle and height, in the robot's frame if one is tied."""
    if not (own := found.pick or found.table):
        return None
    place = own.robot or own
    return place.x, place.y, place.angle, own.height or 0


def cause_of(answer: Answer) -> Failure | None:
    """The first reason for which it does not pass."""
    if answer.passed is None and not answer.failures:
        return Failure("no_job", answer.errors[0] if answer.errors else "no job runs on this rig")
    return next(iter(answer.failures), None)
