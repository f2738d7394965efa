"""What a detector is trained on, and the folder that holds it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from occam.host.models.coco import Truth, match_files, read_truth
from occam.host.models.data import (
    BACKGROUNDS,
    IMAGES,
    MASKS,
    Data,
    DataItem,
    as_detector_folders,
    folder_label,
    list_data,
    name_of,
)
from occam.host.models.findings import EMPTY, UNKNOWN
from occam.shared.box import Box
from occam.shared.compute.workers import in_parallel
from occam.shared.contours.masks import object_mask
from occam.shared.contours.objects import split_objects
from occam.shared.errors import OccamError, error_context
from occam.shared.image import as_grey
from occam.shared.io.marks import check_same_size, read_mask
from occam.shared.io.samples import Sample, SampleSource
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import ObserveSettings

_SMALLEST_MASK = 25
_MASK_WORD = re.compile(r"^mask[-_. ]?|[-_. ]?(mask|seg|segmentation|label|gt)$")
_OF_EACH_OTHER_CLASS = 13


@dataclass(frozen=True, eq=False)
class TrainingObject:
    """A sample with one object in it, and its (H, W) bool mask if that is known. If `boxed`, that is only a box."""

    sample: Sample
    mask: np.ndarray | None = None
    boxed: bool = False

    @classmethod
    def outlined(cls, sample: Sample) -> "TrainingObject":
        """With the mask that the sample's own contours enclose, unless they are only Canny edges."""
        if not isinstance(sample, Observation) or sample.contours.source == "canny":
            return cls(sample)
        mask = next(map(object_mask, split_objects(sample.contours)), None)
        if mask is None:
            raise OccamError("shows no contours, so there is no object to learn from; remove it")
        return cls(sample, mask if np.count_nonzero(mask) >= _SMALLEST_MASK else None)


def _mask_files(masks: Sequence[DataItem], images: Sequence[DataItem]) -> dict[DataItem, SampleSource]:
    """Each image's mask, which has the same name but for its ending, its case, and a word such as `_mask`."""
    by_stem: dict[str, list[DataItem]] = {}
    for image in images:
        by_stem.setdefault(_stem(image).casefold(), []).append(image)
    paired: dict[DataItem, SampleSource] = {}
    for mask in masks:
        stem = _stem(mask).casefold()
        bare = _MASK_WORD.sub("", stem)
        owners = by_stem.get(stem) or by_stem.get(bare) or by_stem.get(bare.rpartition(".")[0], [])
        owners = [each for each in owners if len(owners) == 1 or _stem(each) == _stem(mask)]
        if len(owners) != 1 or owners[0] in paired:
            raise OccamError(f"{mask}: a mask must be the only one named {_stem(mask)}, like exactly one of the images")
        paired[owners[0]] = mask.source
    return paired


def _stem(item: DataItem) -> str:
    path = Path(str(item))
    return path.name if path.is_dir() else path.stem


def _boxes_by_image(truth: Truth, images: Sequence[DataItem], source: Path) -> dict[DataItem, list[Box]]:
    boxed = [name for name, own in truth.boxes.items() if own]
    paths = match_files(boxed, [Path(str(image)) for image in images], source)
    items = {Path(str(image)): image for image in images}
    return {items[paths[name]]: truth.boxes[name] for name in boxed}


def _boxed(sample: Sample, box: Box) -> TrainingObject:
    left, top, right, bottom = (max(round(edge), 0) for edge in (*box[:2], box[0] + box[2], box[1] + box[3]))
    mask = np.zeros(sample.shape, bool)
    mask[top:bottom, left:right] = True
    if not mask.any():
        raise OccamError(f"its box {list(box)} covers none of it; boxes are x, y, width and height in pixels")
    return TrainingObject(sample, mask, boxed=True)


def _masked(sample: Sample, source: SampleSource, item: DataItem) -> TrainingObject:
    name: object
    if isinstance(source, str | Path):
        photograph = Path(item.source) if isinstance(item.source, str | Path) else None
        picture = sample if isinstance(sample, np.ndarray) else cv2.resize(sample.picture, sample.shape[::-1])
        name, mask = source, read_mask(Path(source), photograph, picture)
    else:
        name, mask = f"the mask of {item}", as_grey(source) > 0
    with error_context(name):
        check_same_size(mask, sample.shape)
        if np.count_nonzero(mask) < _SMALLEST_MASK:
            raise OccamError("is empty, or nearly; paint the whole object white on black")
    return TrainingObject(sample, mask)


def _split(data: Data, label: str | None) -> tuple[str, list[DataItem], list[DataItem], list[DataItem]]:
    """The class's name, and the data's samples of it, masks for it, and backgrounds."""
    listed = as_detector_folders(list_data(data))
    masks, backgrounds = listed.pop(MASKS, []), listed.pop(BACKGROUNDS, [])
    classes = [name for name in listed if name not in (EMPTY, UNKNOWN)]
    if label and label not in listed and IMAGES not in listed:
        label = next((name for name in classes if name.casefold() == label.casefold()), label)
    if IMAGES in listed:
        name, images = label or (folder_label(data) if isinstance(data, str | Path) else "object"), listed[IMAGES]
    elif (name := label or (classes[0] if len(classes) == 1 else "")) in listed:
        images = listed.pop(name)
        backgrounds += [item for own in listed.values() for item in own[:: len(own) // _OF_EACH_OTHER_CLASS + 1]]
    else:
        images = []
    if not images:
        other = f", or give a label: {' or '.join(classes)}" if classes and IMAGES not in classes else ""
        raise OccamError(f"{name_of(data)}/{IMAGES}: no samples here; fill it with photographs or stacks{other}")
    return name, images, masks, backgrounds


def read_detector_data(
    data: Data,
    settings: ObserveSettings,
    *,
    label: str | None = None,
    masks: Sequence[np.ndarray | None] | None = None,
    boxes: str | Path | None = None,
) -> tuple[str, list[TrainingObject], list[Sample]]:
    """Read the class's name, its objects and the backgrounds. The arguments are those of `train_detector`."""
    name, images, mask_items, backgrounds = _split(data, label)
    if masks is None and isinstance(data, Mapping) and mask_items:
        masks = cast(Sequence[np.ndarray | None], data[MASKS])
    if masks is not None and len(masks) != len(images):
        raise OccamError(f"there are {len(masks)} masks for {len(images)} samples; give None for each that has none")
    boxed = _boxes_by_image(read_truth(Path(boxes), name), images, Path(boxes)) if boxes else {}
    given = None if masks is None else dict(zip(images, masks, strict=True))
    mask_of = {} if boxes else given or _mask_files(mask_items, images)

    def read_objects_of(item: DataItem) -> list[TrainingObject]:
        sample = item.read(settings)
        if (mask := mask_of.get(item)) is not None:
            return [_masked(sample, mask, item)]
        with error_context(item):
            if boxes:
                return [_boxed(sample, box) for box in boxed.get(item, [])] or [TrainingObject(sample)]
            return [TrainingObject.outlined(sample)]

    objects = [each for own in in_parallel(read_objects_of, images) for each in own]
    return name, objects, list(in_parallel(lambda item: item.read(settings), backgrounds))
