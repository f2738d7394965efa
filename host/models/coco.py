"""COCO JSON: boxes in, and detections out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import msgspec
import numpy as np

from occam.host.models.findings import Detection
from occam.shared.box import Box
from occam.shared.errors import OccamError
from occam.shared.io.files import read_text

_PLACEHOLDERS = {"object", "objects", "item", "thing", "part", "target", "foreground", "model", "detector"}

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
    iscrowd: int | bool | None = 0


class _Coco(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []
    info: _Info | None = None


@dataclass(frozen=True)
class Truth:
    """The true boxes in each picture, by file name, and what counts as finding one.

    A box of the `crowds` holds objects that nobody counted, so what is found in it is neither right nor wrong.
    """

    boxes: dict[str, list[Box]]
    rule: HitRule
    crowds: dict[str, list[Box]] = field(default_factory=dict)

    def in_crowd(self, name: str, box: Box) -> bool:
        """Whether most of a box lies in one of a picture's crowds."""
        own, crowds = np.array(box), np.array(self.crowds.get(name, [])).reshape(-1, 4)
        sides = np.minimum(own[:2] + own[2:], crowds[:, :2] + crowds[:, 2:]) - np.maximum(own[:2], crowds[:, :2])
        return bool((np.maximum(sides, 0).prod(axis=1) > own[2:].prod() / 2).any())


@dataclass(frozen=True)
class TrueObject:
    """`box` is about what is seen of it, and `whole_box` about all of it. `visible` is a share."""

    label: str
    box: Box
    whole_box: Box
    visible: float


def _label_for(category: str, labels: Sequence[str], *, alone: bool) -> str | None:
    """A category that is `alone` also goes with a lone label that is like it, or if either name says nothing."""
    folded = {label.casefold(): label for label in labels}
    if category in labels or not (alone and len(labels) == 1):
        return category if category in labels else folded.get(category.casefold())
    short, long = sorted([category.casefold(), *folded], key=len)
    return labels[0] if short in long or len(short) < 2 or {short, long} & _PLACEHOLDERS else None


def read_objects(path: Path, labels: Sequence[str]) -> tuple[dict[str, list[TrueObject]], Truth]:
    """The objects with these labels in each picture, and their boxes."""
    try:
        coco = msgspec.json.decode(read_text(path), type=_Coco, strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise OccamError(f"{path}: not a COCO file ({error})") from error
    names = {image.id: image.file_name.replace("\\", "/") for image in coco.images}
    objects: dict[str, list[TrueObject]] = {name: [] for name in names.values()}
    if len(objects) < len(coco.images):
        raise OccamError(f"{path}: two images have the same id or file_name; list each once")
    alone, crowds = len(coco.categories) < 2, defaultdict[str, list[Box]](list)
    label_of: dict[object, str | None] = {
        each.id: _label_for(each.name, labels, alone=alone) for each in coco.categories
    }
    sole = _label_for(coco.categories[0].name if coco.categories else "", labels, alone=True) if alone else None
    for note in coco.annotations:
        if (label := label_of.get(note.category_id, sole)) is None:
            continue
        if note.image_id not in names or min(note.bbox[2:]) <= 0:
            raise OccamError(f"{path}: the box {list(note.bbox)} is empty, or its image {note.image_id} is not listed")
        if note.iscrowd:
            crowds[names[note.image_id]].append(note.bbox)
        else:
            objects[names[note.image_id]].append(
                TrueObject(label, note.bbox, note.whole_bbox or note.bbox, note.visible)
            )
    if not any(objects.values()):
        others = ", ".join(repr(each.name) for each in coco.categories[:10] if not label_of[each.id])
        fix = f", only of {others}; rename the category, or train with its name as --label" if others else ""
        raise OccamError(f"{path}: has no boxes of {' or '.join(map(repr, labels))}{fix}")
    boxes = {name: [each.box for each in own] for name, own in objects.items()}
    return objects, Truth(boxes, (coco.info or _Info()).hit_rule, crowds)


def read_truth(path: Path, label: str) -> Truth:
    """Read one class's boxes from a COCO file."""
    return read_objects(path, [label])[1]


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
