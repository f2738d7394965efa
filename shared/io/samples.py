"""Samples on disk: stacks, saved observations, and photographs with or without drawn contours."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import read_bytes, visible_entries
from occam.shared.io.pictures import is_picture, read_marks, read_photograph
from occam.shared.io.stacks import is_stack, read_stack
from occam.shared.limits import MAX_OBSERVATION_BYTES
from occam.shared.observation.observation import Observation
from occam.shared.observation.observer import AnnotatedPicture, Sample, observe
from occam.shared.observation.settings import ObserveSettings

OBSERVATION_SUFFIX = ".obs"
_DRAWING_SUFFIX = ".contours.png"


def is_drawing(path: Path) -> bool:
    return path.name.lower().endswith(_DRAWING_SUFFIX)


def is_sample(path: Path) -> bool:
    if path.is_dir():
        return is_stack(path)
    return path.suffix.lower() == OBSERVATION_SUFFIX or (is_picture(path) and not is_drawing(path))


def samples_under(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every sample below `folder` at any depth, in sorted order."""
    above = _above | {folder.resolve()}
    for path in visible_entries(folder):
        if is_sample(path):
            yield path
        elif path.is_dir() and path.resolve() not in above:  # A link may lead back up.
            yield from samples_under(path, above)


def stacks_at(path: Path) -> list[Path]:
    """A stack itself, or every stack below a folder."""
    return [path] if is_stack(path) or not path.is_dir() else list(filter(Path.is_dir, samples_under(path)))


def check_same_size(path: Path, marks: np.ndarray, shape: tuple[int, ...]) -> None:
    if marks.shape != shape:
        sizes = f"is {marks.shape[1]}x{marks.shape[0]}, but its picture is {shape[1]}x{shape[0]}"
        raise OccamError(f"{path}: {sizes}; save it at the picture's size")


def read_sample(path: Path, settings: ObserveSettings) -> Sample:
    if path.is_dir():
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
            lines = read_marks(drawing)
            check_same_size(drawing, lines, picture.shape)
            return observe(AnnotatedPicture(picture, lines), settings)
    return picture
