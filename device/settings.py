"""The settings that a host may change while the rig runs, and the file that keeps its changes across reboots."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from occam.shared.errors import OccamError
from occam.shared.io.files import read_text, write_durably
from occam.shared.observation.settings import ObserveSettings
from occam.shared.settings import changed, key_of

log = logging.getLogger(__name__)
type Milliseconds = Annotated[float, Meta(ge=0, le=60_000)]
TOUR = "tour"


class CaptureSettings(Struct, frozen=True):
    """When to capture, and with what exposure. docs/settings.md explains each."""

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
    """Every setting of a running rig: those for observing, and `capture`."""

    capture: CaptureSettings = CaptureSettings()

    @property
    def observe(self) -> ObserveSettings:
        """The settings for observing, by themselves."""
        return ObserveSettings(**{key: value for key, value in asdict(self).items() if key != "capture"})


@dataclass(frozen=True)
class SettingsOverrides:
    """The configured settings with hosts' `changes` on top, one a key. `check` refuses what this rig cannot do."""

    path: Path
    base: RigSettings
    check: Callable[[RigSettings], None]
    current: RigSettings
    changes: Sequence[str] = ()

    @classmethod
    def load(
        cls, path: Path, configured: RigSettings, check: Callable[[RigSettings], None], typed: Sequence[str] = ()
    ) -> "SettingsOverrides":
        """Read hosts' earlier changes from `path`. What was `typed` for this run overrules them."""
        check(base := changed(configured, typed))
        overrides, overruled = cls(path, base, check, base), set(map(key_of, typed))
        try:
            earlier = read_text(path).splitlines() if path.exists() else []
            return overrides.plus([change for change in earlier if key_of(change) not in overruled])
        except OccamError as error:
            log.warning("%s is passed over: %s", path, error)
            return overrides

    def plus(self, changes: Sequence[str], *, reset: bool = False) -> "SettingsOverrides":
        """With these `key=value` changes too, which are checked; with `reset`, in place of the earlier ones."""
        lines = [" ".join(change.split()) for change in (*(() if reset else self.changes), *changes)]
        latest = list({key_of(line): line for line in lines}.values())
        self.check(current := changed(self.base, latest))
        return replace(self, current=current, changes=latest)

    def save(self) -> None:
        """Write the changes, so that they last across a power cut."""
        write_durably(self.path, "".join(f"{change}\n" for change in self.changes).encode())
