"""How the rig is doing: its captures, its board, and its recent log."""

import logging
import time
from collections import deque
from pathlib import Path
from typing import override

from occam.shared.link.rate import Rate
from occam.shared.observation.observation import Observation

_THERMOMETER = Path("/sys/class/thermal/thermal_zone0/temp")
_THROTTLED = Path("/sys/devices/platform/soc/soc:firmware/get_throttled")
# Under-voltage, a capped clock, throttling and the soft temperature limit, as they are now.
_THROTTLED_NOW = 0xF
_MOST_LOG_LINES, _LONGEST_LOG_LINE = 200, 2000


def _reading(path: Path, base: int = 10) -> int | None:
    try:
        return int(path.read_text(), base)
    except (OSError, ValueError):
        return None


def temperature_c() -> float | None:
    """The processor's temperature, or None if the board does not give it."""
    thousandths = _reading(_THERMOMETER)
    return None if thousandths is None else thousandths / 1000


def is_throttled() -> bool | None:
    """Whether the board is short of power or slowed by heat, or None if it does not say.

    Raspberry Pi's own kernel has the firmware's flags; Debian's has only the under-voltage alarm.
    """
    if (flags := _reading(_THROTTLED, 16)) is not None:
        return bool(flags & _THROTTLED_NOW)
    alarms = [_reading(path) for path in Path("/sys/class/hwmon").glob("*/in0_lcrit_alarm")]
    return any(alarms) if alarms else None


class CaptureStats:
    """Counts of this run's results. `failure` is why the latest capture failed, if it did.

    One thread writes them while the server's reads.
    """

    def __init__(self) -> None:
        self.results = self.failed = 0
        self.failure = self.recording_failure = ""
        self.quality: dict[str, str] = {}
        self.exposure_us: float | None = None
        self.rate = Rate()

    def count_failure(self, reason: str) -> None:
        """Record a result that has no observation."""
        self.results, self.failed, self.failure = self.results + 1, self.failed + 1, reason

    def count(self, observation: Observation) -> None:
        """Record a result, with its quality flags and exposure."""
        self.results, self.failure = self.results + 1, ""
        self.quality, self.exposure_us = observation.quality, observation.capture.exposure_us
        self.rate.count()


class RecentLog(logging.Handler):
    """A logging handler that keeps the last 200 `lines`, for `occam rig logs`."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: deque[str] = deque(maxlen=_MOST_LOG_LINES)
        formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        formatter.converter = time.gmtime
        self.setFormatter(formatter)

    @override
    def emit(self, record: logging.LogRecord) -> None:
        """Keep a record's text, cut to length and as valid Unicode."""
        self.lines.append(self.format(record)[-_LONGEST_LOG_LINE:].encode(errors="backslashreplace").decode())
