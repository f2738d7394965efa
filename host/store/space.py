"""Keeps room on the store's disk for answers."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

_MOST_RESERVE, _MOST_BALLAST = 256 << 20, 8 << 20


class DiskSpace:
    """The disk of a state folder. Observations leave `reserve` bytes of it free.

    Even deleting rows needs some room, so a ballast file holds that back for when another program fills the disk.
    """

    def __init__(self, state: Path) -> None:
        total = shutil.disk_usage(state).total
        self.reserve, self.ballast_bytes = min(total // 4, _MOST_RESERVE), min(total // 8, _MOST_BALLAST)
        self._state, self._ballast = state, state / "ballast"

    def spare(self) -> int:
        """The free bytes beyond the reserve. The ballast is laid in or given up as they allow."""
        free = shutil.disk_usage(self._state).free
        if free < self.ballast_bytes / 4:
            self.release()
        elif free > 3 * self.ballast_bytes / 2 and not self._ballast.exists():
            with suppress(OSError):
                # Zeros would take no room on a disk that compresses.
                self._ballast.write_bytes(os.urandom(self.ballast_bytes))
        return max(free - self.reserve, 0)

    def release(self) -> None:
        """Give up the ballast."""
        self._ballast.unlink(missing_ok=True)
