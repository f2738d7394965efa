"""Labelled samples for training, from a data folder or from Python."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

from occam.host.models.findings import EMPTY, UNKNOWN
from occam.shared.errors import OccamError, error_context, wrong_type
from occam.shared.io.files import HIDDEN, printable, visible_entries
from occam.shared.io.hints import mention_left_out
from occam.shared.io.samples import Sample, SampleSource, as_sample, is_sample, samples_under
from occam.shared.limits import MAX_SAMPLES
from occam.shared.observation.settings import ObserveSettings

type Data = Mapping[str, Sequence[SampleSource]] | str | Path
"""A folder of `LABEL/SAMPLE` or `LABEL/OBJECT/SAMPLE`, or each label's samples."""

IMAGES, BACKGROUNDS, MASKS = "images", "backgrounds", "masks"
"""The folders of a detector's data."""


@dataclass(frozen=True, eq=False)
class DataItem:
    """One sample, not yet read. `name` is its place in the data, and `object` the folder of its class's member."""

    label: str
    name: str
    source: SampleSource
    object: str | None = None

    @override
    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, str | Path) else self.name

    def read(self, settings: ObserveSettings) -> Sample:
        """Its observation, or its photograph."""
        if isinstance(self.source, str | Path):  # These errors name the very file already.
            return as_sample(self.source, settings)
        with error_context(self):
            return as_sample(self.source, settings)


def label_of(name: str) -> str:
    """A class's name, with `empty` and `unknown` in lower case however they were typed."""
    return name.lower() if name.lower() in (EMPTY, UNKNOWN) else name


def list_samples(label: str, sources: object) -> list[DataItem]:
    """The items of one class that was given in Python."""
    if not isinstance(label, str) or not label.strip():
        raise OccamError(f"the class {label!r} needs a name, as text")
    if isinstance(sources, str | Path) or not isinstance(sources, Iterable) or getattr(sources, "ndim", 3) < 3:
        raise wrong_type(f"a list of samples for {label}", sources)
    return [DataItem(label, f"{label}[{at}]", source) for at, source in enumerate(sources)]


def _list_folder(label: str, folder: Path, paths: Sequence[Path]) -> list[DataItem]:
    places = [(path, path.parts[len(folder.parts) :]) for path in paths]
    return [
        DataItem(label, printable(Path(folder.name, *parts)), path, printable(parts[0]) if len(parts) > 1 else None)
        for path, parts in places
    ]


def _check_count(data: Data, count: int, most: int) -> None:
    if count > most:
        raise OccamError(f"{name_of(data)}: has more than the limit of {most} samples; leave some out")


def _count_names(folder: Path) -> int:
    """About how many samples lie directly in a folder. A drawing has its photograph's name."""
    _, folders, files = next(os.walk(folder), ("", [], []))
    stems = {name.rpartition(".")[0].removesuffix(".contours") for name in files if not name.startswith(HIDDEN)}
    return len(folders) + len(stems)


def _list_folders(data: Path, most: int) -> list[tuple[str, list[DataItem]]]:
    entries = visible_entries(data)
    # Opening every stack's folder takes long, so names are counted first.
    _check_count(data, sum(_count_names(path) for path in entries if path.is_dir()), most)
    loose = dict.fromkeys(path for path in entries if is_sample(path))
    own, count = [], 0
    for folder in (path for path in entries if path.is_dir() and path not in loose):
        paths = list(itertools.islice(samples_under(folder), most + 1 - count))
        _check_count(data, count := count + len(paths), most)
        own.append((printable(folder.name), _list_folder(printable(folder.name), folder, paths)))
    mention_left_out(list(loose) if own else [], "as samples belong in a folder of their class")
    return own


def list_data(data: Data, most: int = MAX_SAMPLES) -> dict[str, list[DataItem]]:
    """Each label's samples, in order, of which there may be `most` in all. A label may have none."""
    if isinstance(data, Mapping):
        own = [(label, list_samples(label, sources)) for label, sources in data.items()]
        _check_count(data, sum(len(items) for _, items in own), most)
    elif isinstance(data, str | Path):
        own = _list_folders(Path(data), most)
    else:
        raise wrong_type("a data folder, or a dict from labels to lists of samples", data)
    listed: dict[str, list[DataItem]] = {}
    for name, items in own:
        listed.setdefault(label := label_of(name), []).extend(replace(item, label=label) for item in items)
    return listed


def as_detector_folders(listed: Mapping[str, list[DataItem]]) -> dict[str, list[DataItem]]:
    """The same, with the names of a detector's folders in lower case. Elsewhere they may be classes."""
    folders: dict[str, list[DataItem]] = {}
    for name, items in listed.items():
        folders.setdefault(name.lower() if name.lower() in (IMAGES, BACKGROUNDS, MASKS) else name, []).extend(items)
    return folders


def name_of(data: Data) -> str:
    """What messages call the data."""
    return str(data) if isinstance(data, str | Path) else "the data"


def folder_label(folder: str | Path) -> str:
    """The name of the class in a detector's data folder: the folder's own, or for `train` its parent's."""
    own = Path(folder).resolve()
    return printable((own.parent if own.name == "train" else own).name)
