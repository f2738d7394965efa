"""Runs a model over the samples that a COCO file lists."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path

from occam.host.cluster import workers_at
from occam.host.models.coco import match_files
from occam.host.models.data import IMAGES
from occam.shared.compute.workers import in_parallel
from occam.shared.errors import OccamError
from occam.shared.io.files import visible_entries
from occam.shared.io.samples import Sample, read_sample, samples_under
from occam.shared.observation.settings import ObserveSettings


def find_samples(truth_file: Path, names: Collection[str], images: str | Path | None) -> dict[str, Path]:
    """The sample that each name means: in `images`, or else in the folder named like the file, or beside it."""
    own = truth_file.with_suffix("")
    for folder in [Path(images)] if images else [own, truth_file.parent]:
        if all((folder / name).exists() for name in names):
            return {name: folder / name for name in names}
    beside = [path for path in visible_entries(truth_file.parent) if path.name.lower() == IMAGES]
    folder = Path(images) if images else next(filter(Path.is_dir, [own, *beside, truth_file.parent]))
    try:
        return match_files(names, samples_under(folder), truth_file)
    except OccamError as error:
        raise OccamError(f"{error}, or give it with --images") from error


def run_on_truth[Found](
    samples: Mapping[str, Path], settings: ObserveSettings, work: Callable[[Sample], Found], cluster: str | None
) -> dict[str, Found]:
    """What `work` gives for each sample, by name. Samples are read here, wherever they are worked on."""
    with workers_at(cluster) as workers:
        read = in_parallel(partial(read_sample, settings=settings), samples.values())
        return dict(zip(samples, workers.map(work, read), strict=True))
