"""The LEDs and cameras together: opened when needed, opened again after a failure, and left dark."""

import logging
import time
from collections import Counter
from contextlib import suppress

from occam.device.capture.camera import Camera, CameraError, CaptureError
from occam.device.capture.exposure import FIRST_GUESS_US, better_exposure
from occam.device.capture.hardware import Hardware
from occam.device.capture.sequencer import FrameBuffer, Sequencer
from occam.device.config import RigConfig
from occam.device.flash_controller.controller import FlashController
from occam.device.flash_controller.lines import Lines, LinesError
from occam.device.settings import CaptureSettings
from occam.shared.errors import OccamError
from occam.shared.stack import Stack

log = logging.getLogger(__name__)
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 15.0
_TIMEOUTS_OF_THE_UNPLUGGED = 2
_TRIES_ON_COMMAND, _FAR_OFF = 3, 2.4
_MOST_FIRST_TRIES = 6


class Rig:
    """A `Source` of live stacks. Close it to put the LEDs out."""

    def __init__(self, config: RigConfig, hardware: Hardware) -> None:
        self.config, self.hardware = config, hardware
        self.discarded = Counter[str]()
        self.scenes: list[str] = []
        self._lines: Lines | None = None
        self._sequencer: Sequencer | None = None
        self._cameras: list[Camera] = []
        self._exposed: tuple[float, float] | None = None
        self._automatic_us: float | None = None
        self._reopen_at, self._pause_s, self._timeouts, self._failure = 0.0, _FIRST_PAUSE_S, 0, ""

    @property
    def ready_at(self) -> float:
        """When the LEDs have rested and a failed camera may be tried again, on the monotonic clock."""
        return max(self._reopen_at, self._sequencer.flashes.rested_at if self._sequencer else 0)

    def advance(self, settings: CaptureSettings) -> str:
        """The name of a live scene, which changes by itself."""
        return "camera"

    def claim_lines(self) -> Sequencer:
        """Claim the output lines if need be, and leave them all inactive."""
        config = self.config
        if config.flash.backend == "camera":
            self.open_cameras()
        if self._sequencer is None:
            self._lines = Lines(
                lambda levels: self.hardware.pins(levels, self._cameras), config.pins, config.active_low
            )
            flashes = FlashController(self._lines, config.rings, config.flash)
            self._sequencer = Sequencer(flashes, self._cameras, self.discarded, config.camera.timeout_s)
        return self._sequencer

    def open_cameras(self) -> None:
        """Open those that are not open."""
        for camera in [self.config.camera, *self.config.visible][len(self._cameras) :]:
            self._cameras.append(self.hardware.camera(camera))

    def open(self, exposure_us: float = FIRST_GUESS_US, gain_db: float = 0) -> Sequencer:
        """Get the lines and cameras ready, at this exposure and gain."""
        sequencer = self.claim_lines()
        self.open_cameras()
        if self._exposed != (exposure_us, gain_db):
            self._exposed = None
            for camera in self._cameras:
                camera.expose(exposure_us, gain_db)
            self._exposed = exposure_us, gain_db
        return sequencer

    def switch_off_leds(self) -> None:
        """Put every LED out, from any state that a crash may have left."""
        self.claim_lines()
        if self.config.flash.wiring == "two-wire":
            self.open().home()

    def _exposed_well(self, settings: CaptureSettings, buffer: FrameBuffer) -> Stack:
        if settings.exposure_us:
            return self.open(settings.exposure_us, settings.gain_db).capture(buffer)
        # Later stacks learn from the one before. The first has none, and must not be a wasted result.
        is_first = not self._automatic_us
        # On command the part waits for its answer, so a stack that was far off is taken again.
        for _ in range(_MOST_FIRST_TRIES if is_first else _TRIES_ON_COMMAND if settings.mode == "command" else 1):
            asked = min(self._automatic_us or FIRST_GUESS_US, settings.max_exposure_us)
            stack = self.open(asked, settings.gain_db).capture(buffer)
            self._automatic_us = better_exposure(stack, asked, settings.max_exposure_us)
            if self._automatic_us == asked or (not is_first and 1 / _FAR_OFF < self._automatic_us / asked < _FAR_OFF):
                break
        return stack

    def capture(self, settings: CaptureSettings, buffer: FrameBuffer) -> Stack:
        """Take one stack. After a failure of the hardware, it is opened again at growing intervals."""
        if time.monotonic() < self._reopen_at:
            raise OccamError(self._failure)
        try:
            stack = self._exposed_well(settings, buffer)
        except CaptureError as error:
            self._timeouts = self._timeouts + 1 if error.kind == "timeout" else 0
            if self._timeouts >= _TIMEOUTS_OF_THE_UNPLUGGED:
                self._drop(error)
            raise
        except Exception as error:
            self.discarded["unavailable"] += 1
            self._drop(error)
            raise
        self._timeouts, self._pause_s = 0, _FIRST_PAUSE_S
        return stack

    def retry_now(self) -> None:
        """End the wait after a failure, since a change of settings may have removed its cause."""
        self._reopen_at = 0

    def _drop(self, error: Exception) -> None:
        """The lines stay claimed, and so inactive, unless they went with the camera."""
        if self.config.flash.backend == "camera" or isinstance(error, LinesError):
            self._release_lines()
        self._close_cameras()
        self._failure, self._reopen_at = str(error), time.monotonic() + self._pause_s
        self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)

    def _release_lines(self) -> None:
        lines, self._lines, self._sequencer = self._lines, None, None
        if lines:
            with suppress(CameraError, LinesError):
                lines.close()

    def _close_cameras(self) -> None:
        self._exposed = None
        while self._cameras:
            self._cameras.pop().close()

    def close(self) -> None:
        """Put the LEDs out, and release the lines and cameras."""
        try:
            if self._sequencer and self._exposed and self.config.flash.wiring == "two-wire":
                self._sequencer.home()
        except OccamError as error:
            log.warning("an LED may still be on: %s", error)
        finally:
            self._release_lines()
            self._close_cameras()

    def signal_lines(self) -> Lines | None:
        """Claim the output pins for a controller, all low; None if there are none."""
        pins = self.config.signals.pins
        return Lines(lambda levels: self.hardware.pins(levels, ()), pins, ()) if pins else None
