"""A data folder that grows as objects are shown to a rig."""

import secrets
import threading
from pathlib import Path

from occam.host.job.answer import Answer
from occam.host.models.data import IMAGES, label_of
from occam.host.models.findings import EMPTY
from occam.shared.contours.objects import split_objects
from occam.shared.errors import OccamError
from occam.shared.io.files import HIDDEN, printable, visible_entries, write_atomically
from occam.shared.io.samples import OBSERVATION_SUFFIX, is_sample, samples_under
from occam.shared.io.stacks import write_stack
from occam.shared.observation.observation import Observation
from occam.shared.stack import Stack

_LONGEST_NAME_BYTES = 100
_DROPPED = ".dropped"


def _is_plain(name: str) -> bool:
    """Whether it names something visible within a folder. Persian and emoji are spelt with joiners."""
    printed = name.replace("\u200c", "").replace("\u200d", "")
    return bool(printed) and printed.isprintable() and not name.startswith(HIDDEN) and not {"/", "\\"} & set(name)


def checked_name(text: str) -> str:
    """A label or an object's name, trimmed; or an error if it could not be one folder's name."""
    name = text.strip()
    if not _is_plain(name) or len(name.encode()) > _LONGEST_NAME_BYTES:
        raise OccamError(
            f"{text!r} cannot be a name; use up to {_LONGEST_NAME_BYTES} letters, with no slash or first dot"
        )
    # It would make the folder read as a detector's.
    if name.lower() == IMAGES:
        raise OccamError(f"the name {name} is reserved; choose another")
    return label_of(name)


class DataFolder:
    """A job's data folder, to which captures and corrections are added."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()

    def place_for(self, label: str, object_name: str = "") -> Path:
        """The folder for a class's samples, or for one member's."""
        return self.path / checked_name(label) / (object_name and checked_name(object_name))

    def add(self, stack: Stack, place: Path) -> Path:
        """Save a stack under the next free number in `place`, and give its path."""
        with self._lock:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            taken = [int(path.name) for path in place.glob("*") if path.name.isdecimal()]
            write_stack(stack, path := place / f"{max(taken, default=-1) + 1:04}")
        return path

    def add_correction(self, answer: Answer, observation: bytes, label: str) -> bool:
        """Save a corrected result as a sample of `label`, moving any earlier correction of it.

        Says whether it was added: with no object in it, it would stop training.
        """
        name = f"corrected-{answer.epoch.encode().hex()[:32]}-{answer.seq}{OBSERVATION_SUFFIX}"
        path = self.place_for(label) / name
        if usable := label == EMPTY or bool(split_objects(Observation.from_bytes(observation).contours)):
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            write_atomically(path, observation)
        for earlier in set(self.path.glob(f"*/{name}")) - {path}:
            earlier.unlink()
        return usable

    def listing(self) -> dict[str, list[str]]:
        """Each label's samples, as paths within the folder."""
        labels = filter(Path.is_dir, visible_entries(self.path)) if self.path.is_dir() else ()
        found = {
            printable(label.name): [printable(p.relative_to(self.path)) for p in samples_under(label)]
            for label in labels
        }
        return {label: samples for label, samples in found.items() if samples}

    def find(self, sample: str) -> Path:
        """The path of a sample, by its place in the folder. A name that leads outside is refused."""
        parts = sample.split("/")
        path = self.path.joinpath(*parts)
        if not all(map(_is_plain, parts)):
            raise OccamError(f"{sample!r} is not in the data folder")
        if not (path.exists() and is_sample(path)):
            raise OccamError(f"there is no sample {sample!r}; it may have been dropped")
        return path

    def drop(self, sample: str) -> None:
        """Move a sample to a hidden folder, from where it can be fetched back."""
        path, bin_ = self.find(sample), self.path / _DROPPED / secrets.token_hex(4) / sample
        bin_.parent.mkdir(parents=True)
        path.rename(bin_)
