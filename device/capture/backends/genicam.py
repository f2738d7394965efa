"""A triggered GenICam camera, set up the same way through any maker's library."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

import numpy as np

from occam.device.capture.camera import CameraError, Frame
from occam.device.config import CameraConfig

type Value = str | bool | int | float
BUFFERS = 8
_WHERE_OFFERED: dict[str, Value] = {
    "ExposureAuto": "Off",
    "ExposureMode": "Timed",
    "GainAuto": "Off",
    "GammaEnable": False,
    "AcquisitionFrameRateEnable": False,
}


class NodeMap(Protocol):
    """A camera's named features. A value's type is the feature's; a string names an entry of an enumeration."""

    def writable(self, name: str) -> bool:
        """Whether the camera has this feature, and it can be set now."""

    def set(self, name: str, value: Value) -> None:
        """Write a feature."""

    def number(self, name: str, kind: type[float]) -> float:
        """Read a feature of the type `kind`, which is int or float."""

    def bounds(self, name: str, kind: type[float]) -> tuple[float, float]:
        """The least and greatest values that a numeric feature takes now."""

    def execute(self, name: str) -> None:
        """Run a command feature, such as `TriggerSoftware`."""


class Driver(NodeMap, Protocol):
    """One maker's library for one open camera. All of its failures are `CameraError`."""

    def start(self) -> None:
        """Begin acquisition, with `BUFFERS` buffers that are handed over oldest first."""

    def take(self, timeout_s: float) -> Frame | None:
        """The oldest frame not yet taken, or None if none comes in time."""

    def close(self) -> None:
        """Stop acquisition and release the camera."""


class GenICamCamera:
    """A `Camera` on a GenICam `Driver`, which it owns."""

    def __init__(self, driver: Driver, config: CameraConfig) -> None:
        self.driver, self._by_software = driver, config.trigger == "software"
        self._exposure_us: float | None = None
        self._gain_db: float | None = None
        try:
            self._set_format(config)
            self._set_trigger(config)
            driver.start()
        except BaseException:
            driver.close()
            raise

    def _where_offered(self, name: str, value: Value) -> None:
        if self.driver.writable(name):
            self.driver.set(name, value)

    def _set_format(self, config: CameraConfig) -> None:
        driver = self.driver
        # A crash leaves a camera streaming, and its format locked. One that is not streaming may refuse to stop.
        with suppress(CameraError):
            driver.execute("AcquisitionStop")
        self._where_offered("TLParamsLocked", 0)
        driver.set("PixelFormat", f"Mono{config.bits}")
        # The offsets and the binning bound the size, so they come first.
        for name in ("OffsetX", "OffsetY"):
            self._where_offered(name, 0)
        for name in ("BinningHorizontal", "BinningVertical"):
            (driver.set if config.binning > 1 else self._where_offered)(name, config.binning)
        x, y, width, height = config.region or (0, 0, *(int(driver.bounds(n, int)[1]) for n in ("Width", "Height")))
        for name, value in {"Width": width, "Height": height, "OffsetX": x, "OffsetY": y}.items():
            if value:
                driver.set(name, value)

    def _set_trigger(self, config: CameraConfig) -> None:
        driver = self.driver
        driver.set("AcquisitionMode", "Continuous")
        driver.set("TriggerMode", "Off")
        driver.set("TriggerSelector", "FrameStart")
        driver.set("TriggerMode", "Off")
        driver.set("TriggerSource", "Software" if self._by_software else config.trigger)
        if not self._by_software:
            driver.set("TriggerActivation", "RisingEdge")
        for name, value in {"TriggerOverlap": "ReadOut", **_WHERE_OFFERED}.items():
            self._where_offered(name, value)
        driver.set("TriggerMode", "On")

    def _set_nearest(self, names: Sequence[str], value: float) -> float | None:
        for name in filter(self.driver.writable, names):
            self.driver.set(name, float(np.clip(value, *self.driver.bounds(name, float))))
            return self.driver.number(name, float)
        return None

    def expose(self, exposure_us: float, gain_db: float) -> None:
        """Set the nearest exposure and gain that the camera has."""
        self._exposure_us = self._set_nearest(("ExposureTime", "ExposureTimeAbs"), exposure_us)
        self._gain_db = self._set_nearest(("Gain", "GainAbs"), gain_db)
        if self._exposure_us is None or (gain_db and self._gain_db is None):
            raise CameraError("the camera's exposure, or its gain in dB, cannot be set; leave capture.gain_db at 0")

    def trigger(self) -> None:
        """Send a software trigger, unless the camera is triggered by wire."""
        if self._by_software:
            self.driver.execute("TriggerSoftware")

    def read(self, timeout_s: float) -> Frame | None:
        """The driver's next frame, with the exposure and gain that were read back."""
        frame = self.driver.take(timeout_s)
        return frame and replace(frame, exposure_us=self._exposure_us, gain_db=self._gain_db)

    def close(self) -> None:
        """Close the driver, whether or not the camera is still there."""
        with suppress(CameraError):
            self.driver.close()
