"""Opens the back ends that a configuration names. Each library is loaded only when it is chosen."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from occam.device.capture.backends.aravis import AravisDriver
from occam.device.capture.backends.camera_pins import CameraPins
from occam.device.capture.backends.free_running import FreeRunningCamera
from occam.device.capture.backends.genicam import GenICamCamera
from occam.device.capture.backends.picamera import PicameraStream
from occam.device.capture.backends.spinnaker import SpinnakerDriver
from occam.device.capture.backends.v4l2 import V4l2Stream
from occam.device.capture.camera import Camera
from occam.device.config import CameraConfig, RigConfig
from occam.device.flash_controller.gpiod_pins import GpiodInput, GpiodPins
from occam.device.flash_controller.lines import INPUT, InputPin, Pins
from occam.device.flash_controller.rpi_gpio_pins import RpiGpioInput, RpiGpioPins


class Hardware(Protocol):
    """Opens a rig's cameras and pins, real or simulated."""

    def camera(self, config: CameraConfig) -> Camera:
        """Open one camera."""

    def pins(self, levels: Mapping[int, bool], cameras: Sequence[Camera]) -> Pins:
        """Claim the output pins at these levels. `cameras` are open already only if the pins are the first one's."""

    def input(self) -> InputPin:
        """Claim the input pin."""


class RealHardware:
    """The `Hardware` that a configuration's back ends name."""

    def __init__(self, config: RigConfig) -> None:
        self._config = config

    def camera(self, config: CameraConfig) -> Camera:
        """Open a GenICam camera, a webcam or a Pi camera."""
        if config.backend in ("aravis", "pyspin"):
            return GenICamCamera(
                (AravisDriver if config.backend == "aravis" else SpinnakerDriver)(config.serial), config
            )
        return FreeRunningCamera((V4l2Stream if config.backend == "v4l2" else PicameraStream)(config), config)

    def pins(self, levels: Mapping[int, bool], cameras: Sequence[Camera]) -> Pins:
        """Claim the output pins through gpiod, RPi.GPIO or the first camera's port."""
        flash = self._config.flash
        if flash.backend == "camera":
            assert isinstance(cameras[0], GenICamCamera)
            return CameraPins(cameras[0].driver, levels)
        return GpiodPins(flash.chip, levels) if flash.backend == "gpiod" else RpiGpioPins(levels)

    def input(self) -> InputPin:
        """Claim the input pin, pulled towards its inactive level."""
        flash, pull_up = self._config.flash, INPUT in self._config.active_low
        if flash.backend == "gpiod":
            return GpiodInput(flash.chip, flash.pins[INPUT], pull_up=pull_up)
        return RpiGpioInput(flash.pins[INPUT], pull_up=pull_up)
