"""The host's configuration file: which models run on which rig, and where answers go. docs/host.md explains it."""

import os
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from occam.host.models.model import FindOptions, Span
from occam.host.outputs.mqtt import MqttConfig
from occam.shared.io.files import read_toml
from occam.shared.link.protocol import MAX_COMMAND_MS
from occam.shared.settings import Table

type Pixels = Annotated[float, Meta(ge=0, le=1e6)]


class ModelConfig(Table, frozen=True):
    """One `[[rig.model]]` table. `region` is x, y, width and height in px."""

    file: str
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    scales: Span | None = None
    angles: Span | None = None
    region: tuple[Pixels, Pixels, Pixels, Pixels] | None = None

    @property
    def options(self) -> FindOptions:
        """The part that the model itself applies."""
        return FindOptions(self.threshold, self.scales, self.angles)


class FollowedRig(Table, frozen=True):
    """One `[[rig]]` table: a paired name or an endpoint, its own models, and its calibration's file."""

    name: str
    model: list[ModelConfig] = []
    calibration: str = ""


class HostConfig(Table, frozen=True):
    """The host's whole configuration file."""

    rig: list[FollowedRig] = []
    observations_mb: Annotated[float, Meta(ge=0, le=1e9)] = 10_000.0
    answers_days: Annotated[float, Meta(ge=0, le=1e5)] = 0.0
    data: str = ""
    jsonl: str = ""
    web: str = ""
    mqtt: MqttConfig | None = None
    evidence_mb: Annotated[float, Meta(ge=0, le=1e9)] = 2000.0
    text: str = ""
    modbus: str = ""
    allow: list[str] = []
    deadline_ms: Annotated[int, Meta(ge=10, le=MAX_COMMAND_MS)] = 3000
    webhook: str = ""
    alarm_after_s: Annotated[float, Meta(ge=1, le=86_400)] = 60.0


def read_host_config(path: Path) -> HostConfig:
    """Read and check the host's configuration. Paths in it are relative to the file."""

    def beside(name: str) -> str:
        return name and str(path.parent / os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises for a stranger)

    config = read_toml(path, HostConfig)
    rigs = [
        replace(
            rig,
            model=[replace(each, file=beside(each.file)) for each in rig.model],
            calibration=beside(rig.calibration),
        )
        for rig in config.rig
    ]
    return replace(config, rig=rigs, data=beside(config.data), jsonl=beside(config.jsonl))
