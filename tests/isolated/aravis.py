"""The real driver against Aravis's fake GigE cameras. Discovery broadcasts, so this needs a network of its own."""

import subprocess
import sys
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
from camera_contract import CameraContract, ChosenBySerial, Triggered
from helpers import disc, photograph
from machine import ROOT, until
from msgspec.structs import replace

import occam
from occam.device.capture.hardware import RealHardware
from occam.device.capture.rig import Rig
from occam.device.capture.sequencer import FrameBuffer
from occam.device.config import CameraConfig, RigConfig
from occam.device.settings import CaptureSettings
from occam.device.simulator.circuit import SimulatedCircuit
from occam.device.simulator.rig import simulated_config

SETTINGS = CaptureSettings(exposure_us=1000)


@pytest.fixture
def plug_in(tmp_path):
    def start(number):
        shown = np.memmap(tmp_path / f"{number}.raw", np.uint8, "w+", shape=1 << 20)
        command = [
            sys.executable,
            ROOT / "tests/support/fakes/gige_camera.py",
            f"127.0.0.{number}",
            f"GV{number}",
            shown.filename,
        ]
        process = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        assert process.stdout.readline() == b"ready\n"
        return SimpleNamespace(
            show=lambda picture: shown.put(range(picture.size), picture),
            unplug=lambda: (process.kill(), process.wait()),
            open=lambda **config: RealHardware(RigConfig()).camera(CameraConfig(**config)),
            serial=f"GV{number}",
        )

    with ExitStack() as stack:
        yield start


class TestAravis(CameraContract, ChosenBySerial, Triggered):
    @pytest.fixture
    def world(self, plug_in):
        return plug_in(1)


def rig_showing(stack, cameras, count):
    """Real cameras, and a simulated circuit that decides what the first of them sees."""
    first, *visible = (
        CameraConfig(serial=f"GV{n + 1}", region=(0, 0, *stack.shape[::-1]), timeout_s=2) for n in range(count)
    )
    config = simulated_config()
    config = replace(config, camera=first, visible=visible, flash=replace(config.flash, max_pulse_ms=2000, max_duty=1))
    pictures = dict(zip(stack.flashes, stack.frames, strict=True))

    class Circuit(SimulatedCircuit):
        def write(self, pin, high):
            super().write(pin, high)
            cameras[0].show(pictures.get(self.lit, stack.ambient))

    circuit = Circuit(config)
    hardware = SimpleNamespace(camera=RealHardware(config).camera, pins=lambda levels, _: circuit.claim(levels))
    return Rig(config, hardware), circuit


def captured(rig):
    try:
        return rig.capture(SETTINGS, FrameBuffer())
    except occam.OccamError as error:
        print(error)
        return None


def test_three_cameras_give_the_simulators_contours(plug_in):
    direct, cameras = photograph(disc((120, 160), (80, 60), 30)), [plug_in(number) for number in (1, 2, 3)]
    for camera, view in zip(cameras[1:], (direct.ambient, direct.ambient[::-1]), strict=True):
        camera.show(view)
    with closing(rig_showing(direct, cameras, 3)[0]) as rig:
        stack = until(lambda: captured(rig))
    expected, found = occam.find_contours(direct), occam.find_contours(stack)
    assert len(expected.points) > 100
    assert np.array_equal(found.mask, expected.mask)
    assert found.quality == {}
    assert (stack.visible[0] == direct.ambient).all()
    assert (stack.visible[1] == direct.ambient[::-1]).all()


def test_a_camera_that_is_unplugged_is_opened_again(plug_in):
    direct, cameras = photograph(disc((120, 160), (80, 60), 30)), [plug_in(1)]
    rig, circuit = rig_showing(direct, cameras, 1)
    with closing(rig):
        until(lambda: captured(rig))
        cameras[0].unplug()
        assert (captured(rig), circuit.lit) == (None, None)
        cameras[0] = plug_in(1)
        assert np.array_equal(until(lambda: captured(rig)).frames, direct.frames)
    assert rig.discarded["unavailable"]
