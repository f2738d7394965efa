"""A data folder that grows as objects are shown to a rig."""

import secrets
import threading
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from occam.host.job.answer import Answer
from occam.host.job.background import StaticBackground
from occam.host.job.data import the_object
from occam.host.models.data import IMAGES, label_of
from occam.host.models.findings import EMPTY, UNCOVERED, UNKNOWN, SceneObject, is_blind
from occam.shared.contours.objects import split_objects
from occam.shared.errors import OccamError
from occam.shared.io.files import HIDDEN, printable, visible_entries, write_atomically
from occam.shared.io.samples import OBSERVATION_SUFFIX, is_sample, samples_under
from occam.shared.io.stacks import write_stack
from occam.shared.observation.channels import ReliefChannel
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
    name = unicodedata.normalize("NFC", text.strip())
    if not _is_plain(name) or len(name.encode()) > _LONGEST_NAME_BYTES:
        limit = f"{_LONGEST_NAME_BYTES} bytes, which is fewer letters in some scripts"
        raise OccamError(f"{text!r} cannot be a name; use up to {limit}, with no slash or first dot")
    if " + " in name:
        raise OccamError(f"{name!r} reads as two objects; name one at a time")
    # It would make the folder read as a detector's.
    if name.lower() == IMAGES:
        raise OccamError(f"the name {name} is reserved; choose another")
    return label_of(name)


def spelt_as(label: str, known: Iterable[str]) -> str:
    """A name as it is already spelt among those `known`, so that `Bottle` and `bottle` are one object."""
    label, alike = checked_name(label), [each for each in known if each.casefold() == checked_name(label).casefold()]
    return label if label in alike or not alike else alike[0]


def check_pose(observation: Observation, background: StaticBackground | None) -> None:
    """Refuse a capture that training would leave out."""
    if is_blind(observation.quality):
        raise OccamError(f"that pose was not kept: {'; '.join(observation.quality.values())}")
    if isinstance(
        fault := the_object(background.removed_from(observation.contours) if background else observation.contours), str
    ):
        raise OccamError(f"that pose was not kept, as it {fault}; show the object by itself, well inside the picture")


def _only(observation: Observation, own: SceneObject) -> Observation:
    """The observation with only the contours on and within one object's outline."""
    x, y, width, height = own.box
    corners = np.rint(own.outline or [[x, y], [x + width, y], [x + width, y + height], [x, y + height]]).astype(
        np.int32
    )
    region = cv2.fillPoly(np.zeros(observation.shape, np.uint8), [corners], 1)
    cv2.polylines(region, [corners], True, 1, max(round(max(width, height) / 12), 8))
    points = observation.contours.points
    channels = {name: value for name, value in observation.channels.items() if name != ReliefChannel.NAME}
    return replace(
        observation, contours=observation.contours.cut_to(region[points[:, 1], points[:, 0]] > 0), channels=channels
    )


class DataFolder:
    """A job's data folder, to which captures and corrections are added."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()

    def labels(self) -> list[str]:
        """The names of its classes' folders."""
        return (
            [printable(each.name) for each in visible_entries(self.path) if each.is_dir()] if self.path.is_dir() else []
        )

    def place_for(self, label: str, object_name: str = "") -> Path:
        """The folder for a class's samples, or for one member's."""
        return self.path / spelt_as(label, self.labels()) / (object_name and checked_name(object_name))

    def add(self, stack: Stack, place: Path) -> Path:
        """Save a stack under the next free number in `place`, and give its path."""
        with self._lock:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            taken = [int(path.name) for path in place.glob("*") if path.name.isdecimal()]
            write_stack(stack, path := place / f"{max(taken, default=-1) + 1:04}")
        return path

    def _correction_name(self, answer: Answer, number: int | None) -> str:
        own = f"-{number}" if number else ""
        return f"corrected-{answer.epoch.encode().hex()[:32]}-{answer.seq}{own}{OBSERVATION_SUFFIX}"

    def undo_correction(self, answer: Answer, number: int | None) -> None:
        """Remove the sample that a correction of a result, or of its object with this number, added."""
        for earlier in self.path.glob(f"*/{self._correction_name(answer, number)}"):
            earlier.unlink()

    def add_correction(self, answer: Answer, number: int | None, observation: bytes | None, label: str) -> str:
        """Save a corrected result, or its object with this number, as a sample of `label`, in place of any earlier one.

        Gives the reason if nothing can be learnt from it.
        """
        self.undo_correction(answer, number)
        if not observation:
            return "its contours are no longer stored"
        seen, own = Observation.from_bytes(observation), answer.objects[number - 1] if number else None
        if own and label != UNKNOWN and (own.visible or 1) < UNCOVERED and len(answer.objects) > 1:
            return "it is partly covered; capture it by itself, lying that way"
        seen = _only(seen, own) if own and len(answer.objects) > 1 else seen
        if is_blind(seen.quality):
            return f"the capture was bad: {'; '.join(seen.quality.values())}"
        if label != EMPTY and not split_objects(seen.contours):
            return "it shows no object"
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        write_atomically(self.place_for(label) / self._correction_name(answer, number), seen.to_bytes())
        return ""

    def listing(self) -> dict[str, list[str]]:
        """Each label's samples, as paths within the folder."""
        labels = filter(Path.is_dir, visible_entries(self.path)) if self.path.is_dir() else ()
        found = {
            printable(label.name): [printable(p.relative_to(self.path).as_posix()) for p in samples_under(label)]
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

    def relabel(self, old: str, new: str | None) -> None:
        """Rename a class's folder; or with no `new` name, drop it whole."""
        if (folder := self.path / checked_name(old)).is_dir():
            target = self.path / checked_name(new) if new else self.path / _DROPPED / secrets.token_hex(4) / folder.name
            target.parent.mkdir(parents=True, exist_ok=True)
            folder.rename(target)
