"""Carries out hosts' commands."""

import platform
import shutil
import time
from concurrent.futures import Future
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from occam.device.link.spool import Spool, clock_is_synced
from occam.device.runtime import health
from occam.device.runtime.runner import Captured, Runner
from occam.device.runtime.triggers import Order
from occam.shared.errors import OccamError
from occam.shared.link import protocol
from occam.shared.link.protocol import AskChunk, AskLogs, AskStatus, Command, Reply, Status
from occam.shared.settings import flatten

_REMEMBERED_ORDERS, _MOST_WAITING_ORDERS, _KEPT_STACKS = 256, 16, 2
_HOT_C, _LEAST_FREE_MB = 80, 50
_STARTING = "the rig is starting"


class Controls:
    """Belongs to the server's thread. Until there is a `runner`, `idle_because` says why there is none."""

    def __init__(self, spool: Spool, recent: health.RecentLog, state: Path, rings: int) -> None:
        self.runner: Runner | None = None
        self.idle_because = _STARTING
        self._spool, self._recent, self._state, self._rings = spool, recent, state, rings
        self._orders: dict[str, Future[Captured | None]] = {}
        self._started = time.monotonic()
        self._versions = {
            "occam": version("occam-rig"),
            "python": platform.python_version(),
            "kernel": platform.release(),
        }

    def answer(self, command: Command) -> Reply | None:
        """None until it has been carried out. Asking again with the same id starts nothing new."""
        reply = self._spool.reply([])
        if isinstance(command, AskStatus):
            return replace(reply, status=self._status())
        if isinstance(command, AskLogs):
            return replace(reply, logs=tuple(self._recent.lines.copy()))
        if isinstance(command, AskChunk):
            return replace(
                reply, chunk=self._kept_stack(command.id)[command.offset : command.offset + protocol.CHUNK_BYTES]
            )
        if command.id not in self._orders:
            if self.runner is None and self.idle_because == _STARTING:
                return None
            self._place(command)
        if not self._orders[command.id].done():
            return None
        if (captured := self._orders[command.id].result()) is None:
            return reply
        self._spool.keep(at_once=True)
        return replace(reply, results=[captured.entry], stack_bytes=len(captured.stack))

    def _place(self, command: protocol.Trigger | protocol.Change) -> None:
        if self.runner is None:
            raise OccamError(self.idle_because)
        if sum(not outcome.done() for outcome in self._orders.values()) >= _MOST_WAITING_ORDERS:
            raise OccamError(f"the rig already has {_MOST_WAITING_ORDERS} commands waiting; try again")
        self._forget_old_orders()
        outcome = self._orders[command.id] = Future()
        outcome.add_done_callback(lambda _: self._spool.on_append())
        self.runner.triggers.put(Order(command, outcome))

    def _captured(self, order: str) -> Captured | None:
        outcome = self._orders.get(order)
        return outcome.result() if outcome and outcome.done() and not outcome.exception() else None

    def _forget_old_orders(self) -> None:
        for order in list(self._orders)[:-_REMEMBERED_ORDERS]:
            del self._orders[order]
        with_stacks = [(order, kept) for order in self._orders if (kept := self._captured(order)) and kept.stack]
        for order, kept in with_stacks[:-_KEPT_STACKS]:
            self._orders[order] = Future()
            self._orders[order].set_result(Captured(kept.entry))

    def _kept_stack(self, order: str) -> bytes:
        if not ((captured := self._captured(order)) and captured.stack):
            raise OccamError("the rig no longer has that stack; capture another")
        return captured.stack

    def _status(self) -> Status:
        runner, spool = self.runner, self._spool
        tally = runner.tally if runner else health.Tally()
        heat, throttled = health.temperature_c(), health.is_throttled()
        free_mb = shutil.disk_usage(self._state).free // 10**6
        problems = [
            "" if runner else self.idle_because,
            tally.failure and f"the last capture failed: {tally.failure}",
            tally.quality.get("dead_led"),
            tally.recording_failure,
            spool.trouble,
            heat and heat >= _HOT_C and f"the board is at {heat:.0f} °C: cool it",
            throttled and "the board is throttled: check its power supply and cooling",
            free_mb < _LEAST_FREE_MB and f"the disk has only {free_mb} MB free",
        ]
        return Status(
            problems=[problem for problem in problems if problem],
            versions=self._versions,
            uptime_s=round(time.monotonic() - self._started, 1),
            temperature_c=heat,
            throttled=throttled,
            disk_free_mb=free_mb,
            clock_synced=clock_is_synced(),
            rate_hz=tally.rate.hz,
            results=tally.results,
            failed=tally.failed,
            discarded=dict(runner.source.discarded) if runner else {},
            spool_mb=round(spool.disk_bytes / 1e6, 1),
            dropped=spool.dropped,
            backlogs={agent[:8]: count for agent, count in spool.backlogs().items()},
            exposure_us=tally.exposure_us,
            rings=self._rings,
            scenes=runner.source.scenes if runner else [],
            settings=flatten(runner.adjusted.current) if runner else {},
            changes=list(runner.adjusted.changes) if runner else [],
        )
