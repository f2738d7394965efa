"""Samples on disk: stacks, saved observations, and photographs with or without drawn contours."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from occam.shared.errors import error_context, wrong_type
from occam.shared.image import as_photograph, is_array
from occam.shared.io.files import read_bytes, visible_entries
from occam.shared.io.hints import mention_if_a_stack, mention_left_out
from occam.shared.io.marks import read_drawing
from occam.shared.io.pictures import is_picture, read_photograph
from occam.shared.io.stacks import is_stack, read_stack
from occam.shared.limits import MAX_OBSERVATION_BYTES
from occam.shared.observation.observation import Observation
from occam.shared.observation.observer import AnnotatedPicture, observe
from occam.shared.observation.settings import OBSERVE_PRESETS, ObserveSettings
from occam.shared.stack import Stack

OBSERVATION_SUFFIX = ".obs"
_DRAWING_SUFFIX = ".contours.png"


type Sample = Observation | np.ndarray
"""An observation, or a grey uint8 photograph that has no contours but its Canny edges."""
type SampleSource = Stack | Observation | np.ndarray | str | Path
"""What a model takes: a stack, an observation, any picture array, or the path of one of these."""


def is_drawing(path: Path) -> bool:
    """Whether a path is named like a photograph's drawn contours."""
    return path.name.lower().endswith(_DRAWING_SUFFIX)


def is_sample(path: Path) -> bool:
    """Whether a path is a stack's folder, a saved observation or a photograph."""
    if path.is_dir():
        return is_stack(path)
    return path.suffix.lower() == OBSERVATION_SUFFIX or (is_picture(path) and not is_drawing(path))


def samples_under(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every sample below `folder` at any depth, in sorted order. Other files, and likely mistakes, are logged."""
    above, files, left_out = _above | {folder.resolve()}, [], []
    for path in visible_entries(folder):
        if is_sample(path):
            files.append(path)
            yield path
        elif not path.is_dir():
            left_out += [] if is_drawing(path) else [path]
        elif path.resolve() not in above:  # A link may lead back up.
            yield from samples_under(path, above)
    mention_left_out(left_out, "as not a picture, a stack or an observation")
    mention_if_a_stack(files)


def stacks_at(path: Path) -> list[Path]:
    """The path itself if it is a stack, or else every stack below that folder."""
    return [path] if is_stack(path) or not path.is_dir() else list(filter(Path.is_dir, samples_under(path)))


def read_sample(path: str | Path, settings: ObserveSettings = OBSERVE_PRESETS["default"]) -> Sample:
    """Read a stack's folder or a `.obs` file as an `Observation`, or a photograph as (H, W) uint8.

    A photograph with drawn contours beside it gives an `Observation` too.
    """
    if (path := Path(path)).is_dir():
        stack = read_stack(path)
        with error_context(path):
            return observe(stack, settings)
    if path.suffix.lower() == OBSERVATION_SUFFIX:
        content = read_bytes(path, MAX_OBSERVATION_BYTES)
        with error_context(path):
            return Observation.from_bytes(content)
    picture = read_photograph(path)
    for ending in (_DRAWING_SUFFIX, ".contours.PNG", _DRAWING_SUFFIX.upper()):
        if (drawing := path.with_name(path.stem + ending)).exists():
            return observe(AnnotatedPicture(picture, read_drawing(drawing, path, picture)), settings)
    return picture


def as_sample(source: SampleSource, settings: ObserveSettings) -> Sample:
    """Read a path, observe a stack, and make a picture grey uint8."""
    if isinstance(source, str | Path):
        return read_sample(source, settings)
    if isinstance(source, Stack):
        return observe(source, settings)
    if isinstance(source, Observation):
        return source
    if not is_array(source):
        raise wrong_type("a Stack, an Observation, a picture array or a path", source)
    return as_photograph(source)


def as_observation(source: SampleSource, settings: ObserveSettings) -> Observation:
    """As `as_sample`, but a photograph is observed too."""
    sample = as_sample(source, settings)
    return sample if isinstance(sample, Observation) else observe(sample, settings)
