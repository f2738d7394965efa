"""Where the run loop gets its stacks."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from occam.device.capture.sequencer import Tray
from occam.device.simulator.rig import capture_objects, capture_saved
from occam.device.simulator.shapes import KINDS
from occam.shared.errors import OccamError
from occam.shared.files import printable
from occam.shared.samples import stacks_at
from occam.shared.stack import Stack
from occam.shared.stack_files import read_stack


@dataclass(frozen=True)
class Shot:
    """A capture that is yet to be made, and the name that its result will carry."""

    source: str
    capture: Callable[[Tray], Stack]


def simulated_shots(seed: int) -> Iterator[Shot]:
    """New scenes without end: each kind of object in turn, then two together, then none."""
    for turn in itertools.count():
        pair = [KINDS[turn % len(KINDS)], KINDS[(turn + 2) % len(KINDS)]]
        for place, kinds in enumerate([*([kind] for kind in KINDS), pair, []]):
            yield Shot(f"simulated/{'+'.join(kinds) or 'empty'}", partial(capture_objects, kinds, (seed, turn, place)))


def replayed_shots(folder: Path, *, loop: bool) -> Iterator[Shot]:
    """Every stack under a folder, in sorted order."""
    paths = stacks_at(folder) if folder.is_dir() else []
    if not paths:
        raise OccamError(f"{folder}: holds no stacks; a stack is a folder with left, right, up and down pictures")
    shots = [Shot(printable(path.relative_to(folder).as_posix()), partial(_replay, path)) for path in paths]
    return itertools.cycle(shots) if loop else iter(shots)


def _replay(path: Path, _: Tray) -> Stack:
    """With all of its rings, which cost no exposures now."""
    return capture_saved(read_stack(path))
