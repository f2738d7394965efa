"""COCO JSON: boxes in, and detections out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from occam.host.findings import Detection
from occam.shared.box import Box
from occam.shared.errors import OccamError
from occam.shared.files import read_text

type HitRule = Literal["iou50", "centre25", "uiuc"]


class _Info(msgspec.Struct):
    hit_rule: HitRule = "iou50"


class _Image(msgspec.Struct):
    id: int | str
    file_name: str


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Annotation(msgspec.Struct):
    image_id: int | str
    bbox: Box
    category_id: int | str | None = None


class _Coco(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []
    info: _Info | None = None


@dataclass(frozen=True)
class Truth:
    """The true boxes in each picture, by file name, and what counts as finding one."""

    boxes: dict[str, list[Box]]
    rule: HitRule


def read_truth(path: Path, label: str) -> Truth:
    """From a file with several categories, the one named `label`."""
    try:
        coco = msgspec.json.decode(read_text(path), type=_Coco, strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise OccamError(f"{path}: not a COCO file ({error})") from error
    notes = coco.annotations
    if len(coco.categories) > 1:
        wanted = {category.id for category in coco.categories if category.name == label}
        notes = [note for note in notes if note.category_id in wanted]
    if not notes:
        raise OccamError(f"{path}: has no boxes of {label!r}")
    names = {image.id: image.file_name.replace("\\", "/") for image in coco.images}
    boxes: dict[str, list[Box]] = {name: [] for name in names.values()}
    if len(boxes) < len(coco.images):
        raise OccamError(f"{path}: two images have the same id or file_name; list each once")
    for note in notes:
        if note.image_id not in names or min(note.bbox[2:]) <= 0:
            raise OccamError(f"{path}: the box {list(note.bbox)} is empty, or its image {note.image_id} is not listed")
        boxes[names[note.image_id]].append(note.bbox)
    return Truth(boxes, (coco.info or _Info()).hit_rule)


def as_coco(found: Mapping[str, tuple[tuple[int, int], Sequence[Detection]]], labels: Sequence[str]) -> dict[str, Any]:
    """From each file's shape and detections: a data set, whose annotations have scores."""
    ids = {label: number for number, label in enumerate(dict.fromkeys(labels), 1)}
    images, annotations = [], []
    for number, (name, ((height, width), detections)) in enumerate(found.items(), 1):
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        annotations += [
            {
                "image_id": number,
                "category_id": ids[each.label],
                "bbox": each.box,
                "area": round(each.box[2] * each.box[3], 1),
                "segmentation": [[value for point in each.outline for value in point]],
                "score": each.score,
                "iscrowd": 0,
            }
            for each in detections
        ]
    return {
        "info": {},
        "categories": [{"id": number, "name": label} for label, number in ids.items()],
        "images": images,
        "annotations": [{"id": number, **note} for number, note in enumerate(annotations, 1)],
    }
