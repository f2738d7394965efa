"""Where the run loop gets its stacks: a rig, a simulated rig, or a folder."""

import itertools
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from occam.device.capture.sequencer import FrameBuffer
from occam.device.settings import CaptureSettings
from occam.shared.errors import OccamError
from occam.shared.io.files import printable
from occam.shared.io.samples import stacks_at
from occam.shared.io.stacks import read_stack
from occam.shared.stack import Capture, Stack


class Source(Protocol):
    """What gives the run loop its stacks. `discarded` counts faulty ones by kind."""

    discarded: Counter[str]
    scenes: list[str]
    """What `capture.scene` may be."""

    @property
    def ready_at(self) -> float:
        """Before this time on the monotonic clock, a capture would have to wait or would fail."""

    def advance(self, settings: CaptureSettings) -> str:
        """Move on to the next scene, and name it."""

    def capture(self, settings: CaptureSettings, buffer: FrameBuffer) -> Stack:
        """One stack of the current scene, in `buffer` where the source can use it."""

    def retry_now(self) -> None:
        """End any wait after a failure."""

    def close(self) -> None:
        """Release whatever it holds."""


class Replay:
    """A `Source` of every stack under a folder, in sorted order, round and round."""

    ready_at = 0.0

    def __init__(self, folder: Path) -> None:
        self.paths = stacks_at(folder) if folder.is_dir() else []
        if not self.paths:
            raise OccamError(f"{folder}: holds no stacks; a stack is a folder with left, right, up and down pictures")
        self.discarded = Counter[str]()
        self.scenes: list[str] = []
        self._folder, self._path, self._order = folder, self.paths[0], itertools.cycle(self.paths)

    def advance(self, settings: CaptureSettings) -> str:
        """Move on to the next stack, and give its place in the folder."""
        self._path = next(self._order)
        return printable(self._path.relative_to(self._folder).as_posix())

    def capture(self, settings: CaptureSettings, buffer: FrameBuffer) -> Stack:
        """The saved stack with all of its rings, dated now."""
        now = Capture(utc_ns=time.time_ns(), monotonic_ns=time.monotonic_ns())
        return replace(read_stack(self._path), capture=now)

    def retry_now(self) -> None:
        """Do nothing, since a replay never waits."""

    def close(self) -> None:
        """Do nothing, since a replay holds nothing open."""
