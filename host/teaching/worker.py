"""Trains in a process of its own, so that training never stalls the agent."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from occam.host.job.calibration.camera import Calibration
from occam.host.job.job import JobSettings
from occam.host.models.file import model_bytes
from occam.host.teaching.library import NamedJob
from occam.host.teaching.review import Review, review
from occam.shared.errors import OccamError
from occam.shared.io.files import write_atomically

_UNDER_WAY = "training-under-way"


class TrainingStatus(msgspec.Struct, frozen=True):
    """How the latest training stands. `message` is its step, its report or its error; `share` runs from 0 to 1.

    When it is `done`, that `version` of the `job` is live. In `review`, it waits for a person.
    """

    state: Literal["idle", "running", "review", "done", "failed"] = "idle"
    label: str = ""
    message: str = ""
    share: float = 0
    job: str = ""
    version: int | None = None
    review: Review | None = None


class TrainingOrder(NamedTuple):
    """A class to learn into a job. With a `rig` to review, the new version waits if it would change that rig's answers.

    `corrected` are the ids of answers that it is meant to mend.
    """

    job: NamedJob
    label: str
    settings: JobSettings | None = None
    calibration: Calibration | None = None
    rig: str | None = None
    corrected: Sequence[int] = ()


def _train(order: TrainingOrder, state: Path, news: Connection) -> None:
    # Ctrl-C reaches the whole terminal's processes; the parent ends this one.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(10)
    from occam.host.job.training import STEPS
    from occam.host.teaching.training_run import teach

    steps, status, models = (
        itertools.count(),
        TrainingStatus("running", order.label, job=order.job.name),
        order.job.models,
    )

    def progress(step: str) -> None:
        news.send(replace(status, message=step, share=min(next(steps) / (STEPS + 1), 1)))

    try:
        live, found = models.job(), None
        job, report = teach(order.job.samples, order.label, live, progress, order.settings, order.calibration)
        if order.rig and live:
            progress("trying it on stored answers")
            found = review(job, order.calibration, state, order.rig, order.corrected)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        version, waits = models.keep(model_bytes(job)), bool(found and found.changed)
        if not waits:
            models.publish(job)
        news.send(
            replace(status, state="review" if waits else "done", message=report, share=1, version=version, review=found)
        )
    except OccamError as error:
        news.send(replace(status, state="failed", message=str(error).replace(f"{order.job.samples}{os.sep}", "")))


class TrainingWorker:
    """Trains one class at a time in a child process. `training` is how that stands."""

    def __init__(self, state: Path) -> None:
        self._state, self._marker, self._lock = state, state / _UNDER_WAY, threading.RLock()
        self._process: BaseProcess | None = None
        self._closing, self.training = False, TrainingStatus()
        if self._marker.exists():
            label = self._marker.read_text(errors="replace")
            self.training = TrainingStatus(
                "failed", label, f"a restart cut the training of {label} short; train it again"
            )

    @contextmanager
    def idle(self) -> Iterator[None]:
        """For changing a job, which training would otherwise overwrite."""
        with self._lock:
            if self.training.state == "running":
                raise OccamError(f"{self.training.label} is still being learnt; wait for that")
            yield
            self.training = TrainingStatus()
            self._marker.unlink(missing_ok=True)

    def start(self, order: TrainingOrder) -> None:
        """Begin learning a class."""
        with self._lock:
            with self.idle():
                spawning = multiprocessing.get_context("spawn")
                news, sender = spawning.Pipe(duplex=False)
            write_atomically(self._marker, order.label.encode())
            self._process = spawning.Process(target=_train, args=(order, self._state, sender), daemon=True)
            with sender:
                self._process.start()
            self.training = TrainingStatus("running", order.label, "starting", job=order.job.name)
            threading.Thread(target=self._listen, args=(news, self._process), daemon=True).start()

    def _listen(self, news: Connection, process: BaseProcess) -> None:
        latest = self.training
        with news:
            try:
                while (latest := news.recv()).state == "running":
                    self.training = latest
            except (EOFError, OSError):
                latest = replace(latest, state="failed", message="training stopped unexpectedly; see the agent's log")
        process.join()
        if not (self._closing and latest.state == "failed"):
            self._marker.unlink(missing_ok=True)
        self.training = latest

    def close(self) -> None:
        """Stop any training."""
        self._closing = True
        if self._process:
            self._process.terminate()
            self._process.join()
