"""Judges one rig by its answers and its status, and raises and clears its alarms."""

import math
import threading
from collections.abc import Mapping

from occam.host.job.answer import Answer
from occam.host.models.findings import UNKNOWN, is_blind
from occam.host.outputs.alarms.book import KINDS, AlarmBook, Finding, Kind, Tally, beyond
from occam.host.outputs.alarms.rates import RisingRate
from occam.host.outputs.alarms.view import ViewWatch
from occam.shared.errors import OccamError
from occam.shared.link.protocol import HOT_C, LEAST_FREE_MB, STARTING, Status
from occam.shared.observation.observation import Observation

LEARNT: tuple[Kind, ...] = ("led_faded", "focus_drift", "camera_moved", "unknowns", "failures")
"""The alarms for a departure from what is normal, which a person may accept."""

_BLIND_IN_A_ROW, _LONGEST_START_S = 3, 1800
_FADED, _BRIGHT_AGAIN = 0.7, 0.85
# Scenes in focus reach 2.6, and a blur of 1 px adds 0.7.
_SOFTER_BY, _SOFT, _SHARP_AGAIN = 0.5, 2.75, 0.2
_SAME_PLACE_PX = 8


def _heat(status: Status) -> Finding:
    if status.throttled:
        return "the board is throttled, by heat or a weak supply"
    heat = status.temperature_c or 0
    return beyond(f"the board is at {heat:.0f} °C", bad=heat >= HOT_C, well=heat < HOT_C - 5)


def _room(status: Status) -> Finding:
    filled, free = status.spool_mb / (status.spool_limit_mb or math.inf), status.disk_free_mb
    cause = f"its spool is {filled:.0%} full" if filled > 0.9 else f"its disk has only {free} MB free"
    return beyond(cause, bad=filled > 0.9 or free < LEAST_FREE_MB, well=filled < 0.7 and free > 2 * LEAST_FREE_MB)


class Debounce:
    """Raises or clears an alarm once the finding has held for `hold_s`."""

    def __init__(self, book: AlarmBook, rig: str, hold_s: float) -> None:
        self._book, self._rig, self._hold_s = book, rig, hold_s
        self._since: dict[Kind, float] = {}

    def update(self, findings: Mapping[Kind, Finding], now: float) -> None:
        """Take in the findings at this time, in seconds. Kinds that are left out cannot be told."""
        for kind in KINDS:
            if (finding := findings.get(kind)) is None or bool(finding) == bool(self._book.find(self._rig, kind)):
                self._since.pop(kind, None)
            elif now >= self._since.setdefault(kind, now) + self._hold_s:
                self._book.put(self._rig, kind, finding)
                del self._since[kind]


class RigWatch:
    """One thread gives it answers, and another has it `judge`. `status` is the latest, while the rig answers."""

    def __init__(self, book: AlarmBook, rig: str, hold_s: float) -> None:
        self.status: Status | None = None
        self._book, self._rig, self._hold_s = book, rig, hold_s
        self._normal, self._debounce, self._lock = book.normal(rig), Debounce(book, rig, hold_s), threading.RLock()
        self._blind: Finding = None
        self._blind_in_a_row = 0
        self._places: list[tuple[float, float]] = []
        self._unknowns = RisingRate(self._normal.unknowns, has_risen=bool(book.find(rig, "unknowns")))
        self._failures = RisingRate(self._normal.failures, has_risen=bool(book.find(rig, "failures")))
        self._view = ViewWatch(self._normal, hold_s, self._lock)

    def accept(self, *kinds: Kind) -> None:
        """Clear these alarms, and learn afresh what is normal for them."""
        if strangers := set(kinds) - set(LEARNT):
            raise OccamError(f"{min(strangers)} cannot be accepted; it clears when its cause has gone")
        with self._lock:
            normal = self._normal
            if "led_faded" in kinds:
                normal.leds = {}
            if "focus_drift" in kinds:
                normal.softness = None
            if "camera_moved" in kinds:
                self._view.forget()
            if "unknowns" in kinds:
                normal.unknowns = Tally()
                self._unknowns = RisingRate(normal.unknowns)
            if "failures" in kinds:
                normal.failures = Tally()
                self._failures = RisingRate(normal.failures)
        for kind in kinds:
            self._book.put(self._rig, kind, "")

    def is_now(self, key: str) -> None:
        """Say which key the rig has. With a new one it is another board, and perhaps other LEDs and another lens."""
        if key != self._normal.key:
            self._normal.key, self.status = key, None
            self.accept("led_faded", "focus_drift")

    def _is_another_part(self, answer: Answer) -> bool:
        """A rig that runs freely shows one part many times, and an empty table for hours."""
        if not (self.status and self.status.settings.get("capture.mode") in ("input", "command")) and not answer.part:
            places, before = sorted(each.centre for each in answer.objects), self._places
            if len(places) == len(before) and all(
                min(math.dist(a, b) for b in before) < _SAME_PLACE_PX for a in places
            ):
                return False
            self._places = places
            return bool(places)
        return True

    def see(self, answer: Answer, observation: Observation | None) -> None:
        """Take in a result. This is quick."""
        with self._lock:
            if answer.errors or is_blind(answer.quality):
                self._blind_in_a_row += 1
                cause = "; ".join([*answer.errors, *answer.quality.values()])
                self._blind = cause if self._blind_in_a_row >= _BLIND_IN_A_ROW else None
                return
            self._blind, self._blind_in_a_row = "", 0
            if answer.job != self._normal.job:
                self._normal.job = answer.job
                self.accept("unknowns", "failures")
            if answer.calibration and answer.calibration != self._normal.calibration:
                self._normal.calibration = answer.calibration
                self.accept("camera_moved")
            if answer.calibration and observation and observation.preview:
                self._view.see(observation.preview, observation.shape[1])
            if answer.models and self._is_another_part(answer):
                self._unknowns.count(bad=any(each.label == UNKNOWN for each in answer.objects))
                self._failures.count(bad=answer.passed is False)

    def _leds(self, status: Status) -> Finding:
        self._normal.leds = status.leds | self._normal.leds
        shares = {led: share / max(self._normal.leds[led], 1e-3) for led, share in status.leds.items()}
        if not shares:
            return None
        share = shares[dimmest := min(shares, key=shares.__getitem__)]
        cause = f"the LED at {dimmest} has faded to {share:.0%} of what it was"
        return beyond(cause, bad=share < _FADED, well=share > _BRIGHT_AGAIN)

    def _focus(self, status: Status) -> Finding:
        if status.softness is None:
            return None
        self._normal.softness = normal = self._normal.softness or status.softness
        limit = max(normal + _SOFTER_BY, _SOFT)
        cause = f"its focus has drifted: the softness of edges has grown from {normal:.1f} to {status.softness:.1f}"
        return beyond(cause, bad=status.softness > limit, well=status.softness < limit - _SHARP_AGAIN)

    def _findings(self) -> dict[Kind, Finding]:
        findings: dict[Kind, Finding] = {
            "silent": "",
            "blind": self._blind,
            "camera_moved": self._view.finding(),
            "unknowns": self._unknowns.finding("were unknown"),
            "failures": self._failures.finding("failed"),
        }
        if status := self.status:
            findings |= {"hot": _heat(status), "full": _room(status)}
            findings |= {"led_faded": self._leds(status), "focus_drift": self._focus(status)}
            if not status.settings and status.problems:
                is_early = status.problems[0] == STARTING and status.uptime_s < _LONGEST_START_S
                findings["blind"] = None if is_early else status.problems[0]
        return findings

    def judge(self, now: float, silence: str) -> None:
        """Raise and clear alarms as of this time in seconds. `silence` says why the rig does not answer, if so."""
        self._view.look(now)
        with self._lock:
            self.status = None if silence else self.status
            findings: dict[Kind, Finding] = {"silent": silence} if silence else self._findings()
        self._debounce.update(findings, now)
