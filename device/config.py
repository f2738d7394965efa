"""A rig's configuration file. rig.toml, beside this, explains each key."""

from collections import Counter
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, force_setattr, replace

from occam.device.flash_controller.controller import FlashSettings
from occam.device.flash_controller.lines import CLOCK, ENABLE, INPUT, RESET, TRIGGER, led_line, ring_select
from occam.device.settings import RigSettings
from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import read_toml
from occam.shared.link.endpoints import DEFAULT_ENDPOINT, dialled_endpoint, endpoint_of
from occam.shared.link.keys import checked_key
from occam.shared.observation.settings import OBSERVE_PRESETS
from occam.shared.settings import Table, changed, changes_in, choose
from occam.shared.stack import Flash, check_flashes

type Pin = Annotated[int, Meta(ge=0, le=511)]
type Size = Annotated[int, Meta(ge=0, le=16_384)]
_FREE_RUNNING = ("v4l2", "picamera2")


class FlashConfig(FlashSettings, frozen=True):
    """The `[flash]` table: the circuit, and the pins that drive it."""

    backend: Literal["gpiod", "rpi-gpio", "camera"] = "gpiod"
    chip: str = ""
    pins: dict[str, Pin] = {}
    active_low: list[str] = []
    camera_outputs: list[Pin] = msgspec.field(default_factory=lambda: [1, 2])
    max_pulse_ms: Annotated[float, Meta(ge=0, le=2000)] = 0.0


class RingConfig(Table, frozen=True):
    """One `[[ring]]` table: its LEDs in the order of their outputs."""

    baseline_mm: float | list[float]
    angles: Annotated[list[float], Meta(min_length=1)]
    pins: list[Pin] = []

    @property
    def leds(self) -> list[Flash]:
        """Each output's LED."""
        baselines = self.baseline_mm if isinstance(self.baseline_mm, list) else [self.baseline_mm] * len(self.angles)
        if len(baselines) != len(self.angles):
            raise OccamError("a ring's baseline_mm is one number, or one for each of its angles")
        return list(map(Flash, self.angles, baselines))


class CameraConfig(Table, frozen=True):
    """The `[camera]` table, or one of `[[visible]]`."""

    backend: Literal["aravis", "pyspin", "v4l2", "picamera2", "simulated"] = "aravis"
    serial: str | int = ""
    trigger: Annotated[str, Meta(pattern=r"\A(software|Line\d+)\Z")] = "software"
    region: tuple[Size, Size, Size, Size] | None = None
    binning: Annotated[int, Meta(ge=1, le=8)] = 1
    bits: Literal[8, 16] = 8
    timeout_s: Annotated[float, Meta(ge=0.01, le=5)] = 1.0


class SpoolConfig(Table, frozen=True):
    """The `[spool]` table: how much is kept for an absent host, and for how long."""

    max_mb: Annotated[float, Meta(ge=1, le=1e7)] = 2000.0
    expiry_days: Annotated[float, Meta(gt=0, le=3650)] = 7.0


class SignalsConfig(Table, frozen=True):
    """The `[signals]` table: output pins for a controller, and how long a verdict may take."""

    ready: Pin | None = None
    passed: Pin | None = msgspec.field(default=None, name="pass")
    fail: Pin | None = None
    heartbeat: Pin | None = None
    deadline_ms: Annotated[float, Meta(ge=1, le=600_000)] = 3000.0

    @property
    def pins(self) -> dict[str, int]:
        """The pins that are in use, by name."""
        pins = {"ready": self.ready, "pass": self.passed, "fail": self.fail, "heartbeat": self.heartbeat}
        return {line: pin for line, pin in pins.items() if pin is not None}


class DialConfig(Table, frozen=True):
    """One `[[dial]]` table: a host that cannot reach the rig, and its public key."""

    address: str
    key: str

    def __post_init__(self) -> None:
        force_setattr(self, "key", checked_key(self.key))
        force_setattr(self, "address", dialled_endpoint(self.address))


class RigConfig(Table, frozen=True):
    """A rig's whole configuration file."""

    name: Annotated[str, Meta(pattern=r"\A[\w .-]{0,63}\Z")] = ""
    listen: str = DEFAULT_ENDPOINT
    preset: str = "default"
    flash: FlashConfig = FlashConfig()
    ring: list[RingConfig] = []
    camera: CameraConfig = CameraConfig()
    visible: Annotated[list[CameraConfig], Meta(max_length=2)] = []
    spool: SpoolConfig = SpoolConfig()
    capture: dict[str, Any] = {}
    observe: dict[str, Any] = {}
    signals: SignalsConfig = SignalsConfig()
    dial: Annotated[list[DialConfig], Meta(max_length=8)] = []

    def __post_init__(self) -> None:
        # A camera that runs freely needs an LED for up to four of its frames, and a webcam may give five a second.
        if not self.flash.max_pulse_ms:
            slowest = any(each.backend in _FREE_RUNNING for each in (self.camera, *self.visible))
            force_setattr(self, "flash", replace(self.flash, max_pulse_ms=1000.0 if slowest else 250.0))

    @property
    def rings(self) -> list[list[Flash]]:
        """`rings[r][n]` is the LED on output `n` of ring `r`, as wired."""
        return [ring.leds for ring in self.ring]

    @property
    def pins(self) -> dict[str, int]:
        """Every line's pin, by its name."""
        leds = {led_line(r, n): pin for r, ring in enumerate(self.ring) for n, pin in enumerate(ring.pins)}
        return self.flash.pins | leds

    @property
    def active_low(self) -> set[str]:
        """The names of the lines that are active when low."""
        leds = self.pins.keys() - self.flash.pins.keys() if "leds" in self.flash.active_low else set()
        return {*self.flash.active_low, *leds}

    @property
    def settings(self) -> RigSettings:
        """The preset, with the `[observe]` and `[capture]` tables applied."""
        base = RigSettings(**asdict(choose(OBSERVE_PRESETS, self.preset)))
        return changed(base, changes_in(self.observe | {"capture": self.capture}))

    def check_settings(self, settings: RigSettings) -> None:
        """Refuse settings that are in range, but that this rig cannot follow."""
        capture = settings.capture
        if capture.mode == "input" and INPUT not in self.pins:
            raise OccamError(f"capture.mode is input, so flash.pins needs a pin for {INPUT}")
        if (capture.exposure_us or capture.max_exposure_us) >= 1000 * self.flash.max_pulse_ms:
            key = "exposure_us" if capture.exposure_us else "max_exposure_us"
            raise OccamError(f"capture.{key} must be shorter than flash.max_pulse_ms ({self.flash.max_pulse_ms:g} ms)")


def _check_rings(config: RigConfig) -> None:
    with error_context("ring"):
        check_flashes([flash for ring in config.rings for flash in ring])
    for number, ring in enumerate(config.ring, 1):
        direct = config.flash.wiring == "direct"
        if len(ring.pins) != len(ring.angles) * direct:
            raise OccamError(
                f"ring {number}: give one of its pins for each angle with direct wiring, and otherwise none"
            )
        if not direct and len(ring.angles) >= config.flash.counter_states:
            raise OccamError(f"ring {number} uses all of flash.counter_states; one output must be left unconnected")


def _check_pins(config: RigConfig) -> None:
    flash, select = config.flash, ring_select(len(config.ring))
    needed = {"counter": [CLOCK, RESET, ENABLE, *select], "two-wire": [CLOCK, *select], "direct": []}[flash.wiring]
    needed += [TRIGGER] * any(camera.trigger != "software" for camera in (config.camera, *config.visible))
    if unknown := flash.pins.keys() - {*needed, TRIGGER, INPUT}:
        raise OccamError(f"flash.pins has {min(unknown)!r}, but this wiring has only {', '.join([*needed, INPUT])}")
    if missing := [line for line in needed if line not in flash.pins]:
        raise OccamError(f"flash.pins needs a pin for {missing[0]}")
    if unknown := set(flash.active_low) - {*flash.pins, *["leds"] * (flash.wiring == "direct")}:
        raise OccamError(f"flash.active_low has {min(unknown)!r}, which is not in flash.pins")
    for pin, uses in Counter([*config.pins.values(), *config.signals.pins.values()]).items():
        if uses > 1:
            raise OccamError(f"pin {pin} is used {uses} times; give each line its own")
    if flash.backend == "camera" and config.signals.pins:
        raise OccamError("signals need the board's own pins; use flash.backend = 'gpiod'")
    if flash.backend == "camera" and (config.camera.backend in _FREE_RUNNING or INPUT in flash.pins):
        raise OccamError("flash.backend = 'camera' needs an aravis or pyspin camera, and has no input pin")
    if flash.backend == "camera" and (absent := set(config.pins.values()) - set(flash.camera_outputs)):
        fix = "use the two-wire wiring on its two, or gpiod; or if this camera has more, list them there"
        raise OccamError(f"Line{min(absent)} is not among flash.camera_outputs {flash.camera_outputs}; {fix}")


def _check_cameras(config: RigConfig) -> None:
    cameras = [config.camera, *config.visible]
    for camera in cameras:
        if camera.backend in _FREE_RUNNING and (camera.trigger, camera.binning, camera.bits) != ("software", 1, 8):
            raise OccamError(f"a {camera.backend} camera runs freely at 8 bits; leave out trigger, binning and bits")
        if camera.region and not all(camera.region[2:]):
            raise OccamError("a camera's region is [x, y, width, height], with a width and height above zero")
    if len({each.backend == "simulated" for each in cameras}) > 1:
        raise OccamError("either all cameras are simulated, or none")
    if config.visible and len({str(each.serial) for each in cameras} - {""}) < len(cameras):
        raise OccamError("with several cameras, give each its own serial")


def check_config(config: RigConfig) -> RigConfig:
    """Refuse a configuration whose tables contradict one another, and otherwise return it."""
    for check in (_check_rings, _check_pins, _check_cameras):
        check(config)
    endpoint_of(config.listen)
    config.check_settings(config.settings)
    return config


def read_config(path: Path) -> RigConfig:
    """Read and check a rig's configuration file."""
    config = read_toml(path, RigConfig)
    with error_context(path):
        return check_config(config)


class _Dialling(msgspec.Struct):
    dial: list[DialConfig] = []


def dial_tables_in(path: Path) -> list[DialConfig]:
    """The hosts that a configuration dials, whatever else is wrong with it, so that they can be told what is."""
    with suppress(OccamError):
        return read_toml(path, _Dialling).dial
    return []


def example_text() -> str:
    """The commented example configuration."""
    return files("occam.device").joinpath("rig.toml").read_text()
