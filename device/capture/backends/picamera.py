"""A Raspberry Pi camera through Picamera2."""

import math
from contextlib import suppress

from occam.device.capture.backends.free_running import Streamed, picture_size
from occam.device.capture.camera import CameraError, chosen
from occam.device.config import CameraConfig
from occam.shared.errors import require_module

_REMEDY = "install python3-picamera2, and make the environment with --system-site-packages"
_LOCKED = {
    "AeEnable": False,
    "AwbEnable": False,
    "ColourGains": (1.0, 1.0),
    "NoiseReductionMode": 0,
    "Sharpness": 0.0,
    # Video's own limits cut every exposure to a thirtieth of a second.
    "FrameDurationLimits": (33_333, 1_000_000),
}


class PicameraStream:
    """A `Stream` of a Raspberry Pi camera's luma."""

    def __init__(self, config: CameraConfig) -> None:
        picamera, wanted = require_module("picamera2", _REMEDY).Picamera2, str(config.serial)
        found = picamera.global_camera_info()
        index = chosen([wanted if wanted and wanted in each["Id"] else each["Id"] for each in found], wanted)
        self._width, self._height = size = picture_size(config)
        try:
            self._camera = camera = picamera(index)
        except RuntimeError as error:
            raise CameraError(f"the Pi camera cannot be opened ({error}); stop whatever else uses it") from error
        try:
            # A monochrome sensor has no colour controls.
            locked = {name: value for name, value in _LOCKED.items() if name in camera.camera_controls}
            # Video's own colour spaces put black at 16 and white at 235.
            full_range = require_module("libcamera", _REMEDY).ColorSpace.Sycc()
            main = {"size": size, "format": "YUV420"}
            camera.configure(camera.create_video_configuration(main, colour_space=full_range, controls=locked))
            camera.start()
        except RuntimeError as error:
            camera.close()
            raise CameraError(f"the Pi camera cannot start ({error}); check its ribbon cable and region") from error

    def expose(self, exposure_us: float, gain_db: float) -> tuple[float, float]:
        """Ask for an exposure and an analogue gain, and give the nearest that the sensor has."""
        asked = {"ExposureTime": round(exposure_us), "AnalogueGain": 10 ** (gain_db / 20)}
        self._camera.set_controls(asked)
        limits = self._camera.camera_controls
        exposure_us, gain = (min(max(value, limits[name][0]), limits[name][1]) for name, value in asked.items())
        return exposure_us, 20 * math.log10(gain)

    def next(self, timeout_s: float) -> Streamed | None:
        """The next frame, with the exposure and gain from its metadata."""
        try:
            request = self._camera.capture_request(wait=timeout_s)
        except TimeoutError:
            # The request would otherwise block every later one, and closing too.
            self._camera.cancel_all_and_flush()
            return None
        try:
            luma, facts = request.make_array("main")[: self._height, : self._width], request.get_metadata()
        finally:
            request.release()
        exposure_us, gain_db = float(facts["ExposureTime"]), round(20 * math.log10(facts["AnalogueGain"]), 2)
        # The stamp is when the first row was read out.
        return Streamed(luma, facts["SensorTimestamp"] / 1e9 - exposure_us / 1e6, exposure_us, gain_db)

    def close(self) -> None:
        """Release the camera."""
        with suppress(RuntimeError):
            self._camera.close()
