"""What a job is taught from, and what is wrong with a sample."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from occam.host.job.job import observation_for_a_job
from occam.host.models.findings import EMPTY, UNKNOWN
from occam.shared.compute.workers import in_parallel
from occam.shared.contours.chains import Contours
from occam.shared.contours.objects import split_groups, without_scenery
from occam.shared.contours.shadows import BORDER
from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import printable, visible_entries
from occam.shared.io.samples import is_sample, read_sample, samples_under
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import ObserveSettings
from occam.shared.stack import Stack

MAX_SAMPLES = 20_000
_FEWEST_POINTS = 24
# The folders of a detector's data, which teach a job of one class.
_OBJECTS, _BACKGROUNDS = "images", "backgrounds"

type SampleSource = Stack | Observation | str | Path
type Data = Mapping[str, Sequence[SampleSource]] | str | Path


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """`name` is for messages. Samples of one `member` show the same object of their class."""

    label: str
    name: str
    member: str
    observation: Observation


def _listed(folder: Path) -> Iterator[tuple[str, str, str, SampleSource]]:
    folders = [path for path in visible_entries(folder) if path.is_dir() and not is_sample(path)]
    renamed = {}
    if {_OBJECTS, _BACKGROUNDS} <= {path.name for path in folders}:
        own = folder.resolve()
        renamed = {_OBJECTS: (own.parent if own.name == "train" else own).name, _BACKGROUNDS: UNKNOWN}
        folders = [path for path in folders if path.name in renamed]
    for label in folders:
        name = renamed.get(label.name, label.name.lower() if label.name.lower() in (EMPTY, UNKNOWN) else label.name)
        paths = list(samples_under(label))
        if not paths and name not in (EMPTY, UNKNOWN):
            raise OccamError(f"{label}: has no samples; capture a dozen into it, or remove it")
        members = [path.relative_to(label).parts[0] for path in paths]
        for path, member in zip(paths, members if len(set(members)) > 1 else map(str, paths), strict=True):
            yield printable(name), printable(path.relative_to(folder)), printable(member), path


def read_training_samples(
    data: Data, settings: ObserveSettings, labels: Collection[str] | None = None
) -> list[TrainingSample]:
    """Every sample of `LABEL/SAMPLE` or `LABEL/OBJECT/SAMPLE`; or only the `labels`' and the counter-examples."""
    if isinstance(data, Mapping):
        if bad := [label for label, own in data.items() if not (isinstance(label, str) and label.strip() and len(own))]:
            raise OccamError(f"the class {bad[0]!r} needs a name and some samples")
        listed = [
            (label, f"{label}[{at}]", str(at), each) for label, own in data.items() for at, each in enumerate(own)
        ]
    else:
        listed = list(_listed(Path(data)))
    listed = [entry for entry in listed if labels is None or entry[0] in (*labels, EMPTY, UNKNOWN)]
    if len(listed) > MAX_SAMPLES:
        raise OccamError(f"a job learns from at most {MAX_SAMPLES} samples; a dozen a class are enough")

    def read(entry: tuple[str, str, str, SampleSource]) -> TrainingSample:
        label, name, member, source = entry
        sample = read_sample(Path(source), settings) if isinstance(source, str | Path) else source
        with error_context(source if isinstance(source, str | Path) else name):
            return TrainingSample(label, name, member, observation_for_a_job(sample, settings))

    return list(in_parallel(read, listed))


def diameter(contours: Contours) -> float:
    return 2 * float(cv2.minEnclosingCircle(cv2.convexHull(contours.points))[1])


def _is_cut(group: Contours) -> bool:
    """Whether a chain runs into the picture's border. One that only comes close is whole."""
    ends = group.points[np.concatenate([group.starts[:-1], group.starts[1:] - 1])]
    return (
        int(np.count_nonzero((np.minimum(ends, np.subtract(group.shape[::-1], 1) - ends) <= BORDER + 2).any(axis=1)))
        > 1
    )


def _openness(group: Contours) -> float:
    """How far its chains are from ending where they begin, as a share of its size."""
    return float(np.hypot(*group.gap)) / max(diameter(group), 1)


def objects_in(contours: Contours) -> list[Contours]:
    """The groups of contours that the border does not cut."""
    return [group for group in split_groups(without_scenery(contours), 2 * _FEWEST_POINTS) if not _is_cut(group)]


def the_object(contours: Contours) -> Contours | str:
    """The contours of the one object in a sample, or what is wrong with it."""
    groups = split_groups(without_scenery(contours), _FEWEST_POINTS / 2)
    if not groups or len(groups[0].points) < _FEWEST_POINTS:
        return "shows no object" if len(contours.points) < 4 * _FEWEST_POINTS else "is cut by the picture's border"
    whole, size = groups[0], diameter(groups[0])
    for other in groups[1:]:
        some = whole.points[:: len(whole.points) // 200 + 1, None] - other.points[:: len(other.points) // 200 + 1]
        near, large = np.hypot(*some.T).min() < 0.3 * size, len(other.points) > 0.15 * len(groups[0].points)
        # A faint outline comes in pieces, which are open.
        if near and (max(_openness(other), _openness(whole)) > 0.08 or not large):
            whole = whole.joined([other])
        elif large:
            return "shows two objects or more"
    return "is cut by the picture's border" if _is_cut(whole) else whole
