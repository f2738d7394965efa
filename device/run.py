"""The device's loop. While this thread captures a stack, others observe the earlier ones and the server sends them."""

import itertools
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from occam.device.capture.baseline import needs_wider_ring
from occam.device.capture.sequencer import Tray
from occam.device.sources import Shot
from occam.device.spool import Spool
from occam.shared.errors import OccamError
from occam.shared.files import printable
from occam.shared.observe_settings import ObserveSettings
from occam.shared.observer import observe
from occam.shared.stack import Stack
from occam.shared.workers import THREADS

log = logging.getLogger(__name__)
# Each holds a stack, which is 20 MB at 1440x1080 with 13 frames.
_OBSERVERS = min(THREADS, 3)


def run(
    shots: Iterable[Shot], settings: ObserveSettings, spool: Spool, announce: Callable[[], None], rate: float | None
) -> int:
    """Give every shot exactly one result, in order, a failed one too, at most `rate` a second. Returns how many."""

    def observed(stack: Stack) -> bytes:
        return observe(stack, settings).to_bytes()

    def deliver(source: str, observation: Future[bytes]) -> None:
        try:
            spool.append(source, observation=observation.result())
        except OccamError as error:
            log.warning("%s", error)
            spool.append(source, error=printable(str(error)))
        announce()

    trays = [Tray(partial(needs_wider_ring, settings)) for _ in range(_OBSERVERS + 1)]
    undelivered: deque[Future[None]] = deque()
    count, due = 0, time.monotonic()
    with ThreadPoolExecutor(_OBSERVERS) as observers, ThreadPoolExecutor(1) as courier:
        for shot, tray in zip(shots, itertools.cycle(trays)):
            if len(undelivered) == len(trays):
                undelivered.popleft().result()
            if rate:
                now = time.monotonic()
                time.sleep(max(due - now, 0))
                due = max(due, now) + 1 / rate
            try:
                observation = observers.submit(observed, shot.capture(tray))
            except OccamError as error:
                observation = Future()
                observation.set_exception(error)
            undelivered.append(courier.submit(deliver, shot.source, observation))
            count += 1
        for delivery in undelivered:
            delivery.result()
    return count
