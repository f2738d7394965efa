"""Runs a model over the samples that a user named. A bad one is reported, and the rest are still done."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import typer

from occam.cli.console import MISTAKE, complain
from occam.host.model_file import load_model
from occam.host.workers import in_parallel
from occam.shared.errors import OccamError, about
from occam.shared.observe_settings import ObserveSettings
from occam.shared.samples import Sample, is_drawing, is_sample, read_sample, samples_under

Kind = TypeVar("Kind")
Outcome = TypeVar("Outcome")


def load_as(path: Path, kind: type[Kind]) -> Kind:
    model = load_model(path)
    if not isinstance(model, kind):
        raise OccamError(f"{path}: is a {type(model).__name__.lower()}; this command needs a {kind.__name__.lower()}")
    return model


def _expanded(paths: Sequence[Path]) -> Iterator[Path]:
    # A shell's * names drawings along with their photographs.
    photographs = {path.with_suffix("") for path in paths if path.suffix}
    for path in paths:
        if path.is_dir() and not is_sample(path):
            # With nothing inside, reading it as a stack says what is missing.
            yield from list(samples_under(path)) or [path]
        elif not (is_drawing(path) and path.with_suffix("").with_suffix("") in photographs):
            yield path


def run_on_samples(
    paths: Sequence[Path], settings: ObserveSettings, work: Callable[[Sample], Outcome]
) -> Iterator[tuple[Path, Outcome]]:
    """Each good sample with its outcome, in order. If any was bad, the command then ends as for a mistake."""

    def attempt(path: Path) -> tuple[Path, Outcome] | OccamError:
        try:
            sample = read_sample(path, settings)
            with about(path):
                return path, work(sample)
        except OccamError as error:
            return error

    failed = False
    for outcome in in_parallel(attempt, _expanded(paths)):
        if isinstance(outcome, OccamError):
            complain(outcome)
            failed = True
        else:
            yield outcome
    if failed:
        raise typer.Exit(MISTAKE)
