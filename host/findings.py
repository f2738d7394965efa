"""What models find. These records load without the models' code, so reading stored answers starts quickly."""

import msgspec

from occam.shared.box import Box

EMPTY, UNKNOWN = "empty", "unknown"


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
