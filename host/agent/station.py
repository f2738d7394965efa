"""One rig as a machine sees it: a trigger gets that very capture's answer in time, or an error."""

import secrets
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Literal

from msgspec.structs import replace

from occam.host.agent.registry import ModelRegistry
from occam.host.job.answer import Answer
from occam.host.link.remote import OpenLine, checked_part
from occam.host.link.results import Result
from occam.host.models.findings import Failure
from occam.host.outputs.stats import RigStats
from occam.host.plc.station import StationStatus, cause_of
from occam.host.teaching.library import DEFAULT
from occam.host.teaching.model_store import JOB_FILE
from occam.shared.errors import OccamError
from occam.shared.link.protocol import MAX_COMMAND_MS, VERSION, Trigger

_REMEMBERED, _TO_FINISH_S = 10_000, 10.0


class Turns:
    """Shares the processor between triggers and the stream. `stream` is held while a group is answered and stored."""

    def __init__(self) -> None:
        self.stream = threading.Lock()
        self._urgent, self._changed = 0, threading.Condition()

    @contextmanager
    def urgently(self) -> Iterator[None]:
        """The stream stands aside during this block."""
        with self._changed:
            self._urgent += 1
        try:
            yield
        finally:
            with self._changed:
                self._urgent -= 1
                self._changed.notify_all()

    def stand_aside(self) -> None:
        """Wait for what is urgent, but never for so long that a flood of triggers starves the stream."""
        with self._changed:
            self._changed.wait_for(lambda: not self._urgent, 0.1)


class AgentStation:
    """A `StationPort`. A trigger has a line of its own to the rig, so that no backlog delays it.

    Its result comes through the stream too, where `claim` gives the agent the same answer to store.
    """

    def __init__(self, stats: RigStats, registry: ModelRegistry, turns: Turns, deadline_s: float) -> None:
        self.name, self.deadline_s = stats.subscriber.address.name, deadline_s
        self._stats, self._registry, self._turns = stats, registry, turns
        self._line, self._lock = OpenLine(stats.subscriber.address), threading.Lock()
        self._asked: dict[str, Future[Answer | Failure]] = {}
        self._busy = 0

    def close(self) -> None:
        """Close its line to the rig."""
        self._line.close()

    def _answered(self, trigger: Trigger, deadline: float) -> Answer | Failure:
        models = self._registry.model_set(self.name)
        if (left_ms := int(1000 * (deadline - time.monotonic()))) < 1:
            return Failure("late", "the trigger waited until it was too late")
        self._line.address = self._stats.subscriber.address
        try:
            result = self._line.capture(replace(trigger, within_ms=left_ms, without=self._stats.subscriber.without))
        except OccamError as error:
            return Failure("late" if self._stats.up and time.monotonic() >= deadline - 0.002 else "rig", str(error))
        if trigger.on_edge and result.trigger != trigger.id:
            return Failure("rig", "the rig is too old to wait for its input pin; upgrade it")
        with self._turns.urgently():
            answer = models.answer(replace(result.blank_answer(), part=trigger.part), result.observation)
            is_current = self._registry.model_set(self.name) is models
        if not is_current:
            return Failure("job", "the job changed during the capture")
        return answer if time.monotonic() < deadline else Failure("late", "the answer came too late")

    def trigger(self, part: str | None = None, *, within_s: float | None = None, on_edge: bool = False) -> Answer:
        """The answer to a capture that is made now, or at the input pin's next edge. It always comes in time."""
        deadline = time.monotonic() + min(self.deadline_s if within_s is None else within_s, MAX_COMMAND_MS / 1000)
        trigger = Trigger(VERSION, secrets.token_hex(8), part=checked_part(part), on_edge=on_edge, followed=True)
        outcome: Answer | Failure = Failure("model", "the trigger failed; see the agent's log")
        with self._lock:
            self._asked[trigger.id], self._busy = (future := Future[Answer | Failure]()), self._busy + 1
            if len(self._asked) > _REMEMBERED:
                del self._asked[next(iter(self._asked))]
        try:
            outcome = self._answered(trigger, deadline)
        finally:
            future.set_result(outcome)
            with self._lock:
                self._busy, self._stats.unanswered = (
                    self._busy - 1,
                    self._stats.unanswered + isinstance(outcome, Failure),
                )
        return outcome if isinstance(outcome, Answer) else Answer.unanswered(self.name, trigger.part, outcome)

    def claim(self, result: Result) -> Answer | None:
        """What the caller was told of a result, if it was triggered here. One that it never got does not pass."""
        with self._lock:
            future = self._asked.pop(result.trigger or "", None)
        if future is None:
            return None
        outcome: Answer | Failure = Failure("late", "the answer came too late")
        with suppress(TimeoutError):
            outcome = future.result(_TO_FINISH_S)
        if isinstance(outcome, Answer):
            return replace(
                outcome,
                lost=result.lost,
                unclean=result.unclean,
                utc_ns=result.utc_ns,
                clock=result.clock,
                rig_utc_ns=result.rig_utc_ns,
            )
        return replace(result.blank_answer(), passed=False, errors=[outcome.message], failures=[outcome])

    def use(self, job: str | int) -> None:
        """Switch jobs, or raise `OccamError` and change nothing."""
        name = self._registry.trial(self.name, job)
        if name != DEFAULT and not self._registry.library.get(name).models.folder.joinpath(JOB_FILE).exists():
            raise OccamError(f"{name} has not been trained")
        self.assign(name)

    def assign(self, name: str) -> None:
        """Give the rig a job, even an empty one. What the old one has answered is stored first."""
        with self._turns.stream:
            self._registry.library.assign(self.name, name)
            self._registry.model_set(self.name)

    def status(self) -> StationStatus:
        """How it stands. This is quick."""
        models, problem = self._registry.loaded(self.name), None
        if not self._stats.up:
            problem = Failure("rig", self._stats.subscriber.complaint or "the rig has not answered yet")
        elif models.errors or not models.jobs:
            problem = (
                Failure("model", models.errors[0]) if models.errors else Failure("no_job", "no job runs on this rig")
            )
        elif (
            (latest := self._stats.current)
            and latest.answer.verdict == "ERROR"
            and (latest.answer.quality or not latest.observation)
        ):
            problem = cause_of(latest.answer)
        state: Literal["READY", "BUSY", "ERROR"] = "BUSY" if self._busy else "ERROR" if problem else "READY"
        return StationStatus(state, problem, models.job or "", models.number, models.version or 0, models.labels)
