"""What models find. These records load without the models' code, so reading stored answers starts quickly."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, override

import msgspec
from msgspec.structs import replace

from occam.shared.box import Box

EMPTY, UNKNOWN = "empty", "unknown"
UNCOVERED = 0.95
"""An object that is this visible can be picked."""


_HARMLESS_TO_NAMES = {"clipped", "truncated"}
_FAULTS = {
    "missing": "{} missing",
    "extra": "{} extra",
    "bent": "bent by {}",
    "hole_absent": "a hole of {} absent",
    "hole_extra": "an extra hole of {}",
    "hole_moved": "a hole moved by {}",
    "hole_size": "a hole's diameter {} out",
}


def _brief(found: msgspec.Struct) -> str:
    """A repr without the outline, and without what the model could not tell."""
    fields = msgspec.structs.asdict(found).items()
    shown = (f"{name}={value!r}" for name, value in fields if name != "outline" and value not in (None, []))
    return f"{type(found).__name__}({', '.join(shown)})"


class LabelledObject(msgspec.Struct, frozen=True):
    """One object that a classifier named, with its box in px."""

    label: str
    score: float
    box: Box


class Detection(msgspec.Struct, frozen=True):
    """One object that a detector found, in px and degrees. `centre` is its centroid.

    `scale` is relative to the trained size, and `angle` to the first sample.
    """

    label: str
    score: float
    box: Box
    centre: tuple[float, float]
    scale: float
    angle: float
    mirrored: bool
    outline: list[list[float]]

    @override
    def __repr__(self) -> str:
        return _brief(self)


type FaultKind = Literal["missing", "extra", "bent", "hole_absent", "hole_extra", "hole_moved", "hole_size"]


class Fault(msgspec.Struct, frozen=True):
    """Where an object departs from what was taught, in px; and by how much, in px and with a calibration in mm."""

    kind: FaultKind
    centre: tuple[float, float]
    box: Box
    size: float
    size_mm: float | None = None

    @override
    def __str__(self) -> str:
        size = f"{self.size:.0f} px" if self.size_mm is None else f"{self.size_mm:.1f} mm"
        return _FAULTS[self.kind].format(size)


class Place(msgspec.Struct, frozen=True):
    """In mm, and degrees anticlockwise from x."""

    x: float
    y: float
    angle: float


class TablePose(Place, frozen=True):
    """Where an object lies on the table, and how high its top is, in mm and degrees.

    If it rests in a taught `way`, it also has its `length` and `width`, its `holes`' diameters, and the least turn
    after which it looks the same as its `symmetry`. `robot` is its place in a robot's frame, if one is tied.
    """

    height: float | None = None
    way: int | None = None
    symmetry: float = 360.0
    length: float | None = None
    width: float | None = None
    holes: list[float | None] = []
    robot: Place | None = None


class Pick(Place, frozen=True):
    """An object's pick point on the table and in the picture. It is `clear` if the gripper's fingers have room."""

    height: float | None
    pixel: tuple[float, float]
    clear: bool
    robot: Place | None = None


class Failure(msgspec.Struct, frozen=True):
    """Why an answer does not pass: a short `cause` to count by, and a `message` in plain words."""

    cause: str
    message: str


class SceneObject(msgspec.Struct, frozen=True):
    """One thing in view, in pixels and degrees. `visible` is the share of it that nothing covers or cuts off.

    What a model cannot tell is None: only a job gives `visible` and `faults`, and with a calibration `table` and
    `pick`; only a detector gives `scale`. A classifier gives no angle or outline, and its box's middle as the centre.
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
    table: TablePose | None = None
    faults: list[Fault] = []
    pick: Pick | None = None

    @classmethod
    def of(cls, found: LabelledObject | Detection) -> "SceneObject":
        """The entry for what a classifier or a detector found."""
        x, y, width, height = found.box
        return cls(**{"centre": (x + width / 2, y + height / 2), **msgspec.structs.asdict(found)})

    @override
    def __repr__(self) -> str:
        return _brief(self)


def unknown_below(objects: Iterable[SceneObject], threshold: float | None) -> list[SceneObject]:
    """The objects, with `unknown` as the label of each that scores below the threshold."""
    return [replace(each, label=UNKNOWN) if each.score < (threshold or 0) else each for each in objects]


type Found = LabelledObject | Detection | SceneObject


class Findings(NamedTuple):
    """What one model sees, what was wrong with the capture for that model, and the calibration that it used."""

    objects: list[SceneObject]
    quality: dict[str, str]
    calibration: str | None = None


class Detections(list[Detection]):
    """A list of detections. `quality` is what was wrong with the capture."""

    def __init__(self, found: Iterable[Detection] = (), quality: Mapping[str, str] | None = None) -> None:
        super().__init__(found)
        self.quality = dict(quality or {})


def is_blind(quality: Mapping[str, str]) -> bool:
    """Whether a capture was so bad that no name can be trusted."""
    return bool(quality.keys() - _HARMLESS_TO_NAMES)


def unnamed_if_blind[Named: (LabelledObject, SceneObject)](
    objects: Iterable[Named], quality: Mapping[str, str]
) -> list[Named]:
    """The objects; but if the capture is not to be trusted, each is `unknown` with a score of 0."""
    return [replace(each, label=UNKNOWN, score=0.0) for each in objects] if is_blind(quality) else list(objects)


def largest_label(objects: Sequence[Found], quality: Mapping[str, str] | None = None) -> tuple[str, float]:
    """The largest object's label and score. Only a good capture can show that the scene is empty."""
    if largest := max(objects, key=lambda each: each.box[2] * each.box[3], default=None):
        return largest.label, largest.score
    return (UNKNOWN, 0.0) if quality else (EMPTY, 1.0)
