"""The observation: all that a rig sends about one stack."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast, override

import msgspec
import numpy as np

from occam.shared import wire
from occam.shared.contours.chains import Contours
from occam.shared.contours.relief import Relief
from occam.shared.errors import OccamError, wrong_type
from occam.shared.image import check_size, from_jpeg, inline_png
from occam.shared.limits import MAX_OBSERVATION_BYTES
from occam.shared.observation.channels import (
    OPTIONAL_CHANNELS,
    Channel,
    ContourChannel,
    Crop,
    CropChannel,
    FeatureChannel,
    PreviewChannel,
    ReliefChannel,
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


def _all_channels() -> list[type[Channel[Any]]]:
    return [ContourChannel, *OPTIONAL_CHANNELS]


def _check_length(content: bytes) -> None:
    if len(content) > MAX_OBSERVATION_BYTES:
        raise OccamError(f"the observation is past the limit of {MAX_OBSERVATION_BYTES >> 20} MiB; lower crop")


@dataclass(frozen=True, eq=False, repr=False)
class Observation:
    """All that a rig sends about one stack, and all that a model is given.

    Attributes
    ----------
    flashes, capture
        As in the stack. A photograph has no flashes.
    settings
        Those that it was made with.
    contours
        In the pixels of the full picture.
    channels
        The value of each optional channel that was sent, by name.
    """

    flashes: tuple[Flash, ...]
    capture: Capture
    settings: ObserveSettings
    contours: Contours
    channels: Mapping[str, object]

    def channel[Value](self, kind: type[Channel[Value]]) -> Value | None:
        """An optional channel's value, or None if the rig did not send it."""
        return cast(Value | None, self.channels.get(kind.NAME))

    @property
    def features(self) -> Features | None:
        """SIFT features on or near the contours."""
        return self.channel(FeatureChannel)

    @property
    def preview(self) -> bytes | None:
        """A small JPEG of the scene without shadows."""
        return self.channel(PreviewChannel)

    @property
    def crop(self) -> list[Crop] | None:
        """A JPEG of each object."""
        return self.channel(CropChannel)

    @property
    def relief(self) -> Relief | None:
        """Where the contours lie within their pixels, and their shadows' widths; None if it is of other contours."""
        relief = self.channel(ReliefChannel)
        fits = relief and len(relief.offsets) == len(self.contours.points[:: relief.stride])
        return relief if relief and fits and (relief.flashes < len(self.flashes)).all() else None

    @property
    def picture(self) -> np.ndarray:
        """The preview as grey uint8 at its own size, or black if there is none."""
        return from_jpeg(self.preview) if self.preview else np.zeros(self.shape, np.uint8)

    @property
    def shape(self) -> tuple[int, int]:
        """The full picture's height and width."""
        return self.contours.shape

    @property
    def quality(self) -> dict[str, str]:
        """What was wrong with the capture: advice by flag. It is empty for a good one."""
        return self.contours.quality

    def resized(self, factor: float) -> "Observation":
        """The observation in a picture that is scaled by `factor`."""
        kinds = {kind.NAME: kind for kind in OPTIONAL_CHANNELS}
        channels = {name: kinds[name].resized(value, factor) for name, value in self.channels.items()}
        return replace(
            self,
            contours=self.contours.resized(factor),
            channels={name: value for name, value in channels.items() if value is not None},
        )

    def to_bytes(self) -> bytes:
        """Encode it as it travels, and as a `.obs` file holds it."""
        values = {ContourChannel.NAME: self.contours, **self.channels}
        packed = {
            kind.NAME: msgspec.Raw(msgspec.msgpack.encode(kind.pack(values[kind.NAME])))
            for kind in _all_channels()
            if kind.NAME in values
        }
        height, width = self.shape
        message = _Message(VERSION, width, height, self.flashes, self.capture, self.settings, self.quality, packed)
        content = msgspec.msgpack.encode(message)
        _check_length(content)
        return content

    @classmethod
    def from_bytes(cls, content: bytes) -> "Observation":
        """Decode and check what `to_bytes` gave. Channels that this version does not know are passed over."""
        if not isinstance(content, bytes | bytearray | memoryview):
            raise wrong_type("an observation's bytes", content)
        _check_length(content)
        message = wire.decode(content, _Message, VERSION, "the observation")
        check_size(shape := (message.height, message.width))
        if ContourChannel.NAME not in message.channels:
            raise OccamError("the observation is damaged (it has no contours channel)")
        try:
            values = {
                kind.NAME: wire.decode(packed, kind, kind.VERSION, f"the {kind.NAME} channel").unpack(shape)
                for kind in _all_channels()
                if (packed := message.channels.get(kind.NAME)) is not None
            }
        except ValueError as error:
            raise OccamError(f"the observation is damaged ({error})") from error
        contours = replace(values.pop(ContourChannel.NAME), quality=message.quality)
        return cls(message.flashes, message.capture, message.settings, contours, values)

    @override
    def __repr__(self) -> str:
        (height, width), extras = self.shape, "".join(f", {name}" for name in (*self.channels, *self.quality))
        return f"<Observation {width}x{height}, {len(self.contours.points)} contour points{extras}>"

    def _repr_png_(self) -> bytes:
        return inline_png(self.contours.overlay(self.picture))


def without_channels(content: bytes, names: Collection[str]) -> bytes:
    """An encoded observation less these channels. What cannot be read is left for its reader to report."""
    try:
        message = msgspec.msgpack.decode(content, type=dict[str, msgspec.Raw])
        channels = msgspec.msgpack.decode(message.get("channels", b""), type=dict[str, msgspec.Raw])
    except msgspec.DecodeError:
        return content
    return msgspec.msgpack.encode(
        message | {"channels": {name: own for name, own in channels.items() if name not in names}}
    )
