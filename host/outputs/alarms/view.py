"""Watches a rig's previews for a camera or a table that has moved."""

import math
from collections import deque
from contextlib import AbstractContextManager

from occam.host.outputs.alarms.book import Finding, Normal, beyond
from occam.host.outputs.alarms.camera_shift import camera_shift
from occam.shared.errors import OccamError
from occam.shared.image import from_jpeg

_MOVED_PREVIEW_PX, _SHIFTS_IN_A_ROW = 0.75, 3


class ViewWatch:
    """Learns `normal.view`, and compares with it. Hold the `lock` for all but `look`, which is slow and takes it."""

    def __init__(self, normal: Normal, hold_s: float, lock: AbstractContextManager[object]) -> None:
        self._normal, self._every_s, self._lock = normal, hold_s / _SHIFTS_IN_A_ROW, lock
        self._newest: tuple[bytes, int] | None = None
        self._candidate, self._look_at = b"", -math.inf
        self._shifts: deque[tuple[float, float]] = deque(maxlen=_SHIFTS_IN_A_ROW)

    def forget(self) -> None:
        """Learn the view afresh."""
        self._normal.view, self._candidate, self._newest = b"", b"", None
        self._shifts.clear()

    def see(self, preview: bytes, width: int) -> None:
        """Take in the preview of a picture that is `width` px wide."""
        self._newest = preview, width

    def look(self, now: float) -> None:
        """Compare the newest picture with the normal view, or with the one that becomes that if it holds still."""
        with self._lock:
            if now < self._look_at or not self._newest:
                return
            (newest, width), self._newest, self._look_at = self._newest, None, now + self._every_s
            earlier = self._normal.view or self._candidate
        try:
            picture = from_jpeg(newest)
            shift = camera_shift(from_jpeg(earlier), picture) if earlier else None
        except OccamError:
            return
        with self._lock:
            if earlier != (self._normal.view or self._candidate):
                return
            if self._normal.view and shift is not None:
                self._shifts.append((shift, shift * width / picture.shape[1]))
            elif shift is not None and shift < _MOVED_PREVIEW_PX / 2:
                self._normal.view = earlier
            else:
                self._candidate = newest

    def finding(self) -> Finding:
        """By the last few comparisons."""
        if len(self._shifts) < _SHIFTS_IN_A_ROW:
            return None
        (least, in_pixels), (most, _) = min(self._shifts), max(self._shifts)
        cause = f"the camera or the table has moved by {in_pixels:.1f} px since calibration"
        # A belt that fills the view stops somewhere else each time.
        is_steady = most - least < _MOVED_PREVIEW_PX
        return beyond(cause, bad=least > _MOVED_PREVIEW_PX and is_steady, well=most < _MOVED_PREVIEW_PX * 2 / 3)
