"""What a job is taught from, and what is wrong with a sample."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from occam.host.job.job import observation_for_a_job
from occam.host.models.data import (
    BACKGROUNDS,
    IMAGES,
    Data,
    DataItem,
    as_detector_folders,
    folder_label,
    list_data,
    name_of,
)
from occam.host.models.findings import EMPTY, UNKNOWN
from occam.shared.compute.workers import in_parallel
from occam.shared.contours.chains import Contours
from occam.shared.contours.objects import split_groups, without_surroundings
from occam.shared.contours.shadows import BORDER
from occam.shared.errors import OccamError, error_context
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import ObserveSettings

MAX_SAMPLES = 20_000
_FEWEST_POINTS = 24


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """One observation of a class. `name` is for messages. Samples of one `member` show the same object."""

    label: str
    name: str
    member: str
    observation: Observation


def _classes(data: Data) -> dict[str, list[DataItem]]:
    """A detector's data teaches a job of one class."""
    listed = list_data(data, MAX_SAMPLES)
    if isinstance(data, str | Path) and {IMAGES, BACKGROUNDS} <= (folders := as_detector_folders(listed)).keys():
        return {folder_label(data): folders[IMAGES], UNKNOWN: folders[BACKGROUNDS]}
    return listed


def read_training_samples(
    data: Data, settings: ObserveSettings, labels: Collection[str] | None = None
) -> list[TrainingSample]:
    """Observe every sample in the data; or only those of the `labels`, and the counter-examples."""
    listed = []
    for label, items in _classes(data).items():
        if labels is not None and label not in (*labels, EMPTY, UNKNOWN):
            continue
        if not items and label not in (EMPTY, UNKNOWN):
            raise OccamError(f"{name_of(data)}: {label} has no samples; capture a dozen of it, or remove it")
        # The samples of a class's only member are held out one by one.
        several = len({item.object or item.name for item in items}) > 1
        listed += [(label, (several and item.object) or item.name, item) for item in items]

    def read(entry: tuple[str, str, DataItem]) -> TrainingSample:
        label, member, item = entry
        sample = item.read(settings)
        with error_context(item):
            return TrainingSample(label, item.name, member, observation_for_a_job(sample, settings))

    return list(in_parallel(read, listed))


def diameter(contours: Contours) -> float:
    """The diameter of the least circle about the contours, in px."""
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
    return [group for group in split_groups(without_surroundings(contours), 2 * _FEWEST_POINTS) if not _is_cut(group)]


def the_object(contours: Contours) -> Contours | str:
    """The contours of the one object in a sample, or what is wrong with it."""
    groups = split_groups(without_surroundings(contours), _FEWEST_POINTS / 2)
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
