"""The device's loop: capture, observe, spool."""

import logging
import time
from collections.abc import Callable, Iterable

from occam.device.sources import Shot
from occam.device.spool import Spool
from occam.shared.errors import OccamError
from occam.shared.files import printable
from occam.shared.observe_settings import ObserveSettings
from occam.shared.observer import observe

log = logging.getLogger(__name__)


def run(
    shots: Iterable[Shot], settings: ObserveSettings, spool: Spool, announce: Callable[[], None], rate: float | None
) -> int:
    """Give every shot exactly one result, a failed one too, at no more than `rate` a second. Returns how many."""
    count, due = 0, time.monotonic()
    for shot in shots:
        if rate:
            now = time.monotonic()
            time.sleep(max(due - now, 0))
            due = max(due, now) + 1 / rate
        try:
            spool.append(shot.source, observation=observe(shot.capture(), settings).to_bytes())
        except OccamError as error:
            log.warning("%s", error)
            spool.append(shot.source, error=printable(str(error)))
        announce()
        count += 1
    return count
