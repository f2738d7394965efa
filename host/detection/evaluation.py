"""Scores detections against COCO truth by recall and precision (section 4 of the detection paper)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from occam.host.detection.detector import Detection
from occam.host.detection.peaks import overlaps
from occam.shared.contours.objects import Box
from occam.shared.errors import OccamError
from occam.shared.files import read_text

HitRule = Literal["iou50", "centre25", "uiuc"]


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
        raise OccamError(f"{path}: has no boxes of {label!r} to find")
    names = {image.id: image.file_name.replace("\\", "/") for image in coco.images}
    boxes: dict[str, list[Box]] = {name: [] for name in names.values()}
    if len(boxes) < len(coco.images):
        raise OccamError(f"{path}: two images have the same id or file_name; list each once")
    for note in notes:
        if note.image_id not in names or min(note.bbox[2:]) <= 0:
            raise OccamError(f"{path}: the box {list(note.bbox)} is empty, or its image {note.image_id} is not listed")
        boxes[names[note.image_id]].append(note.bbox)
    return Truth(boxes, (coco.info or _Info()).hit_rule)


def _misses(rule: HitRule, box: np.ndarray, true: np.ndarray) -> np.ndarray:
    """How far a box is from each true one, with 1 as the furthest hit."""
    apart = box[:2] + box[2:] / 2 - true[:, :2] - true[:, 2:] / 2
    if rule == "centre25":
        return np.asarray(np.linalg.norm(apart, axis=1) / 25)
    if rule == "uiuc":
        return np.asarray(4 * np.linalg.norm(np.column_stack([apart / true[:, 2:], box[2] / true[:, 2] - 1]), axis=1))
    return np.asarray(2 * (1 - overlaps(box, true)))


class Scores(msgspec.Struct):
    """Percentages: the equal error rate (recall where it equals precision), and average precision."""

    eer: float
    ap: float


def score(truth: Truth, found: Mapping[str, Sequence[Detection]]) -> Scores:
    ranked = []
    for name, detections in found.items():
        unclaimed = np.array(truth.boxes[name]).reshape(-1, 4)
        for detection in sorted(detections, key=lambda detection: -detection.score):
            misses = _misses(truth.rule, np.array(detection.box), unclaimed)
            hit = bool(misses.min(initial=2) <= 1)
            if hit:
                unclaimed = np.delete(unclaimed, misses.argmin(), axis=0)
            ranked.append((-detection.score, hit))
    # Among equal scores misses come first, so ties earn nothing.
    hits = np.array([hit for _, hit in sorted(ranked)], float)
    objects = sum(map(len, truth.boxes.values()))
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    return Scores(
        round(100 * float(hits[:objects].sum()) / objects, 1), round(100 * float(precision @ hits) / objects, 1)
    )
