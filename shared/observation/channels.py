"""Each channel of an observation as it travels. docs/protocol.md describes the bytes."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from occam.shared.box import Box
from occam.shared.contours.chains import Contours, EdgeSource
from occam.shared.contours.objects import MAX_OBJECTS
from occam.shared.contours.tracing import STEPS
from occam.shared.limits import MAX_CONTOUR_POINTS, MAX_FEATURES
from occam.shared.observation.features import DESCRIPTOR_LENGTH, Features
from occam.shared.wire import Versioned

VERSIONS = {"contours": 1, "features": 1, "preview": 1, "crop": 1}

_CODE_OF = np.zeros((3, 3), np.uint8)
_CODE_OF[STEPS[:, 1], STEPS[:, 0]] = np.arange(8)


class ContourChannel(Versioned, frozen=True):
    source: EdgeSource
    origins: bytes
    lengths: bytes
    strengths: bytes
    steps: bytes

    @classmethod
    def pack(cls, contours: Contours) -> "ContourChannel":
        moves = np.diff(contours.points, axis=0)[np.diff(contours.chain_of) == 0]
        codes = np.pad(_CODE_OF[moves[:, 1], moves[:, 0]], (0, len(moves) % 2))
        return cls(
            VERSIONS["contours"],
            contours.source,
            origins=contours.points[contours.starts[:-1]].astype("<u2").tobytes(),
            lengths=np.diff(contours.starts).astype("<u4").tobytes(),
            strengths=contours.strengths.tobytes(),
            steps=(codes[::2] << 4 | codes[1::2]).tobytes(),
        )

    def unpack(self, shape: tuple[int, int]) -> Contours:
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


class FeatureChannel(Versioned, frozen=True):
    points: bytes
    distances: bytes
    descriptors: Annotated[bytes, Meta(max_length=MAX_FEATURES * DESCRIPTOR_LENGTH)]

    @classmethod
    def pack(cls, features: Features) -> "FeatureChannel":
        points, distances = (part.astype("<f4").tobytes() for part in (features.points, features.distances))
        return cls(VERSIONS["features"], points, distances, features.descriptors.tobytes())

    def unpack(self, shape: tuple[int, int]) -> Features:
        descriptors = np.frombuffer(self.descriptors, np.uint8).reshape(-1, DESCRIPTOR_LENGTH)
        points = np.frombuffer(self.points, "<f4").reshape(len(descriptors), 2)
        distances = np.frombuffer(self.distances, "<f4").reshape(len(descriptors))
        if not (((points >= -1) & (points <= shape[::-1])).all() and (distances >= 0).all()):
            raise ValueError("a feature lies outside the picture")
        return Features(points, distances, descriptors)


class PreviewChannel(Versioned, frozen=True):
    jpeg: bytes


class Crop(msgspec.Struct, frozen=True):
    """One object's picture."""

    box: Box
    jpeg: bytes


class CropChannel(Versioned, frozen=True):
    objects: Annotated[list[Crop], Meta(max_length=MAX_OBJECTS)]
