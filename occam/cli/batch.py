"""Works through the inputs that a user named. A bad one is reported, and the rest are still done."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import typer

from occam.cli.console import MISTAKE, complain, with_bar
from occam.host.cluster import workers_at
from occam.shared.compute.workers import in_parallel
from occam.shared.errors import OccamError, error_context
from occam.shared.io.hints import mention_if_a_stack
from occam.shared.io.pictures import is_picture
from occam.shared.io.samples import Sample, is_drawing, is_sample, read_sample, samples_under
from occam.shared.observation.settings import ObserveSettings


def expanded(paths: Sequence[Path]) -> Iterator[Path]:
    """The samples that a command's arguments name, with each folder's in its place."""
    # A shell's * names drawings along with their photographs.
    mention_if_a_stack(paths)
    photographs = {path.with_suffix("") for path in paths if path.suffix}
    for path in paths:
        if path.is_dir() and not is_sample(path):
            # With nothing inside, reading it as a stack says what is missing.
            yield from list(samples_under(path)) or [path]
        elif not (is_drawing(path) and path.with_suffix("").with_suffix("") in photographs):
            yield path


def picture_names(inputs: Sequence[Path], folders: Sequence[Path], *, alone: bool) -> dict[Path, str]:
    """What to append to an output's path for each input: nothing for one `alone`, or else its place among the rest."""
    if alone and not any(map(Path.is_dir, folders)):
        return {inputs[0]: ""}
    if file := next((folder for folder in folders if folder.is_file() or is_picture(folder)), None):
        raise OccamError(f"{file}: there are several pictures to write; give a folder")
    places = [Path(os.path.abspath(path)) for path in inputs]  # noqa: PTH100 (resolving would follow links)
    common = os.path.commonpath([place.parent for place in places])
    return {path: f"{place.relative_to(common)}.png" for path, place in zip(inputs, places, strict=True)}


def check_outputs(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to write over an input, or into one."""
    taken = {path.resolve() for path in inputs}
    for target in targets:
        if {target.resolve(), target.resolve().parent} & taken:
            raise OccamError(f"{target}: is an input, or lies in one; choose another place")


def _attempt[Task, Outcome](
    work: Callable[[Task], Outcome], task: tuple[Path, Task] | OccamError
) -> tuple[Path, Outcome] | OccamError:
    try:
        return task if isinstance(task, OccamError) else (task[0], work(task[1]))
    except OccamError as error:
        return error


def _good[Outcome](outcomes: Iterable[tuple[Path, Outcome] | OccamError]) -> Iterator[tuple[Path, Outcome]]:
    """If any was bad, the command then ends as for a mistake."""
    failed = False
    for outcome in outcomes:
        if isinstance(outcome, OccamError):
            complain(outcome)
            failed = True
        else:
            yield outcome
    if failed:
        raise typer.Exit(MISTAKE)


def run_on_paths[Outcome](paths: Sequence[Path], work: Callable[[Path], Outcome]) -> Iterator[tuple[Path, Outcome]]:
    """Each good path with its outcome, in order, under a progress bar."""
    return _good(with_bar(in_parallel(partial(_attempt, work), zip(paths, paths, strict=True)), len(paths)))


def _work_on[Outcome](work: Callable[[Sample], Outcome], read: tuple[Path, Sample]) -> Outcome:
    with error_context(read[0]):
        return work(read[1])


def run_on_samples[Outcome](
    paths: Sequence[Path], settings: ObserveSettings, work: Callable[[Sample], Outcome], cluster: str | None = None
) -> Iterator[tuple[Path, Outcome]]:
    """Each good sample's path with its outcome, in order. Samples are read here, wherever they are worked on."""
    reading = partial(_attempt, lambda path: (path, read_sample(path, settings)))
    with workers_at(cluster) as workers:
        read = in_parallel(reading, ((path, path) for path in expanded(paths)))
        yield from _good(workers.map(partial(_attempt, partial(_work_on, work)), read))
