"""Trains in a process of its own, so that training never stalls the agent."""

import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from occam.host.job.job import JobSettings
from occam.host.teaching.model_store import ModelStore
from occam.shared.errors import OccamError


class TrainingStatus(msgspec.Struct, frozen=True):
    """How the latest training stands. `message` is its step, its report or its error; `share` runs from 0 to 1."""

    state: Literal["idle", "running", "done", "failed"] = "idle"
    label: str = ""
    message: str = ""
    share: float = 0


def _lesson(data: Path, label: str, settings: JobSettings | None, model_store: ModelStore, news: Connection) -> None:
    # Ctrl-C reaches the whole terminal's processes; the parent ends this one.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(10)
    from occam.host.job.training import STEPS
    from occam.host.teaching.training_run import teach

    steps = iter(range(STEPS))
    try:
        job, report = teach(
            data,
            label,
            model_store.job(),
            lambda step: news.send(TrainingStatus("running", label, step, next(steps) / STEPS)),
            settings,
        )
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        model_store.publish(job)
        news.send(TrainingStatus("done", label, report, 1))
    except OccamError as error:
        news.send(TrainingStatus("failed", label, str(error)))


class TrainingWorker:
    """Trains one class at a time in a child process. `training` is how that stands."""

    def __init__(self, data: Path, model_store: ModelStore) -> None:
        self.training, self.model_store = TrainingStatus(), model_store
        self._data, self._lock = data, threading.Lock()
        self._process: BaseProcess | None = None

    def _check_idle(self) -> None:
        if self.training.state == "running":
            raise OccamError(f"{self.training.label} is still being learnt; wait for that")

    def start(self, label: str, settings: JobSettings | None = None) -> None:
        """Begin learning a class, by default with the job's settings. The job goes live when that is done."""
        with self._lock:
            self._check_idle()
            spawning = multiprocessing.get_context("spawn")
            news, sender = spawning.Pipe(duplex=False)
            self._process = spawning.Process(
                target=_lesson, args=(self._data, label, settings, self.model_store, sender), daemon=True
            )
            with sender:
                self._process.start()
            self.training = TrainingStatus("running", label, "starting")
            threading.Thread(target=self._listen, args=(news, self._process), daemon=True).start()

    def _listen(self, news: Connection, process: BaseProcess) -> None:
        latest = self.training
        with news:
            try:
                while (latest := news.recv()).state == "running":
                    self.training = latest
            except EOFError:
                latest = replace(latest, state="failed", message="training stopped unexpectedly; see the agent's log")
        process.join()
        self.training = latest

    def restore(self) -> None:
        """Swap the taught models with the previous set."""
        with self._lock:
            self._check_idle()
            self.model_store.restore()
            self.training = TrainingStatus()

    def close(self) -> None:
        """Stop any training."""
        if self._process:
            self._process.terminate()
            self._process.join()
