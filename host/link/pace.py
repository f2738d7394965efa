"""How much to ask a rig for at once, and how long to wait for it, as its link allows."""

from collections import deque

from occam.shared.link import protocol

_SMALLEST_BATCH, _MOST_PATIENCE_S = 16 << 10, 120.0
# A link is thin if it is slower than this, and would take longer than that over the backlog.
_THIN_BYTES_A_SECOND, _LONG_S = 100_000, 10.0


class Pace:
    """A fetch asks for `max_bytes`, lets the rig hold it for `wait_ms`, and is given up `patience_s` after that.

    A rig that is `far` has dialled in. Its bytes may be paid for, and what was given up on still comes down its link.
    """

    def __init__(self, *, far: bool) -> None:
        self.wait_ms, self._usual_s = (protocol.MAX_WAIT_MS, 20.0) if far else (1000, 2.0)
        self.max_bytes, self.patience_s = _SMALLEST_BATCH if far else protocol.MAX_BATCH_BYTES // 4, self._usual_s
        # The best of a few, since a host that was busy reads a reply late.
        self._rates: deque[float] = deque(maxlen=3)
        self._far, self.is_thin = far, False

    def replied(self, took_s: float, sizes: list[int], backlog: int) -> None:
        """Take in a reply, whose results had so many bytes each."""
        # A far link's speed shows only while there is enough to fill a batch.
        if took_s < self._usual_s / 4 and (backlog or not self._far):
            self.max_bytes, self.patience_s = min(2 * self.max_bytes, protocol.MAX_BATCH_BYTES), self._usual_s
        elif backlog and sizes:
            self.is_thin = self.is_thin or self._is_slow(took_s, sizes, backlog)
        if backlog and sizes:
            self._rates.append(sum(sizes) / max(took_s, 1e-6))
        self.is_thin &= backlog > 0

    def _is_slow(self, took_s: float, sizes: list[int], backlog: int) -> bool:
        best = max(sum(sizes) / took_s, *self._rates) if self._rates else _THIN_BYTES_A_SECOND
        return best < _THIN_BYTES_A_SECOND and backlog * took_s / len(sizes) > _LONG_S

    def timed_out(self) -> None:
        """On a slow link a large batch never arrives in time: ask for less, and at the least, wait longer."""
        self.patience_s = min(self.patience_s * (1 + (self.max_bytes == _SMALLEST_BATCH)), _MOST_PATIENCE_S)
        self.max_bytes = max(self.max_bytes // 4, _SMALLEST_BATCH)

    def unreachable(self) -> None:
        """Nothing was on its way, so there is no reason to wait longer."""
        self.patience_s = self._usual_s
