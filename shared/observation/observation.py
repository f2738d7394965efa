"""The observation: all that a rig sends about one stack."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec

from occam.shared import wire
from occam.shared.contours.chains import Contours
from occam.shared.errors import OccamError
from occam.shared.image import check_size
from occam.shared.limits import MAX_OBSERVATION_BYTES
from occam.shared.observation.channels import (
    VERSIONS,
    ContourChannel,
    Crop,
    CropChannel,
    FeatureChannel,
    PreviewChannel,
)
from occam.shared.observation.features import Features
from occam.shared.observation.settings import ObserveSettings
from occam.shared.stack import Capture, Flash

VERSION = 1


class _Message(wire.Versioned, frozen=True):
    width: int
    height: int
    flashes: tuple[Flash, ...]
    capture: Capture
    settings: ObserveSettings
    quality: dict[str, str]
    channels: dict[str, msgspec.Raw]


def _check_length(content: bytes) -> None:
    if len(content) > MAX_OBSERVATION_BYTES:
        raise OccamError(f"the observation is past the limit of {MAX_OBSERVATION_BYTES >> 20} MiB; lower crop")


@dataclass(frozen=True, eq=False)
class Observation:
    """A channel that the rig did not send is None."""

    flashes: tuple[Flash, ...]
    capture: Capture
    settings: ObserveSettings
    contours: Contours
    features: Features | None
    preview: bytes | None
    crop: list[Crop] | None

    @property
    def shape(self) -> tuple[int, int]:
        """The picture's height and width."""
        return self.contours.shape

    @property
    def quality(self) -> dict[str, str]:
        """What was wrong with the capture: advice by flag."""
        return self.contours.quality

    def to_bytes(self) -> bytes:
        channels: dict[str, wire.Versioned] = {"contours": ContourChannel.pack(self.contours)}
        if self.features is not None:
            channels["features"] = FeatureChannel.pack(self.features)
        if self.preview is not None:
            channels["preview"] = PreviewChannel(VERSIONS["preview"], self.preview)
        if self.crop is not None:
            channels["crop"] = CropChannel(VERSIONS["crop"], self.crop)
        packed = {name: msgspec.Raw(msgspec.msgpack.encode(channel)) for name, channel in channels.items()}
        height, width = self.shape
        message = _Message(VERSION, width, height, self.flashes, self.capture, self.settings, self.quality, packed)
        content = msgspec.msgpack.encode(message)
        _check_length(content)
        return content

    @classmethod
    def from_bytes(cls, content: bytes) -> "Observation":
        """Channels with names that this version does not know are passed over."""
        _check_length(content)
        message = wire.decode(content, _Message, VERSION, "the observation")
        shape = message.height, message.width
        check_size(shape)

        def channel(name: str, kind: type) -> Any:
            packed = message.channels.get(name)
            return None if packed is None else wire.decode(packed, kind, VERSIONS[name], f"the {name} channel")

        contours, features = channel("contours", ContourChannel), channel("features", FeatureChannel)
        preview, crop = channel("preview", PreviewChannel), channel("crop", CropChannel)
        if contours is None:
            raise OccamError("the observation is damaged (it has no contours channel)")
        try:
            return cls(
                message.flashes,
                message.capture,
                message.settings,
                replace(contours.unpack(shape), quality=message.quality),
                features and features.unpack(shape),
                preview and preview.jpeg,
                crop and crop.objects,
            )
        except ValueError as error:
            raise OccamError(f"the observation is damaged ({error})") from error
