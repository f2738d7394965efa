"""COCO JSON: boxes in, and detections out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import msgspec

from occam.host.models.findings import Detection
from occam.shared.box import Box
from occam.shared.errors import OccamError
from occam.shared.io.files import read_text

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
    whole_bbox: Box | None = None
    visible: float = 1.0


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


@dataclass(frozen=True)
class TrueObject:
    """`box` is about what is seen of it, and `whole_box` about all of it. `visible` is a share."""

    label: str
    box: Box
    whole_box: Box
    visible: float


def _read(path: Path, labels: Sequence[str]) -> tuple[dict[str, list[TrueObject]], HitRule]:
    try:
        coco = msgspec.json.decode(read_text(path), type=_Coco, strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise OccamError(f"{path}: not a COCO file ({error})") from error
    names = {image.id: image.file_name.replace("\\", "/") for image in coco.images}
    objects: dict[str, list[TrueObject]] = {name: [] for name in names.values()}
    if len(objects) < len(coco.images):
        raise OccamError(f"{path}: two images have the same id or file_name; list each once")
    categories: dict[int | str | None, str] = {category.id: category.name for category in coco.categories}
    for note in coco.annotations:
        label = labels[0] if len(labels) == 1 and len(categories) < 2 else categories.get(note.category_id)
        if label is None or label not in labels:
            continue
        if note.image_id not in names or min(note.bbox[2:]) <= 0:
            raise OccamError(f"{path}: the box {list(note.bbox)} is empty, or its image {note.image_id} is not listed")
        objects[names[note.image_id]].append(TrueObject(label, note.bbox, note.whole_bbox or note.bbox, note.visible))
    if not any(objects.values()):
        raise OccamError(f"{path}: has no boxes of {' or '.join(map(repr, labels))}")
    return objects, (coco.info or _Info()).hit_rule


def read_objects(path: Path, labels: Sequence[str]) -> dict[str, list[TrueObject]]:
    """The objects with these labels in each picture. One category goes with one label, whatever they are called."""
    return _read(path, labels)[0]


def read_truth(path: Path, label: str) -> Truth:
    """Read one class's boxes from a COCO file. If that has several categories, the one named `label`."""
    objects, rule = _read(path, [label])
    return Truth({name: [each.box for each in own] for name, own in objects.items()}, rule)


def as_coco(found: Mapping[str, tuple[tuple[int, int], Sequence[Detection]]], labels: Sequence[str]) -> dict[str, Any]:
    """Detections as a COCO data set whose annotations have scores, given each file's shape and detections."""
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


def match_files(names: Iterable[str], files: Iterable[Path], truth_file: Path) -> dict[str, Path]:
    """The file that each of a COCO file's names means. A name may have more folders in front, or fewer."""
    by_name: dict[str, list[Path]] = {}
    for file in files:
        by_name.setdefault(file.name, []).append(file)
    matched: dict[Path, str] = {}
    for name in names:
        owners = by_name.get(PurePosixPath(name).name, [])
        owners = [file for file in owners if len(owners) == 1 or file.as_posix().endswith(f"/{name}")]
        if len(owners) != 1 or owners[0] in matched:
            raise OccamError(f"{truth_file}: lists {name}, which is not exactly one of the images; check their folder")
        matched[owners[0]] = name
    return {name: file for file, name in matched.items()}
