"""What a detector is trained on, and the folder that holds it."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from occam.host.models.coco import Truth, read_truth
from occam.shared.box import Box
from occam.shared.compute.workers import in_parallel
from occam.shared.contours.masks import object_mask
from occam.shared.contours.objects import split_objects
from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import printable, visible_entries
from occam.shared.io.pictures import is_picture, read_marks
from occam.shared.io.samples import check_same_size, read_sample, samples_under
from occam.shared.observation.observation import Observation
from occam.shared.observation.observer import Sample
from occam.shared.observation.settings import ObserveSettings

_SMALLEST_MASK = 25
_OF_EACH_OTHER_CLASS = 13


@dataclass(frozen=True, eq=False)
class TrainingObject:
    """A sample with one object in it, and that object's bool mask if it is known. If `boxed`, it is only a box."""

    sample: Sample
    mask: np.ndarray | None = None
    boxed: bool = False

    @classmethod
    def outlined(cls, sample: Sample) -> "TrainingObject":
        """With the mask that the sample's own contours enclose, if they do."""
        if not isinstance(sample, Observation) or sample.contours.source == "canny":
            return cls(sample)
        mask = next(map(object_mask, split_objects(sample.contours)), None)
        if mask is None:
            raise OccamError("shows no contours, so there is no object to learn from; remove it")
        return cls(sample, mask if np.count_nonzero(mask) >= _SMALLEST_MASK else None)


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


def _boxes_by_image(truth: Truth, images: list[Path], source: Path) -> dict[Path, list[Box]]:
    """A name in the file may have more folders in front, or fewer, than the image has."""
    by_name: dict[str, list[Path]] = {}
    for image in images:
        by_name.setdefault(image.name, []).append(image)
    boxes = {}
    for name, own in truth.boxes.items():
        owners = by_name.get(PurePosixPath(name).name, [])
        owners = [image for image in owners if len(owners) == 1 or image.as_posix().endswith(f"/{name}")]
        if own and (len(owners) != 1 or owners[0] in boxes):
            raise OccamError(f"{source}: has boxes for {name}, which is not exactly one of the images")
        if own:
            boxes[owners[0]] = own
    return boxes


def _boxed(path: Path, sample: Sample, box: Box) -> TrainingObject:
    left, top, right, bottom = (max(round(edge), 0) for edge in (*box[:2], box[0] + box[2], box[1] + box[3]))
    mask = np.zeros(sample.shape, bool)
    mask[top:bottom, left:right] = True
    if not mask.any():
        raise OccamError(f"{path}: its box {list(box)} covers none of it; boxes are x, y, width and height in pixels")
    return TrainingObject(sample, mask, boxed=True)


def read_detector_data(
    folder: Path, settings: ObserveSettings, *, boxes: Path | None = None, label: str = ""
) -> tuple[list[TrainingObject], list[Sample]]:
    """The objects in `images/`, with their `boxes` from a COCO file or else their masks; and `backgrounds/`.

    In a classifier's data folder, the objects are the label's, and every other folder holds backgrounds.
    """
    classes = {printable(path.name): path for path in visible_entries(folder) if path.is_dir()}
    if label in classes and "images" not in classes:
        images = _samples_in(classes.pop(label), "of the object")
        others = [list(samples_under(path)) for path in classes.values()]
        backgrounds, masks = [path for own in others for path in own[:: len(own) // _OF_EACH_OTHER_CLASS + 1]], {}
    else:
        images = _samples_in(folder / "images", "of the object")
        backgrounds = list(samples_under(classes["backgrounds"])) if "backgrounds" in classes else []
        masks = {} if boxes else _mask_files(folder / "masks", images)
    boxed = _boxes_by_image(read_truth(boxes, label), images, boxes) if boxes else {}

    def read_shown(path: Path) -> list[TrainingObject]:
        sample = read_sample(path, settings)
        if boxes:
            return [_boxed(path, sample, box) for box in boxed.get(path, [])] or [TrainingObject(sample)]
        if path not in masks:
            with error_context(path):
                return [TrainingObject.outlined(sample)]
        mask = read_marks(masks[path])
        check_same_size(masks[path], mask, sample.shape)
        if np.count_nonzero(mask) < _SMALLEST_MASK:
            raise OccamError(f"{masks[path]}: is empty, or nearly; paint the whole object white on black")
        return [TrainingObject(sample, mask)]

    objects = [shown for own in in_parallel(read_shown, images) for shown in own]
    return objects, list(in_parallel(lambda path: read_sample(path, settings), backgrounds))
