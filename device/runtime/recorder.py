"""Keeps the latest raw stacks in a folder, under a size cap, for replaying and training."""

import shutil
import threading
from collections import deque
from pathlib import Path

from occam.shared.errors import OccamError
from occam.shared.io.stacks import write_stack
from occam.shared.stack import Stack

_NAME = "[0-9]" * 9
# The spool's share of a nearly full disk matters more than a recording's.
_LEAST_FREE_BYTES = 64 << 20


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


class Recorder:
    """Saves stacks in numbered folders, and deletes no others. It is safe to share between threads."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        for unfinished in folder.glob(".*.partial"):
            shutil.rmtree(unfinished, ignore_errors=True)
        self._kept = deque((path, _size(path)) for path in sorted(folder.glob(_NAME)))
        self._bytes = sum(size for _, size in self._kept)
        self._last = int(self._kept[-1][0].name) if self._kept else 0

    def next_path(self) -> Path:
        """Reserve the next number's folder."""
        self._last += 1
        return self._folder / f"{self._last:09}"

    def save(self, stack: Stack, path: Path, max_bytes: float) -> None:
        """Write a stack, and delete the oldest until all fit in `max_bytes`."""
        self._folder.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(self._folder).free < _LEAST_FREE_BYTES + stack.frames.nbytes:
            raise OccamError("the disk is nearly full, so stacks are not recorded; lower capture.record_mb")
        write_stack(stack, path)
        with self._lock:
            self._kept.append((path, _size(path)))
            self._bytes += self._kept[-1][1]
            while self._bytes > max_bytes:
                oldest, size = self._kept.popleft()
                shutil.rmtree(oldest, ignore_errors=True)
                self._bytes -= size
