"""The settings that a host may change while the rig runs, and the file that keeps its changes across reboots."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from occam.shared.errors import OccamError
from occam.shared.files import read_text, write_durably
from occam.shared.observe_settings import ObserveSettings
from occam.shared.settings import changed

log = logging.getLogger(__name__)
Milliseconds = Annotated[float, Meta(ge=0, le=60_000)]
TOUR = "tour"


class CaptureSettings(Struct, frozen=True):
    """docs/settings.md explains each."""

    mode: Literal["continuous", "input", "command", "change"] = "continuous"
    rate: Annotated[float, Meta(ge=0, le=1e6)] = 5.0
    debounce_ms: Milliseconds = 10.0
    settle_ms: Milliseconds = 100.0
    late_ms: Milliseconds = 250.0
    change: Annotated[float, Meta(gt=0, le=1)] = 0.005
    exposure_us: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    max_exposure_us: Annotated[float, Meta(ge=20, le=1e6)] = 30_000.0
    gain_db: Annotated[float, Meta(ge=0, le=48)] = 0.0
    record_mb: Annotated[float, Meta(ge=0, le=1e9)] = 0.0
    scene: Annotated[str, Meta(pattern=r"\A[a-z+]{1,64}\Z")] = TOUR


class RigSettings(ObserveSettings, frozen=True):
    capture: CaptureSettings = CaptureSettings()

    @property
    def observe(self) -> ObserveSettings:
        return ObserveSettings(**{key: value for key, value in asdict(self).items() if key != "capture"})


@dataclass(frozen=True)
class Adjusted:
    """The configured settings with hosts' `changes` on top, one for each key."""

    path: Path
    base: RigSettings
    current: RigSettings
    changes: Sequence[str] = ()

    @classmethod
    def load(cls, state: Path, base: RigSettings) -> "Adjusted":
        adjusted = cls(state / "changed_settings", base, base)
        try:
            return adjusted.plus(read_text(adjusted.path).splitlines() if adjusted.path.exists() else [])
        except OccamError as error:
            log.warning("%s is passed over: %s", adjusted.path, error)
            return adjusted

    def plus(self, changes: Sequence[str], *, reset: bool = False) -> "Adjusted":
        lines = [" ".join(change.split()) for change in (*(() if reset else self.changes), *changes)]
        latest = list({line.partition("=")[0].strip(): line for line in lines}.values())
        return replace(self, current=changed(self.base, latest), changes=latest)

    def save(self) -> None:
        write_durably(self.path, "".join(f"{change}\n" for change in self.changes).encode())
