"""A USB webcam through Video4Linux."""

import select
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from occam.device.capture.backends.free_running import Streamed, picture_size
from occam.device.capture.camera import CameraError, chosen
from occam.device.config import CameraConfig
from occam.shared.errors import require_module

BY_ID = Path("/dev/v4l/by-id")
# The kernel's control ids, which have outlived several changes of name.
_EXPOSURE_MODE, _MANUAL, _EXPOSURE, _EXPOSURE_UNIT_US = 0x9A0901, 1, 0x9A0902, 100
_AUTOMATIC = {"frame rate": 0x9A0903, "focus": 0x9A090C, "gain": 0x980912, "white": 0x98090C, "backlight": 0x98091C}


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CameraError(f"the webcam failed ({error}); check its cable, and that nothing else uses it") from error


class V4l2Stream:
    """A `Stream` of a YUYV webcam's luma."""

    def __init__(self, config: CameraConfig) -> None:
        self._video = video = require_module(
            "linuxpy.video.device", "install OC-Cam with its rig extra: pip install '.[rig]'"
        )
        paths = sorted(BY_ID.glob("*-index0"))
        names = [
            str(config.serial) if config.serial and str(config.serial) in each.name else each.name for each in paths
        ]
        with _asking(), ExitStack() as opened:
            self._device = opened.enter_context(video.Device(paths[chosen(names, config.serial)].resolve()))
            controls = dict(self._device.controls.items())
            if not {_EXPOSURE_MODE, _EXPOSURE} <= controls.keys():
                raise CameraError("this webcam's exposure cannot be locked; use one with manual exposure")
            controls[_EXPOSURE_MODE].value = _MANUAL
            for control in controls.keys() & _AUTOMATIC.values():
                controls[control].value = 0
            self._exposure, self._capture = controls[_EXPOSURE], video.VideoCapture(self._device, 4)
            self._capture.set_format(*picture_size(config), "YUYV")
            if self._capture.get_format().pixel_format != video.PixelFormat.YUYV:
                raise CameraError("this webcam has no uncompressed (YUYV) pictures; use one that has")
            self._period_s = 1 / float(self._capture.get_fps())
            self._exposure_us = float(self._exposure.value * _EXPOSURE_UNIT_US)
            opened.enter_context(self._capture)
            self._opened = opened.pop_all()

    def expose(self, exposure_us: float, gain_db: float) -> None:
        """Set the nearest exposure that the webcam has. Its gain cannot be set in dB."""
        if gain_db:
            raise CameraError("a webcam's gain is not in dB; leave capture.gain_db at 0")
        exposure = self._exposure
        with _asking():
            exposure.value = min(max(round(exposure_us / _EXPOSURE_UNIT_US), exposure.minimum), exposure.maximum)
            self._exposure_us = float(exposure.value * _EXPOSURE_UNIT_US)

    def next(self, timeout_s: float) -> Streamed | None:
        """The next frame, dated as early as it can have begun."""
        with _asking():
            if not select.select([self._device], [], [], timeout_s)[0]:
                return None
            frame = self._capture.buffer.raw_read()
        stride = frame.format.bytes_per_line
        pixels = None
        if len(frame.data) >= stride * frame.height and self._video.BufferFlag.ERROR not in frame.flags:
            rows = np.frombuffer(frame.data, np.uint8, stride * frame.height).reshape(frame.height, stride)
            pixels = rows[:, : 2 * frame.width : 2]
        # Drivers stamp anything from the start of the exposure to the end of the frame, which is a period later.
        return Streamed(pixels, frame.timestamp - self._exposure_us / 1e6 - self._period_s, self._exposure_us, None)

    def close(self) -> None:
        """Stop the video and close the device."""
        with suppress(OSError):
            self._opened.close()
