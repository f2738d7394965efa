"""Keeps watch beside the agent: asks rigs for their status, has each judged, and sends the alarms on."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from occam.host.link.records import RigRecord
from occam.host.link.remote import OpenLine
from occam.host.outputs.alarms.book import BOOK, HOST, AlarmBook
from occam.host.outputs.alarms.outlets import Outlet
from occam.host.outputs.alarms.watch import Debounce, RigWatch
from occam.host.outputs.stats import RigStats
from occam.shared.compute.threads import SupervisedThread
from occam.shared.errors import OccamError

log = logging.getLogger(__name__)

_GLANCE_S, _SAVE_EVERY_S, _LONGEST_RETRY_S = 0.5, 3600.0, 60.0
_STATUSES_A_HOLD, _LEAST_DIALLED_S = 4, 60.0


def _opened(path: Path) -> AlarmBook:
    """A damaged book must not keep the agent from answering."""
    try:
        return AlarmBook(path)
    except OccamError as error:
        log.warning("%s; it is set aside, and what is normal is learnt afresh", error)
        path.replace(path.with_suffix(".damaged"))
        return AlarmBook(path)


class Lookout:
    """Watches until it is closed.

    `disk_problem` is asked about the host's own disk, and `problems` are the outlets'.
    """

    def __init__(
        self,
        state: Path,
        stats: Mapping[str, RigStats],
        outlets: Sequence[Outlet],
        hold_s: float,
        disk_problem: Callable[[], str],
    ) -> None:
        self.book, self.problems = _opened(state / BOOK), dict.fromkeys((each.name for each in outlets), "")
        self.watches = {rig: RigWatch(self.book, rig, hold_s) for rig in stats}
        self._state, self._stats, self._outlets, self._hold_s = state, stats, outlets, hold_s
        self._disk_problem, self._closed = disk_problem, threading.Event()
        for outlet in outlets:
            self.book.unsent(outlet.name)
        for alarm in self.book.raised:
            if alarm.rig not in (HOST, *stats):
                self.book.put(alarm.rig, alarm.kind, "")
        self.book.save()
        self.threads = [
            SupervisedThread("alarms", self._judge),
            *(SupervisedThread(f"status of {rig}", partial(self._ask, rig)) for rig in stats),
            *(SupervisedThread(f"alarms to {each.name}", partial(self._send, each)) for each in outlets),
        ]

    def _judge(self) -> None:
        host, save_at = Debounce(self.book, HOST, self._hold_s), time.monotonic() + _SAVE_EVERY_S
        while not self._closed.wait(_GLANCE_S):
            now = time.monotonic()
            for rig, own in self._stats.items():
                self.watches[rig].judge(now, "" if own.up else own.subscriber.complaint or "it has not answered")
            host.update({"full": self._disk_problem()}, now)
            if now > save_at:
                self.book.save()
                save_at = now + _SAVE_EVERY_S

    def _ask(self, rig: str) -> None:
        """A rig's status holds its settings too, so this is where its record is kept up to date."""
        own, watch, record = self._stats[rig], self.watches[rig], RigRecord(self._state, rig)
        line, due, said = OpenLine(own.subscriber.address), 0.0, ""
        try:
            while not self._closed.wait(_GLANCE_S):
                line.address = address = own.subscriber.address
                watch.is_now(address.rig_key)
                if not own.up or (time.monotonic() < due and watch.status):
                    continue
                due = time.monotonic() + max(self._hold_s / _STATUSES_A_HOLD, _LEAST_DIALLED_S * address.dials)
                try:
                    watch.status = status = line.status()
                    own.versions = status.versions
                    if address.state and own.subscriber.address == address and not self._closed.is_set():
                        record.update(line, status)
                except OccamError as error:
                    if own.up and said != (said := str(error)):
                        log.warning("%s", error)
        finally:
            line.close()

    def _send(self, outlet: Outlet) -> None:
        pause_s = _GLANCE_S
        while not self._closed.wait(pause_s):
            try:
                for alarm in self.book.unsent(outlet.name):
                    outlet.send(alarm)
                    self.book.mark_sent(outlet.name, alarm)
                problem, pause_s = "", _GLANCE_S
            except OSError as error:
                problem, pause_s = f"{outlet.name}: {error}; its alarms wait", min(2 * pause_s, _LONGEST_RETRY_S)
            if problem and problem != self.problems[outlet.name]:
                log.warning("%s", problem)
            self.problems[outlet.name] = problem

    def close(self) -> None:
        """Stop watching. The next agent sends what has not been."""
        self._closed.set()
        for thread in self.threads:
            thread.join(_GLANCE_S / len(self.threads))
        for outlet in self._outlets:
            outlet.close()
        self.book.save()
