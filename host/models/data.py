"""Labelled samples for training, from a data folder or from Python."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

from occam.host.models.findings import EMPTY, UNKNOWN
from occam.shared.errors import OccamError, error_context, wrong_type
from occam.shared.io.files import printable, visible_entries
from occam.shared.io.samples import Sample, SampleSource, as_sample, is_sample, samples_under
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


def _label_of(name: str) -> str:
    return name.lower() if name.lower() in (EMPTY, UNKNOWN) else name


def list_samples(label: str, sources: object) -> list[DataItem]:
    """The items of one class that was given in Python."""
    if not isinstance(label, str) or not label.strip():
        raise OccamError(f"the class {label!r} needs a name, as text")
    if isinstance(sources, str | Path) or not isinstance(sources, Iterable) or getattr(sources, "ndim", 3) < 3:
        raise wrong_type(f"a list of samples for {label}", sources)
    return [DataItem(label, f"{label}[{at}]", source) for at, source in enumerate(sources)]


def _list_folder(label: str, folder: Path) -> list[DataItem]:
    places = [(path, path.relative_to(folder).parts) for path in samples_under(folder)]
    return [
        DataItem(label, printable(Path(folder.name, *parts)), path, printable(parts[0]) if len(parts) > 1 else None)
        for path, parts in places
    ]


def list_data(data: Data) -> dict[str, list[DataItem]]:
    """Each label's samples, in order. A label may have none."""
    if isinstance(data, Mapping):
        own = [(label, list_samples(label, sources)) for label, sources in data.items()]
    elif isinstance(data, str | Path):
        folders = [path for path in visible_entries(Path(data)) if path.is_dir() and not is_sample(path)]
        own = [(printable(path.name), _list_folder(printable(path.name), path)) for path in folders]
    else:
        raise wrong_type("a data folder, or a dict from labels to lists of samples", data)
    listed: dict[str, list[DataItem]] = {}
    for name, items in own:
        listed.setdefault(label := _label_of(name), []).extend(replace(item, label=label) for item in items)
    return listed


def name_of(data: Data) -> str:
    """What messages call the data."""
    return str(data) if isinstance(data, str | Path) else "the data"


def folder_label(folder: str | Path) -> str:
    """The name of the class in a detector's data folder: the folder's own, or for `train` its parent's."""
    own = Path(folder).resolve()
    return printable((own.parent if own.name == "train" else own).name)
