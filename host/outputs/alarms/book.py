"""The alarms that are raised, the latest that were, and what is normal for each rig. It outlasts restarts."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

import msgspec

from occam.shared.errors import OccamError
from occam.shared.io.files import read_bytes, write_durably

log = logging.getLogger(__name__)

BOOK = "alarms.json"
Kind = Literal["silent", "blind", "hot", "full", "led_faded", "focus_drift", "camera_moved", "unknowns", "failures"]
KINDS: tuple[Kind, ...] = get_args(Kind)
HOST = ""
"""In place of a rig's name, for an alarm about the host itself."""

_MOST_ALARMS, _MOST_BYTES, _LONGEST_CAUSE = 1000, 256 << 20, 500
_ADVICE: dict[Kind, str] = {
    "silent": "Check its power and its network. If it is running, it keeps its results until it is back.",
    "blind": "No part passes until that is mended.",
    "hot": "Cool the board, and check its power supply.",
    "full": "Make room on the disk, or fetch its results faster, before some are lost.",
    "led_faded": "Clean the LED, or replace it.",
    "focus_drift": "Clean the lens, focus it, and lock its ring.",
    "camera_moved": "Places in millimetres are wrong. Fix the camera in place, and calibrate again.",
    "unknowns": "Look at the latest in History: teach a new part, or mend the feed.",
    "failures": "See History for the commonest cause.",
}


class Alarm(msgspec.Struct, frozen=True):
    """One raising, or one clearing. `id` counts up, and `text` says all of it in a line."""

    id: int
    rig: str
    kind: Kind
    raised: bool
    utc_ns: int
    cause: str
    advice: str
    text: str


type Finding = str | None
"""An alarm's cause; empty if all is well; or None if it cannot be told, or is between the two."""


def beyond(cause: str, *, bad: bool, well: bool) -> Finding:
    """The finding for a measure with one limit that raises its alarm, and another that clears it."""
    return cause if bad else "" if well else None


class Tally(msgspec.Struct):
    """Of so many parts, so many were bad. Old ones fade."""

    parts: float = 0.0
    bad: float = 0.0


class Normal(msgspec.Struct):
    """What is normal for the rig with this `key`: LEDs, focus, its `view` under a `calibration`, and yield."""

    key: str = ""
    leds: dict[str, float] = {}
    softness: float | None = None
    calibration: str = ""
    view: bytes = b""
    job: str | None = None
    unknowns: Tally = msgspec.field(default_factory=Tally)
    failures: Tally = msgspec.field(default_factory=Tally)


class _Contents(msgspec.Struct):
    version: Literal[1]
    alarms: list[Alarm] = []
    raised: list[Alarm] = []
    sent: dict[str, int] = {}
    normals: dict[str, Normal] = {}


class AlarmBook:
    """Any thread may call it. A full disk is itself an alarm, so it goes on in memory when it cannot be saved."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock, self._contents = path, threading.RLock(), _Contents(1)
        try:
            if path.exists():
                self._contents = msgspec.json.decode(read_bytes(path, _MOST_BYTES), type=_Contents)
        except msgspec.DecodeError as error:
            raise OccamError(f"{path}: is damaged ({error})") from error

    @property
    def raised(self) -> list[Alarm]:
        """Those that have not been cleared, the oldest first."""
        return self._contents.raised

    def since(self, after: int) -> list[Alarm]:
        """The raisings and clearings that follow an id."""
        return [each for each in self._contents.alarms if each.id > after]

    @property
    def _newest(self) -> int:
        return self._contents.alarms[-1].id if self._contents.alarms else 0

    def find(self, rig: str, kind: Kind) -> Alarm | None:
        """That alarm, if it is raised."""
        return next((each for each in self.raised if (each.rig, each.kind) == (rig, kind)), None)

    def put(self, rig: str, kind: Kind, cause: str) -> None:
        """Raise an alarm, or with no cause clear it, unless it is so already."""
        with self._lock:
            if bool(cause) == bool(earlier := self.find(rig, kind)):
                return
            who, cause, advice = (
                rig or "the host",
                (earlier.cause if earlier else cause)[:_LONGEST_CAUSE],
                _ADVICE[kind],
            )
            text = f"{who}: cleared: {cause}" if earlier else f"{who}: {cause.rstrip('.')}. {advice}"
            alarm = Alarm(self._newest + 1, rig, kind, not earlier, time.time_ns(), cause, advice, text)
            # New lists, so that readers need no lock.
            self._contents.alarms = [*self._contents.alarms, alarm][-_MOST_ALARMS:]
            self._contents.raised = [each for each in self.raised if each is not earlier] + [alarm] * alarm.raised
            log.log(logging.WARNING if alarm.raised else logging.INFO, "alarm: %s", text)
            self.save()

    def normal(self, rig: str) -> Normal:
        """A rig's, which its watch changes in place."""
        with self._lock:
            return self._contents.normals.setdefault(rig, Normal())

    def unsent(self, outlet: str) -> list[Alarm]:
        """What an outlet has yet to be given. A new one starts with those that are raised."""
        with self._lock:
            if outlet not in self._contents.sent:
                self._contents.sent[outlet] = min((each.id - 1 for each in self.raised), default=self._newest)
            return self.since(self._contents.sent[outlet])

    def mark_sent(self, outlet: str, alarm: Alarm) -> None:
        """Record that an outlet has everything up to this."""
        with self._lock:
            self._contents.sent[outlet] = alarm.id
            self.save()

    def save(self) -> None:
        """Write it to its file, if the disk allows."""
        with self._lock, suppress(OccamError, OSError):
            write_durably(self._path, msgspec.json.encode(self._contents), mode=0o600)
