"""Carries out hosts' commands."""

import hashlib
import math
import platform
import shutil
import time
from concurrent.futures import Future
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from occam.device.config import RigConfig
from occam.device.flash_controller.lines import INPUT
from occam.device.link.spool import Spool, clock_is_synced
from occam.device.runtime import health
from occam.device.runtime.runner import Captured, Runner
from occam.device.runtime.signals import ASKED_EVERY_S
from occam.device.runtime.triggers import PendingCommand
from occam.device.upgrading.folder import UpgradeFolder
from occam.device.upgrading.inbox import UpgradeInbox
from occam.shared.errors import OccamError
from occam.shared.link import protocol
from occam.shared.link.protocol import AskChunk, AskLogs, AskPicture, AskStatus, Command, Fetch, Reply, Status
from occam.shared.settings import flatten

_REMEMBERED_COMMANDS, _MOST_WAITING_COMMANDS, _KEPT_STACKS = 256, 16, 2


class CommandHandler:
    """Answers status requests, and queues triggers and changes for the runner.

    It belongs to the server's thread. Until there is a `runner`, `idle_because` says why there is none.
    """

    def __init__(
        self, spool: Spool, recent: health.RecentLog, state: Path, config: RigConfig, config_text: str = ""
    ) -> None:
        self.runner: Runner | None = None
        self.idle_because = protocol.STARTING
        self._spool, self._recent, self._state, self._config = spool, recent, state, config
        self._pending: dict[str, Future[Captured | None]] = {}
        self._unfinished: list[Future[Captured | None]] = []
        self._keeping_stacks: list[str] = []
        self._started, self._config_file = time.monotonic(), config_text.encode()
        self._upgrades = UpgradeInbox(state, UpgradeFolder.installed())
        self.longest_wait_s = ASKED_EVERY_S if config.signals.pins else math.inf
        self._versions = {
            "occam": version("occam-rig"),
            "python": platform.python_version(),
            "kernel": platform.release(),
        }

    def answer(self, command: Command, key: str) -> Reply | None:
        """The reply to a command, or None until it is done. Asking again with the same id starts nothing new."""
        reply = self._spool.reply([])
        if isinstance(command, AskStatus):
            return replace(reply, status=self._status())
        if isinstance(command, AskLogs):
            return replace(reply, logs=tuple(self._recent.lines.copy()))
        if isinstance(command, protocol.AskConfig):
            return replace(reply, chunk=self._config_file)
        if isinstance(command, protocol.WheelPiece | protocol.Upgrade | protocol.Settle):
            self._upgrades.take(command, key)
            return reply
        if isinstance(command, AskChunk):
            return replace(
                reply, chunk=self._kept_stack(command.id)[command.offset : command.offset + protocol.CHUNK_BYTES]
            )
        if isinstance(command, AskPicture):
            is_ours = command.of.epoch == self._spool.epoch
            return replace(reply, chunk=self.runner.pictures.jpeg(command.of.seq)) if self.runner and is_ours else reply
        if command.id not in self._pending:
            # A trigger from a machine cannot wait: by then another part may be there.
            if (
                self.runner is None
                and self.idle_because == protocol.STARTING
                and not getattr(command, "followed", False)
            ):
                return None
            self._enqueue(command)
        if not self._pending[command.id].done():
            return None
        if (captured := self._pending[command.id].result()) is None:
            return reply
        if not getattr(command, "followed", False):
            self._spool.keep(at_once=True)
        return replace(reply, results=[captured.entry], stack_bytes=len(captured.stack))

    def hear(self, request: Fetch) -> None:
        """Pass an agent's readiness and verdict on to the output pins."""
        if self.runner:
            self.runner.signals.hear(request)

    def _enqueue(self, command: protocol.Trigger | protocol.Change) -> None:
        if self.runner is None:
            raise OccamError(self.idle_because)
        self._unfinished = [outcome for outcome in self._unfinished if not outcome.done()]
        if len(self._unfinished) >= _MOST_WAITING_COMMANDS:
            raise OccamError(f"the rig already has {_MOST_WAITING_COMMANDS} commands waiting; try again")
        self._forget_old_commands()
        outcome = self._pending[command.id] = Future()
        outcome.add_done_callback(lambda _: self._spool.on_append())
        self._unfinished.append(outcome)
        if isinstance(command, protocol.Trigger) and command.keep_stack:
            self._keeping_stacks.append(command.id)
        self.runner.triggers.put(PendingCommand(command, outcome))

    def _captured(self, command_id: str) -> Captured | None:
        outcome = self._pending.get(command_id)
        return outcome.result() if outcome and outcome.done() and not outcome.exception() else None

    def _forget_old_commands(self) -> None:
        """A trigger waits for this, so it does not look at every command."""
        if len(self._pending) > _REMEMBERED_COMMANDS:
            del self._pending[next(iter(self._pending))]
        self._keeping_stacks = [command_id for command_id in self._keeping_stacks if command_id in self._pending]
        with_stacks = [(each, kept) for each in self._keeping_stacks if (kept := self._captured(each))]
        for command_id, kept in with_stacks[:-_KEPT_STACKS]:
            self._keeping_stacks.remove(command_id)
            self._pending[command_id] = Future()
            self._pending[command_id].set_result(Captured(kept.entry))

    def _kept_stack(self, command_id: str) -> bytes:
        if not ((captured := self._captured(command_id)) and captured.stack):
            raise OccamError("the rig no longer has that stack; capture another")
        return captured.stack

    def _status(self) -> Status:
        runner, spool = self.runner, self._spool
        stats = runner.stats if runner else health.CaptureStats()
        heat, throttled = health.temperature_c(), health.is_throttled()
        free_mb = shutil.disk_usage(self._state).free // 10**6
        problems = [
            "" if runner else self.idle_because,
            stats.failure and f"the last capture failed: {stats.failure}",
            *stats.quality.values(),
            stats.recording_failure,
            spool.disk_error,
            heat and heat >= protocol.HOT_C and f"the board is at {heat:.0f} °C: cool it",
            throttled and "the board is throttled: check its power supply and cooling",
            free_mb < protocol.LEAST_FREE_MB and f"the disk has only {free_mb} MB free",
        ]
        return Status(
            problems=[problem for problem in problems if problem],
            versions=self._versions,
            uptime_s=round(time.monotonic() - self._started, 1),
            temperature_c=heat,
            throttled=throttled,
            disk_free_mb=free_mb,
            clock_synced=clock_is_synced(),
            rate_hz=stats.rate.hz,
            results=stats.results,
            failed=stats.failed,
            discarded=dict(runner.source.discarded) if runner else {},
            spool_mb=round(spool.disk_bytes / 1e6, 1),
            dropped=spool.dropped,
            backlogs={agent[:8]: count for agent, count in spool.backlogs().items()},
            exposure_us=stats.exposure_us,
            rings=len(self._config.ring),
            has_input=INPUT in self._config.pins,
            longest_exposure_us=min(1000 * self._config.flash.max_pulse_ms - 1, 1e6),
            scenes=runner.source.scenes if runner else [],
            settings=flatten(runner.overrides.current) if runner else {},
            changes=list(runner.overrides.changes) if runner else [],
            spool_limit_mb=self._config.spool.max_mb if math.isfinite(self._config.spool.max_mb) else None,
            leds=runner.wear.leds if runner else {},
            softness=runner.wear.softness if runner else None,
            config=hashlib.sha256(self._config_file).hexdigest()[:16] if self._config_file else "",
            upgradable=self._upgrades.folder is not None,
            upgrade=self._upgrades.folder.progress() if self._upgrades.folder else None,
        )
