"""What models find. These records load without the models' code, so reading stored answers starts quickly."""

from collections.abc import Mapping, Sequence

import msgspec

from occam.shared.box import Box

EMPTY, UNKNOWN = "empty", "unknown"
UNCOVERED = 0.95
"""An object that is this visible can be picked."""


class LabelledObject(msgspec.Struct, frozen=True):
    label: str
    score: float
    box: Box


class Detection(msgspec.Struct, frozen=True):
    """`centre` is the object's centroid. `scale` and `angle` are relative to the trained size and the first sample."""

    label: str
    score: float
    box: Box
    centre: tuple[float, float]
    scale: float
    angle: float
    mirrored: bool
    outline: list[list[float]]


class SceneObject(msgspec.Struct, frozen=True):
    """One thing in view, in pixels and degrees. `visible` is the share of it that nothing covers or cuts off.

    What a model cannot tell is None: only a job gives `visible`, and only a detector `scale` and `mirrored`. A
    classifier gives no angle or outline, and the middle of the box as the centre.
    """

    label: str
    score: float
    box: Box
    centre: tuple[float, float]
    angle: float | None = None
    outline: list[list[float]] = []
    visible: float | None = None
    scale: float | None = None
    mirrored: bool | None = None

    @classmethod
    def of(cls, found: LabelledObject | Detection) -> "SceneObject":
        x, y, width, height = found.box
        return cls(**{"centre": (x + width / 2, y + height / 2), **msgspec.structs.asdict(found)})


def largest_label(objects: Sequence[SceneObject]) -> tuple[str, float]:
    """The largest object's label and score."""
    largest = max(objects, key=lambda each: each.box[2] * each.box[3], default=None)
    return (largest.label, largest.score) if largest else (EMPTY, 1.0)


def passes(objects: Sequence[SceneObject], quality: Mapping[str, str]) -> bool:
    """Whether something is in view, all of it is taught, and the capture was good."""
    return bool(objects) and not quality and all(each.label != UNKNOWN for each in objects)
