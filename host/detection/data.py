"""What a detector is trained on, and the folder that holds it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from occam.shared.contours.masks import object_mask
from occam.shared.contours.objects import split_objects
from occam.shared.errors import OccamError
from occam.shared.files import visible_entries
from occam.shared.observation import Observation
from occam.shared.observe_settings import ObserveSettings
from occam.shared.pictures import is_picture, read_marks
from occam.shared.samples import Sample, check_same_size, read_sample, samples_under
from occam.shared.workers import in_parallel


@dataclass(frozen=True, eq=False)
class Shown:
    """A sample with one object in it, and that object's bool mask if it is known."""

    sample: Sample
    mask: np.ndarray | None = None

    @classmethod
    def outlined(cls, sample: Sample) -> "Shown":
        """With the mask that the sample's own contours enclose, if they do."""
        if not isinstance(sample, Observation) or sample.contours.source == "canny":
            return cls(sample)
        mask = next(map(object_mask, split_objects(sample.contours)), None)
        return cls(sample, mask if mask is not None and mask.any() else None)


def _samples_in(folder: Path, what: str) -> list[Path]:
    paths = list(samples_under(folder)) if folder.is_dir() else []
    if not paths:
        raise OccamError(f"{folder}: no samples here; fill it with photographs or stacks {what}")
    return paths


def _mask_files(folder: Path, images: list[Path]) -> dict[Path, Path]:
    masks: dict[Path, Path] = {}
    for mask in filter(is_picture, visible_entries(folder) if folder.is_dir() else []):
        owners = [image for image in images if (image.name if image.is_dir() else image.stem) == mask.stem]
        if len(owners) != 1 or owners[0] in masks:
            raise OccamError(f"{mask}: a mask must be the only one named {mask.stem}, like exactly one of the images")
        masks[owners[0]] = mask
    return masks


def read_detector_data(folder: Path, settings: ObserveSettings) -> tuple[list[Shown], list[Sample]]:
    """The objects in `images/`, with what `masks/` has for them, and the samples in `backgrounds/`."""
    images = _samples_in(folder / "images", "of the object")
    backgrounds = _samples_in(folder / "backgrounds", "without the object")
    masks = _mask_files(folder / "masks", images)

    def read_shown(path: Path) -> Shown:
        sample = read_sample(path, settings)
        if path not in masks:
            return Shown.outlined(sample)
        mask = read_marks(masks[path])
        check_same_size(masks[path], mask, sample.shape)
        if not mask.any():
            raise OccamError(f"{masks[path]}: is all one colour; paint the object white on black")
        return Shown(sample, mask)

    return list(in_parallel(read_shown, images)), list(
        in_parallel(lambda path: read_sample(path, settings), backgrounds)
    )
