"""One rig's Modbus registers, and the handshake on them. docs/plc.md has the map."""

import asyncio
import logging
import struct
import time
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

from occam.host.job.answer import Answer
from occam.host.models.findings import UNKNOWN, Failure, SceneObject
from occam.host.plc.station import StationPort, cause_of, state_of, target_of
from occam.shared.errors import OccamError

log = logging.getLogger(__name__)

COUNTS, MOST_CLASSES = 20, 80
OBJECTS, OBJECT_WORDS, MOST_OBJECTS = 100, 12, 100
INPUTS = OBJECTS + OBJECT_WORDS * MOST_OBJECTS

_VERDICTS = {"PASS": 1, "FAIL": 2, "ERROR": 3}
_STATES = {"READY": 1, "BUSY": 2, "ERROR": 3}
_OBJECT_STATES = {"ok": 1, "covered": 2, "blocked": 3, "faulty": 4, "unknown": 5}
_ERRORS = {"rig": 1, "late": 2, "no_job": 3, "job": 4, "capture": 5, "model": 6}
_BLIND = 7
_FAILURES = {
    "empty": 10,
    "stranger": 11,
    "count": 12,
    "unwanted": 12,
    "angle": 13,
    "side": 13,
    "length": 14,
    "width": 14,
}
_SIZE, _FAULT, _POOR_CAPTURE = 14, 15, 16


class Holding(IntEnum):
    """What the controller writes. The part's number has two words."""

    TRIGGER, JOB, PART, ON_EDGE, END = 0, 1, 2, 4, 5


class Input(IntEnum):
    """What the controller reads, before the counts and the objects. The part's number has two words."""

    TRIGGER, VERDICT, OBJECTS, STATE, HEARTBEAT, JOB, VERSION, CAUSE, PART, SWITCH, STRANGERS = *range(9), 10, 11


class Switch(IntEnum):
    """How the last change of job went."""

    DONE, FAILED, BUSY = 1, 2, 3


def _cause_code(answer: Answer) -> int:
    if not (failure := cause_of(answer)):
        return 0
    if answer.verdict == "ERROR":
        return _ERRORS.get(failure.cause, _BLIND)
    kind = failure.cause.rpartition(": ")[2]
    return (
        _POOR_CAPTURE if kind in answer.quality else _SIZE if kind.startswith("hole ") else _FAILURES.get(kind, _FAULT)
    )


def _object_words(found: SceneObject, labels: Sequence[str]) -> list[int]:
    target = target_of(found)
    thousandths = [max(min(round(1000 * each), 2**31 - 1), -(2**31)) for each in target or (0, 0, 0, 0)]
    number = labels.index(found.label) + 1 if found.label in labels else 0
    flags = bool(target) | bool(found.mirrored) << 1 | bool(found.pick) << 2
    return [
        number,
        _OBJECT_STATES[state_of(found)],
        flags,
        round(1000 * found.score),
        *struct.unpack(">8H", struct.pack(">4i", *thousandths)),
    ]


class RegisterBank:
    """It belongs to the event loop, so a read never sees half of an answer."""

    def __init__(self, station: StationPort) -> None:
        self._station, self._holding, self._inputs = station, [0] * Holding.END, [0] * INPUTS
        self._trigger: tuple[list[int], float] | None = None
        self._switch: int | None = None
        self._worker: asyncio.Task[None] | None = None

    def read(self, address: int, count: int) -> list[int]:
        """Input registers as they stand now."""
        if address < COUNTS:
            status, inputs = self._station.status(), self._inputs
            inputs[Input.STATE] = _STATES["BUSY" if self._worker else status.state]
            inputs[Input.HEARTBEAT] = int(10 * time.monotonic()) & 0xFFFF
            inputs[Input.JOB], inputs[Input.VERSION] = status.number, status.version & 0xFFFF
        return self._inputs[address : address + count]

    def write(self, address: int, values: Sequence[int]) -> None:
        """Take in holding registers. Only a change does anything, since a PLC writes them over and over."""
        before, now = self._holding.copy(), self._holding
        now[address : address + len(values)] = values
        if now[Holding.JOB] and now[Holding.JOB] != before[Holding.JOB]:
            self._switch, self._inputs[Input.SWITCH] = now[Holding.JOB], Switch.BUSY
        if now[Holding.TRIGGER] != before[Holding.TRIGGER]:
            self._trigger = now.copy(), time.monotonic()
            # An old answer under this very number must not pass for the new one.
            if self._inputs[Input.TRIGGER] == now[Holding.TRIGGER]:
                self._inputs[: Input.STATE] = (now[Holding.TRIGGER] - 1) & 0xFFFF, 0, 0
        if (self._trigger or self._switch) and not self._worker:
            self._worker = asyncio.create_task(self._work())

    def _answer(self, asked: list[int], since: float) -> Answer:
        number, station = asked[Holding.PART] << 16 | asked[Holding.PART + 1], self._station
        part, on_edge = str(number or asked[Holding.TRIGGER]), bool(asked[Holding.ON_EDGE])
        within_s = (asked[Holding.ON_EDGE] or station.deadline_s) - (time.monotonic() - since)
        answer = station.trigger(part, within_s=within_s, on_edge=on_edge)
        status = station.status()
        if (
            asked[Holding.JOB]
            and (asked[Holding.JOB], answer.job) != (status.number, status.job)
            and answer.verdict != "ERROR"
        ):
            return Answer.unanswered(station.name, part, Failure("job", "the rig runs another job"))
        return answer

    def _show(self, asked: list[int], answer: Answer) -> None:
        inputs, labels = self._inputs, self._station.status().labels
        objects = answer.objects if answer.verdict != "ERROR" else []
        counts = Counter(each.label for each in objects)
        inputs[: Input.STATE] = asked[Holding.TRIGGER], _VERDICTS[answer.verdict], len(objects)
        inputs[Input.CAUSE : Input.SWITCH] = _cause_code(answer), *asked[Holding.PART : Holding.ON_EDGE]
        inputs[Input.STRANGERS], inputs[COUNTS:] = counts[UNKNOWN], [0] * (INPUTS - COUNTS)
        for at, label in enumerate(labels[:MOST_CLASSES], COUNTS):
            inputs[at] = counts[label]
        words = [word for each in objects[:MOST_OBJECTS] for word in _object_words(each, labels)]
        inputs[OBJECTS : OBJECTS + len(words)] = words

    async def _work(self) -> None:
        try:
            while self._switch or self._trigger:
                if self._switch:
                    job, self._switch, outcome = self._switch, None, Switch.DONE
                    try:
                        await asyncio.to_thread(self._station.use, job)
                    except OccamError as error:
                        log.warning("%s: %s", self._station.name, error)
                        outcome = Switch.FAILED
                    self._inputs[Input.SWITCH] = Switch.BUSY if self._switch else outcome
                elif self._trigger:
                    (asked, since), self._trigger = self._trigger, None
                    answer = await asyncio.to_thread(self._answer, asked, since)
                    # A newer trigger means that the controller has given this one up.
                    if not self._trigger:
                        self._show(asked, answer)
        finally:
            self._worker = None
