"""A rolling-shutter sensor that runs freely, under Picamera2 and under linuxpy's Video4Linux."""

import enum
import os
import queue
import threading
import time
from collections import deque
from types import SimpleNamespace

import numpy as np

PERIOD_S, _BUFFERS, _LATE_FRAMES = 0.005, 4, 3


class Sensor:
    """Its top rows are exposed before its bottom ones, old frames stay queued, and settings apply some frames late."""

    def __init__(self):
        self.picture, self.exposure_us, self.unplugged = np.zeros((1, 1)), 500, False
        self.frames, self._stop, self._thread = queue.Queue(), threading.Event(), None
        self.on_frame, self.period_s, self.late_frames = lambda: None, PERIOD_S, _LATE_FRAMES

    @property
    def running(self):
        return self._thread is not None

    def start(self, width, height):
        assert not self.running
        self._stop.clear()
        self._thread = threading.Thread(target=self._run, args=((height, width),), daemon=True)
        self._thread.start()

    def _run(self, shape):
        exposures = deque([self.exposure_us] * self.late_frames)
        while not self._stop.is_set():
            exposures.append(self.exposure_us)
            began, top, exposure_us = time.monotonic(), self.picture, exposures.popleft()
            time.sleep(self.period_s)
            pixels = np.resize(self.picture, shape).astype(np.uint8)
            pixels[: shape[0] // 2] = np.resize(top, shape)[: shape[0] // 2]
            if self.frames.qsize() < _BUFFERS and not self.unplugged:
                self.frames.put((pixels, began + exposure_us / 1e6, exposure_us))
                self.on_frame()

    def stop(self):
        self._stop.set()
        if self._thread:
            self._thread.join()
        self._thread = None


LIBCAMERA = SimpleNamespace(ColorSpace=SimpleNamespace(Sycc=lambda: "sYCC"))


def picamera2(sensor):
    # Controls go with requests, of which six are queued, and the sensor takes a few frames more.
    sensor.late_frames = 10

    class Picamera2:
        camera_controls = dict.fromkeys(["AeEnable", "Sharpness", "FrameDurationLimits"]) | {
            "ExposureTime": (29, 15_000_000, 0),
            "AnalogueGain": (1.0, 16.0, 1.0),
        }
        global_camera_info = staticmethod(lambda: [{"Id": "/base/i2c@88000/imx296@1a", "Num": 0}])

        def __init__(self, number):
            assert number == 0
            self._size, self._held, self._jobs = None, 0, 0

        def create_video_configuration(self, main, controls, colour_space="SMPTE170M"):
            self._is_full_range = colour_space == "sYCC"
            self._longest_us = controls.get("FrameDurationLimits", (33_333, 33_333))[1]
            assert main["format"] == "YUV420"
            assert controls["AeEnable"] is False
            assert controls.keys() <= self.camera_controls.keys(), "a control is not advertised by libcamera"
            return main

        def configure(self, configuration):
            assert not sensor.running, "the camera must be stopped before configuring"
            self._size = configuration["size"]

        def start(self):
            sensor.start(*self._size)

        def set_controls(self, controls):
            assert isinstance(controls["ExposureTime"], int)
            sensor.exposure_us = min(controls["ExposureTime"], self._longest_us) // 15 * 15

        def capture_request(self, wait):
            assert isinstance(wait, float), "a wait must have a timeout"
            assert self._held + self._jobs == 0, "an earlier request blocks this one"
            try:
                luma, stamp, exposure_us = sensor.frames.get(timeout=wait)
            except queue.Empty:
                self._jobs += 1
                raise TimeoutError from None
            self._held += 1
            luma = luma if self._is_full_range else np.uint8(16 + luma * (219 / 255))
            return SimpleNamespace(
                make_array=lambda _: np.pad(luma, ((0, len(luma) // 2), (0, 16)), constant_values=128),
                get_metadata=lambda: {"SensorTimestamp": stamp * 1e9, "ExposureTime": exposure_us, "AnalogueGain": 1.0},
                release=lambda: setattr(self, "_held", self._held - 1),
            )

        def cancel_all_and_flush(self):
            self._jobs = 0

        def close(self):
            assert self._held + self._jobs == 0, "closing would hang"
            sensor.stop()

    return SimpleNamespace(Picamera2=Picamera2)


def linuxpy_video(sensor):
    flags, mode = enum.IntFlag("BufferFlag", {"ERROR": 0x40}), SimpleNamespace(value=3)

    class Exposure:
        minimum, maximum = 1, 5000

        @property
        def value(self):
            return sensor.exposure_us // 100

        @value.setter
        def value(self, units):
            if mode.value != 1:
                raise PermissionError("the control is inactive while exposure is automatic")
            sensor.exposure_us = 100 * units

    class Device:
        def __init__(self, path):
            self.controls = None

        def __enter__(self):
            self.controls = {0x9A0901: mode, 0x9A0902: Exposure()}
            self.readable, self._writable = os.pipe()
            sensor.on_frame = lambda: os.write(self._writable, b"!")
            return self

        def __exit__(self, *_):
            assert not sensor.running, "streaming must end before the device is closed"
            os.close(self.readable)
            os.close(self._writable)

        def fileno(self):
            return self.readable

    class VideoCapture:
        def __init__(self, device, size):
            self._device, self.buffer, self.get_fps = device, None, lambda: 1 / sensor.period_s

        def set_format(self, width, height, pixel_format):
            assert not sensor.running, "the format is fixed while streaming"
            self._format = SimpleNamespace(
                width=width, height=height, pixel_format=pixel_format, bytes_per_line=2 * width
            )

        def get_format(self):
            return self._format

        def __enter__(self):
            self.buffer = self
            sensor.start(self._format.width, self._format.height)

        def __exit__(self, *_):
            sensor.stop()

        def raw_read(self):
            os.read(self._device.readable, 1)
            luma, stamp, _ = sensor.frames.get_nowait()
            data, form = np.dstack([luma, np.full_like(luma, 128)]).tobytes(), self._format
            return SimpleNamespace(data=data, format=form, flags=flags(0), timestamp=stamp, **vars(form))

    return SimpleNamespace(
        Device=Device, VideoCapture=VideoCapture, BufferFlag=flags, PixelFormat=SimpleNamespace(YUYV="YUYV")
    )
