"""The channels of an observation: how each is made, and how it travels. docs/protocol.md describes the bytes.

A new channel is a class here, listed in `OPTIONAL_CHANNELS`.
"""

import zlib
from typing import Annotated, Any, ClassVar, NamedTuple, Self, override

import msgspec
import numpy as np
from msgspec import Meta

from occam.shared.box import Box, scaled_box
from occam.shared.contours.chains import Contours, EdgeSource
from occam.shared.contours.finder import ContourStages
from occam.shared.contours.objects import MAX_OBJECTS, box_around, split_objects
from occam.shared.contours.relief import Relief, measure_relief
from occam.shared.contours.tracing import STEPS
from occam.shared.image import to_jpeg
from occam.shared.limits import MAX_CONTOUR_POINTS, MAX_FEATURES, MAX_SIDE
from occam.shared.observation.features import DESCRIPTOR_LENGTH, Features, find_features
from occam.shared.observation.settings import ObserveSettings
from occam.shared.wire import Versioned

_OFFSET_STEPS, _WIDTH_STEPS = 64, 3200
_CODE_OF = np.zeros((3, 3), np.uint8)
_CODE_OF[STEPS[:, 1], STEPS[:, 0]] = np.arange(8)


class Scene(NamedTuple):
    """What channels are made from: the (H, W) uint8 picture without shadows, its contours, and a stack's stages."""

    picture: np.ndarray
    contours: Contours
    stages: ContourStages | None = None


class Channel[Value](Versioned, frozen=True):
    """One part of an observation as it travels. Its fields are the wire's, and `Value` is what programs use."""

    NAME: ClassVar[str]
    VERSION: ClassVar[int] = 1

    @classmethod
    def compute(cls, scene: Scene, settings: ObserveSettings) -> Value | None:
        """The value for a scene; None if the settings leave it out."""
        raise NotImplementedError

    @classmethod
    def pack(cls, value: Value) -> Self:
        """The value as it travels."""
        raise NotImplementedError

    def unpack(self, shape: tuple[int, int]) -> Value:
        """The value, for a picture of this height and width. Raises `ValueError` if the two do not agree."""
        raise NotImplementedError

    @classmethod
    def resized(cls, value: Value, factor: float) -> Value | None:
        """The value for a picture that is scaled by `factor`; None if there can be none."""
        return value


class ContourChannel(Channel[Contours], frozen=True):
    """The contours as chain codes. Every observation has them, and the other channels are computed from them."""

    NAME = "contours"

    source: EdgeSource
    origins: bytes
    lengths: bytes
    strengths: bytes
    steps: bytes

    @override
    @classmethod
    def pack(cls, contours: Contours) -> Self:
        """Each chain as its first point and its steps, two to a byte."""
        moves = np.diff(contours.points, axis=0)[np.diff(contours.chain_of) == 0]
        codes = np.pad(_CODE_OF[moves[:, 1], moves[:, 0]], (0, len(moves) % 2))
        return cls(
            cls.VERSION,
            contours.source,
            origins=contours.points[contours.starts[:-1]].astype("<u2").tobytes(),
            lengths=np.diff(contours.starts).astype("<u4").tobytes(),
            strengths=contours.strengths.tobytes(),
            steps=(codes[::2] << 4 | codes[1::2]).tobytes(),
        )

    @override
    def unpack(self, shape: tuple[int, int]) -> Contours:
        """Walk the steps, and check that they stay within the picture."""
        strengths = np.frombuffer(self.strengths, np.uint8)
        origins = np.frombuffer(self.origins, "<u2").reshape(len(strengths), 2)
        lengths = np.frombuffer(self.lengths, "<u4").reshape(len(strengths)).astype(np.int64)
        starts = np.concatenate([[0], np.cumsum(lengths)])
        step_count = starts[-1] - len(lengths)
        if starts[-1] > MAX_CONTOUR_POINTS or not lengths.all() or len(self.steps) != (step_count + 1) // 2:
            raise ValueError("the chains' lengths do not match their steps")
        packed = np.frombuffer(self.steps, np.uint8)
        codes = np.column_stack([packed >> 4, packed]).ravel()[:step_count] & 7
        walked = np.cumsum(np.insert(STEPS[codes], starts[:-1] - np.arange(len(lengths)), 0, axis=0), axis=0)
        points = walked + np.repeat(origins - walked[starts[:-1]], lengths, axis=0)
        if ((points < 0) | (points >= shape[::-1])).any():
            raise ValueError("a chain leaves the picture")
        return Contours(shape, points.astype(np.int32), starts, strengths, self.source)


class FeatureChannel(Channel[Features], frozen=True):
    """SIFT features on or near the contours."""

    NAME = "features"

    points: bytes
    distances: bytes
    descriptors: Annotated[bytes, Meta(max_length=MAX_FEATURES * DESCRIPTOR_LENGTH)]

    @override
    @classmethod
    def compute(cls, scene: Scene, settings: ObserveSettings) -> Features | None:
        """Up to `features.count` of them."""
        return find_features(scene.picture, scene.contours, settings.features) if settings.features.count else None

    @override
    @classmethod
    def pack(cls, features: Features) -> Self:
        """Each array as little-endian bytes."""
        points, distances = (part.astype("<f4").tobytes() for part in (features.points, features.distances))
        return cls(cls.VERSION, points, distances, features.descriptors.tobytes())

    @override
    def unpack(self, shape: tuple[int, int]) -> Features:
        """Read the arrays, and check that the points lie within the picture."""
        descriptors = np.frombuffer(self.descriptors, np.uint8).reshape(-1, DESCRIPTOR_LENGTH)
        points = np.frombuffer(self.points, "<f4").reshape(len(descriptors), 2)
        distances = np.frombuffer(self.distances, "<f4").reshape(len(descriptors))
        if not (((points >= -1) & (points <= shape[::-1])).all() and (distances >= 0).all()):
            raise ValueError("a feature lies outside the picture")
        return Features(points, distances, descriptors)

    @override
    @classmethod
    def resized(cls, features: Features, factor: float) -> Features:
        """The same descriptors, at scaled places."""
        return Features(features.points * factor, features.distances * factor, features.descriptors)


class PreviewChannel(Channel[bytes], frozen=True):
    """The scene without shadows, as a small JPEG."""

    NAME = "preview"

    jpeg: bytes

    @override
    @classmethod
    def compute(cls, scene: Scene, settings: ObserveSettings) -> bytes | None:
        """At most `preview` px along its longer side."""
        return to_jpeg(scene.picture, longest_side=settings.preview, quality=60) if settings.preview else None

    @override
    @classmethod
    def pack(cls, jpeg: bytes) -> Self:
        """The JPEG travels as it is."""
        return cls(cls.VERSION, jpeg)

    @override
    def unpack(self, shape: tuple[int, int]) -> bytes:
        """The JPEG, which is decoded only by those who need it."""
        return self.jpeg


class Crop(msgspec.Struct, frozen=True):
    """One object's box in the scene, and its picture."""

    box: Box
    jpeg: bytes


class CropChannel(Channel[list[Crop]], frozen=True):
    """A JPEG of each object, the largest first."""

    NAME = "crop"

    objects: Annotated[list[Crop], Meta(max_length=MAX_OBJECTS)]

    @override
    @classmethod
    def compute(cls, scene: Scene, settings: ObserveSettings) -> list[Crop] | None:
        """Each at most `crop` px along its longer side."""

        def crop(box: Box) -> Crop:
            x, y, width, height = map(int, box)
            return Crop(
                box, to_jpeg(scene.picture[y : y + height, x : x + width], longest_side=settings.crop, quality=85)
            )

        return [crop(box_around(each.points)) for each in split_objects(scene.contours)] if settings.crop else None

    @override
    @classmethod
    def pack(cls, crops: list[Crop]) -> Self:
        """The crops travel as they are."""
        return cls(cls.VERSION, crops)

    @override
    def unpack(self, shape: tuple[int, int]) -> list[Crop]:
        """The crops, whose JPEGs are decoded only by those who need them."""
        return self.objects

    @override
    @classmethod
    def resized(cls, crops: list[Crop], factor: float) -> list[Crop]:
        """The same pictures, in scaled boxes."""
        return [Crop(scaled_box(each.box, factor), each.jpeg) for each in crops]


def _relief_bytes(relief: Relief) -> tuple[bytes, bytes, bytes]:
    """Widths go by their square roots, as thin parts need the finer steps."""
    offsets = np.rint(relief.offsets * (_OFFSET_STEPS / relief.stride)).astype(np.int8)
    widths = np.rint(np.sqrt(relief.widths * (_WIDTH_STEPS / relief.stride))).astype(np.uint8)
    return offsets.tobytes(), widths.tobytes(), relief.flashes.tobytes()


def _relief_of(stride: int, offsets: bytes, widths: bytes, flashes: bytes) -> Relief:
    return Relief(
        stride,
        np.frombuffer(offsets, np.int8) * np.float32(stride / _OFFSET_STEPS),
        np.frombuffer(widths, np.uint8).astype(np.float32) ** 2 * np.float32(stride / _WIDTH_STEPS),
        np.frombuffer(flashes, np.uint8),
    )


def _inflated(content: bytes) -> bytes:
    try:
        whole = (inflater := zlib.decompressobj()).decompress(content, MAX_CONTOUR_POINTS + 1)
    except zlib.error as error:
        raise ValueError(error) from error
    if not inflater.eof:
        raise ValueError("the relief is cut short, or too long")
    return whole


class ReliefChannel(Channel[Relief], frozen=True):
    """Where the contours lie within their pixels, and their shadows' widths.

    Each array has a byte a point, deflated.
    """

    NAME = "relief"

    stride: Annotated[int, Meta(ge=1, le=MAX_SIDE)]
    offsets: bytes
    widths: bytes
    flashes: bytes

    @override
    @classmethod
    def compute(cls, scene: Scene, settings: ObserveSettings) -> Relief | None:
        """As it will arrive, so that a stack and its saved observation get the same answer."""
        if scene.stages is None or not settings.relief:
            return None
        relief = measure_relief(scene.stages, scene.contours)
        return _relief_of(relief.stride, *_relief_bytes(relief))

    @override
    @classmethod
    def pack(cls, relief: Relief) -> Self:
        """Deflating halves them."""
        return cls(cls.VERSION, relief.stride, *(zlib.compress(each, 1) for each in _relief_bytes(relief)))

    @override
    def unpack(self, shape: tuple[int, int]) -> Relief:
        """Read the arrays, and check that they are of one length."""
        offsets, widths, flashes = map(_inflated, (self.offsets, self.widths, self.flashes))
        if not len(offsets) == len(widths) == len(flashes):
            raise ValueError("the relief's arrays differ in length")
        return _relief_of(self.stride, offsets, widths, flashes)

    @override
    @classmethod
    def resized(cls, relief: Relief, factor: float) -> None:
        """None, as it goes with the contours' own points."""


OPTIONAL_CHANNELS: list[type[Channel[Any]]] = [FeatureChannel, PreviewChannel, CropChannel, ReliefChannel]
