"""The contracts, on strict fakes. Those on real peers are in isolated/."""

import os
import sys
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest
from camera_contract import REGION, CameraContract, ChosenBySerial, Triggered, opened, picture, take
from fakes.pyspin import PySpin
from fakes.rpi_gpio import RpiGpio
from fakes.video import LIBCAMERA, Sensor, linuxpy_video, picamera2
from pin_contract import InputContract, OutputContract

from occam import OccamError
from occam.device.capture.backends import v4l2
from occam.device.capture.backends.aravis import labelled_serial
from occam.device.capture.hardware import RealHardware
from occam.device.capture.rig import Rig
from occam.device.capture.sequencer import FrameBuffer
from occam.device.config import CameraConfig, FlashConfig, RigConfig, RingConfig
from occam.device.settings import CaptureSettings
from occam.device.simulator.circuit import SimulatedCircuit


def open_camera(backend, **config):
    return RealHardware(RigConfig()).camera(CameraConfig(backend, **config))


def world_of(thing, backend, serial):
    show, unplug = partial(setattr, thing, "picture"), partial(setattr, thing, "unplugged", True)
    return SimpleNamespace(open=partial(open_camera, backend), show=show, unplug=unplug, serial=serial)


@pytest.fixture
def spin(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setitem(sys.modules, "PySpin", module := PySpin())
    yield module
    assert (module.violations, module.instances) == ([], 0)


@pytest.fixture
def sensor():
    yield (sensor := Sensor())
    assert not sensor.running


class TestPySpin(CameraContract, ChosenBySerial, Triggered):
    @pytest.fixture
    def world(self, spin):
        return world_of(spin, "pyspin", "2101")

    def test_by_wire_only_the_wire_triggers(self, world, spin):
        with opened(world, trigger="Line3") as camera:
            camera.trigger()
            assert camera.read(0) is None
            world.show(picture(2))
            spin.fire("Line3")
            assert (camera.read(0).pixels == picture(2)).all()
        assert spin.values["TriggerActivation"] == "RisingEdge"

    def test_a_camera_that_a_crash_left_streaming_opens(self, world, spin):
        spin.left_streaming = True
        with opened(world) as camera:
            assert take(camera).complete

    def test_a_library_that_cannot_start_is_a_camera_error(self, world):
        os.environ["SPINNAKER_GENTL64_CTI"] = "elsewhere"
        with pytest.raises(OccamError, match="could not load producer"):
            world.open()


def test_a_flir_cameras_serial_is_the_one_on_its_label():
    assert labelled_serial("0138C343", "FLIR", "USB3Vision") == "20497219"
    assert (
        labelled_serial("20497219", "FLIR", "GigEVision")
        == labelled_serial("20497219", "Basler", "USB3Vision")
        == "20497219"
    )


class TestPicamera2(CameraContract, ChosenBySerial):
    @pytest.fixture
    def world(self, sensor, monkeypatch):
        monkeypatch.setitem(sys.modules, "picamera2", picamera2(sensor))
        monkeypatch.setitem(sys.modules, "libcamera", LIBCAMERA)
        return world_of(sensor, "picamera2", "imx296")

    @pytest.mark.parametrize("exposure_us", [2040, 50_000])
    def test_no_change_of_exposure_lands_within_a_stack(self, world, exposure_us):
        with opened(world) as camera:
            camera.expose(exposure_us, 0)
            assert {take(camera).exposure_us for _ in range(9)} == {exposure_us // 15 * 15}


class TestV4l2(CameraContract, ChosenBySerial):
    @pytest.fixture
    def world(self, sensor, monkeypatch, tmp_path):
        monkeypatch.setitem(sys.modules, "linuxpy.video.device", linuxpy_video(sensor))
        monkeypatch.setattr(v4l2, "BY_ID", tmp_path)
        for index in range(2):
            (tmp_path / f"usb-046d_Webcam_A1B2-video-index{index}").touch()
        return world_of(sensor, "v4l2", "A1B2")

    def test_one_of_five_frames_a_second_completes_a_stack_by_default(self, world, sensor, monkeypatch):
        sensor.period_s = 0.2
        rings = [RingConfig(12, [0, 120, 240], [1, 2, 3])]
        config = RigConfig(flash=FlashConfig("direct"), ring=rings, camera=CameraConfig("v4l2", region=REGION))
        monkeypatch.setattr(RealHardware, "pins", lambda _, levels, __: SimulatedCircuit(config).claim(levels))
        with closing(Rig(config, RealHardware(config))) as rig:
            assert len(rig.capture(CaptureSettings(exposure_us=2000), FrameBuffer()).frames) == 3


class TestRpiGpio(OutputContract, InputContract):
    @pytest.fixture
    def board(self, monkeypatch):
        monkeypatch.setitem(sys.modules, "RPi.GPIO", gpio := RpiGpio())

        def hardware(**pins):
            return RealHardware(RigConfig(flash=FlashConfig(backend="rpi-gpio", pins=pins)))

        claim = partial(hardware().pins, cameras=[])
        return SimpleNamespace(
            claim=claim, level=gpio.levels.get, listen=lambda pin: hardware(input=pin).input(), drive=gpio.drive
        )


class TestTheCamerasPort(OutputContract):
    @pytest.fixture
    def board(self, spin):
        hardware = RealHardware(RigConfig(flash=FlashConfig(backend="camera")))
        with closing(open_camera("pyspin")) as camera:
            yield SimpleNamespace(claim=partial(hardware.pins, cameras=[camera]), level=spin.level)


@pytest.mark.parametrize(
    ("backend", "module", "fix"),
    [
        ("pyspin", "PySpin", "Spinnaker"),
        ("aravis", "gi", "gir1.2-aravis"),
        ("picamera2", "picamera2", "python3-picamera2"),
        ("v4l2", "linuxpy.video.device", "rig extra"),
    ],
)
def test_a_missing_library_names_its_fix(monkeypatch, backend, module, fix):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(OccamError, match=fix):
        open_camera(backend)
