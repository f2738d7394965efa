"""The device's loop. While this thread captures a stack, others observe the earlier ones and the server sends them."""

import itertools
import logging
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from occam.device.capture.baseline import needs_wider_ring
from occam.device.capture.change import ChangeDetector
from occam.device.capture.sequencer import FrameBuffer
from occam.device.link.spool import Spool
from occam.device.runtime.health import CaptureStats
from occam.device.runtime.recent_pictures import RecentPictures
from occam.device.runtime.recorder import Recorder
from occam.device.runtime.signals import Signals
from occam.device.runtime.sources import Source
from occam.device.runtime.triggers import Edge, PendingCommand, Tick, Triggers
from occam.device.runtime.wear import WearGauge
from occam.device.settings import RigSettings, SettingsOverrides
from occam.shared.compute.workers import THREADS
from occam.shared.errors import OccamError
from occam.shared.io.files import printable
from occam.shared.link import raw_stack
from occam.shared.link.protocol import Change, Entry, Trigger
from occam.shared.observation.observation import Observation
from occam.shared.observation.observer import observe
from occam.shared.stack import Capture, Stack

log = logging.getLogger(__name__)
# Each holds a stack, which is 20 MB at 1440x1080 with 13 frames.
_OBSERVERS = min(THREADS, 3)
_TRIALS = 2


@dataclass(frozen=True)
class Captured:
    """The outcome of a host's trigger: its result, and the raw stack if that was asked for."""

    entry: Entry
    stack: bytes = b""


@dataclass(frozen=True)
class _Observed:
    observation: Observation
    encoded: bytes
    stack: bytes
    frames: Stack


class Runner:
    """Gives every trigger exactly one result, in order, a failed one too."""

    def __init__(self, source: Source, overrides: SettingsOverrides, spool: Spool, recorder: Recorder) -> None:
        self.source, self.overrides, self.triggers, self.stats = source, overrides, Triggers(), CaptureStats()
        self._spool, self._recorder = spool, recorder
        self.signals, self.pictures, self.wear = Signals(), RecentPictures(), WearGauge()
        self._changes = ChangeDetector()
        self._armed: deque[PendingCommand] = deque()
        self._buffers = itertools.cycle([FrameBuffer() for _ in range(_OBSERVERS + 1)])
        self._buffer = next(self._buffers)
        self._observers, self._publisher = ThreadPoolExecutor(_OBSERVERS), ThreadPoolExecutor(1)
        self._undelivered: deque[Future[None]] = deque()

    def step(self) -> None:
        """Deal with one trigger, or return soon if there is none."""
        while self._undelivered and (self._undelivered[0].done() or len(self._undelivered) > _OBSERVERS):
            self._undelivered.popleft().result()
        trigger = self.triggers.next(self.overrides.current.capture, self.source.ready_at)
        for late in [each for each in self._armed if each.is_late]:
            self._armed.remove(late)
            late.outcome.set_exception(OccamError("the input pin gave no edge in time"))
        match trigger:
            case PendingCommand(Change() as change, outcome):
                try:
                    self._change(change)
                    outcome.set_result(None)
                except OccamError as error:
                    outcome.set_exception(error)
            case PendingCommand(_, outcome) if trigger.is_late:
                outcome.set_exception(OccamError("the rig was busy until it was too late"))
            case PendingCommand(Trigger(on_edge=True), outcome) if self.overrides.current.capture.mode != "input":
                outcome.set_exception(OccamError("to wait for the input pin, set capture.mode=input"))
            case PendingCommand(Trigger(on_edge=True)):
                self._armed.append(trigger)
            case PendingCommand():
                self._shoot(None, trigger)
            case Edge(at):
                # An edge from before the request is another part's.
                self._shoot(trigger, self._armed.popleft() if self._armed and self._armed[0].at <= at else None)
            case Tick():
                self._shoot(trigger, None)

    def finish(self) -> None:
        """Wait until everything that was captured is in the spool."""
        self._observers.shutdown()
        self._publisher.shutdown()

    def _capture(self, settings: RigSettings, *, watching: bool = False, every_ring: bool = False) -> Stack:
        def wants_more(so_far: Stack) -> bool:
            changed = not watching or self._changes.has_changed(so_far, settings.capture.change)
            return every_ring or (changed and needs_wider_ring(settings, so_far))

        self._buffer.wants_more = wants_more
        return self.source.capture(settings.capture, self._buffer)

    def _wait_until_settled(self, edge: Edge, settings: RigSettings) -> None:
        due = edge.at + settings.capture.settle_ms / 1000
        if (late_ms := 1000 * (max(time.monotonic(), self.source.ready_at) - due)) > settings.capture.late_ms:
            fix = "check the camera in the log, slow the line, or raise capture.late_ms"
            raise OccamError(f"the rig was not ready until {late_ms:.0f} ms too late; {fix}")
        time.sleep(max(due - time.monotonic(), 0))

    def _shoot(self, trigger: Tick | Edge | None, asked: PendingCommand | None) -> None:
        settings, name = self.overrides.current, ""
        watching = isinstance(trigger, Tick) and settings.capture.mode == "change"
        keep = bool(asked and isinstance(asked.command, Trigger) and asked.command.keep_stack)
        signal = 0 if keep or watching else self.signals.begin()
        when = Capture(utc_ns=time.time_ns(), monotonic_ns=time.monotonic_ns())
        try:
            name = self.source.advance(settings.capture)
            if isinstance(trigger, Edge):
                self._wait_until_settled(trigger, settings)
            stack = self._capture(settings, watching=watching, every_ring=keep)
            if watching and not self._changes.update(stack, settings.capture.change):
                self.stats.failure = ""
                return
            when, recording = stack.capture, self._recorder.next_path() if settings.capture.record_mb else None
            observed = self._observers.submit(self._observe, stack, settings, recording, keep=keep)
        except Exception as error:  # Drivers raise what they like. It becomes this trigger's result.
            observed = Future()
            observed.set_exception(error)
        self.triggers.ticks -= trigger is not None
        signal = self.signals.begin() if watching else signal
        self._buffer = next(self._buffers)
        self._undelivered.append(self._publisher.submit(self._deliver, asked, signal, name, when, observed))

    def _observe(self, stack: Stack, settings: RigSettings, recording: Path | None, *, keep: bool) -> _Observed:
        try:
            if recording:
                self._recorder.save(stack, recording, settings.capture.record_mb * 1e6)
            self.stats.recording_failure = ""
        except (OccamError, OSError) as error:
            self.stats.recording_failure = printable(str(error))
        observation = observe(stack, settings.observe)
        return _Observed(observation, observation.to_bytes(), raw_stack.pack(stack) if keep else b"", stack)

    def _deliver(
        self, asked: PendingCommand | None, signal: int, name: str, when: Capture, future: Future[_Observed]
    ) -> None:
        # An agent may have the result, and answer, before `append` returns.
        result, command = self._spool.upcoming, asked.command if asked and isinstance(asked.command, Trigger) else None
        self.signals.delivered(signal or -1, result)
        try:
            observed = future.result()
        except Exception as error:  # A fault of ours on one odd scene must not cost the next part its result.
            reason = printable(str(error) if isinstance(error, OccamError) else repr(error))
            if reason != self.stats.failure:
                log.warning("%s", reason, exc_info=not isinstance(error, OccamError))
            self.stats.count_failure(reason)
            captured = Captured(self._spool.append(name, when, error=reason, trigger=command))
        else:
            self.stats.count(observed.observation)
            self.pictures.add(result.seq, observed.frames.picture)
            captured = Captured(
                self._spool.append(name, when, observation=observed.encoded, trigger=command), observed.stack
            )
        if asked:
            asked.outcome.set_result(captured)
        # Nobody waits for this, and the frames' buffer is not used again until it returns.
        if not future.exception():
            self.wear.offer(future.result().frames)

    def _change(self, change: Change) -> None:
        """A trial capture makes no result, so that a line's count of parts stays right."""
        wanted = self.overrides.plus(change.changes, reset=change.reset)
        for trials_left in reversed(range(_TRIALS)):
            try:
                self.source.retry_now()
                observe(self._capture(wanted.current), wanted.current.observe).to_bytes()
                break
            except Exception as error:
                self.source.retry_now()
                if not trials_left:
                    raise OccamError(f"the change was undone, as capture then failed: {error}") from error
        wanted.save()
        self.overrides = wanted
        log.info("changed settings: %s", " ".join(wanted.changes) or "none")
