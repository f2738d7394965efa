"""The time by which answers expire. It follows the host's clock, but no jump of that is believed at once."""

import logging
import time

log = logging.getLogger(__name__)

# An agent that runs for an hour a day keeps up, and a clock that is wrong for a minute costs 24 minutes of history.
_CATCH_UP = 24
_BELIEVED_AFTER_NS, _JUMP_NS, _WORTH_SAYING_NS = 86_400 * 10**9, 60 * 10**9, 86_400 * 10**9


class TrustedClock:
    """Starts from `now_ns`, the time that was last believed, and never runs backwards."""

    def __init__(self, now_ns: int) -> None:
        self.now_ns = now_ns
        self._read_at = self._steady_since = time.monotonic_ns()
        self._offset_ns, self._doubting = time.time_ns() - self._read_at, False

    def advance(self) -> int:
        """The latest time that has surely been reached, in UTC nanoseconds."""
        wall, steady = time.time_ns(), time.monotonic_ns()
        if abs(wall - steady - self._offset_ns) > _JUMP_NS:
            self._offset_ns, self._steady_since = wall - steady, steady
        believed = steady - self._steady_since > _BELIEVED_AFTER_NS
        most = wall if believed else min(wall, self.now_ns + _CATCH_UP * (steady - self._read_at))
        self.now_ns, self._read_at = max(self.now_ns, most), steady
        doubting = wall - self.now_ns > _WORTH_SAYING_NS
        if doubting and not self._doubting:
            days = (wall - self.now_ns) / 86_400e9
            log.warning("the clock is %.0f days past the store's last use; answers expire only as that holds", days)
        self._doubting = doubting
        return min(wall, self.now_ns)
