import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import occam, ring
from machine import until
from msgspec.structs import replace
from rigs import wired

from occam import OccamError
from occam.device.bringup.calibrate import locate_leds, write_rings
from occam.device.bringup.check import check_rig
from occam.device.capture.rig import Rig
from occam.device.capture.sequencer import FrameBuffer
from occam.device.config import example_text, read_config
from occam.device.settings import CaptureSettings
from occam.device.simulator.hardware import SimulatedHardware, renderer_of
from occam.device.simulator.scenes import make_scene

RINGS = [ring(4, 12), ring(4, 30)]
SIMULATED = example_text().replace('backend = "aravis"', 'backend = "simulated"')


def scene(*kinds, seed=0):
    random = np.random.default_rng(seed)
    return renderer_of(make_scene(kinds, random).layered, random)


def calibrated(config, view, truth):
    """The rig is configured one way, and soldered as `truth`."""
    stack = Rig(config, SimulatedHardware(wired("counter", truth), view)).capture(CaptureSettings(), FrameBuffer())
    return locate_leds(stack, config)


@pytest.mark.parametrize(("seed", "kind", "count"), [(10, "mug", 4), (11, "horse", 4), (12, "car", 6), (13, "mug", 3)])
def test_calibration_undoes_any_swap_and_rotation_of_the_wiring(seed, kind, count, tmp_path):
    random = np.random.default_rng(seed)
    leds = [led for baseline in (12, 30) for led in ring(count, baseline, 5 * int(random.integers(72)))]
    shuffled = [leds[index] for index in random.permutation(len(leds))]
    truth = [shuffled[:count], shuffled[count:]]
    found = calibrated(wired("counter", [ring(count, 12), ring(count, 30)]), scene(kind, seed=seed), truth)
    for led, true in zip([*found[0], *found[1]], shuffled, strict=True):
        assert led.baseline_mm == true.baseline_mm
        assert abs((led.angle - true.angle + 180) % 360 - 180) <= 5

    (path := tmp_path / "rig.toml").write_text(SIMULATED)
    write_rings(path, found)
    assert read_config(path).rings == found
    assert "# GPIO numbers" in path.read_text()
    mended = Rig(wired("counter", found), SimulatedHardware(wired("counter", truth), scene(kind)))
    assert len(mended.capture(CaptureSettings(), FrameBuffer(lambda _: False)).frames) in (count, 2 * count)


def test_calibration_refuses_a_bare_wall():
    with pytest.raises(OccamError, match="stand a rounded object"):
        calibrated(wired("counter", RINGS), scene(), RINGS)


def failures(view, config=None, **options):
    config = config or wired("counter", RINGS)
    return {
        each.subject: each.fix
        for each in check_rig(Rig(config, SimulatedHardware(config, view)), **options)
        if each.fix
    }


def test_check_names_a_dead_led_a_dim_one_daylight_and_a_loose_select_line():
    view = scene("mug")
    found = failures(
        lambda flash, more: view(None if flash == RINGS[1][2] else flash, more * (0.5 if flash == RINGS[0][1] else 1))
    )
    assert ("no light" in found["Ring 2 LED 3"], "dim" in found["Ring 1 LED 2"], "Ring 1 LED 1" in found) == (
        True,
        True,
        False,
    )
    assert "shade" in failures(lambda flash, more: view(flash, more / 12) + np.uint8(170))["Flash"]
    assert "select" in failures(lambda flash, more: view(flash and replace(flash, baseline_mm=30), more))["Rings"]


def test_check_reads_the_kernels_settings(tmp_path):
    for name, value in (
        ("pinctrl_rp1/parameters/persist_gpio_outputs", "Y"),
        ("usbcore/parameters/usbfs_memory_mb", "16"),
    ):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(f"{value}\n")
    config = wired("counter", RINGS)
    found = failures(scene("mug"), replace(config, camera=replace(config.camera, backend="aravis")), modules=tmp_path)
    assert ("dtparam=strict_gpiod" in found["strict_gpiod"], "usbfs_memory_mb=1000" in found["USB memory"]) == (
        True,
        True,
    )


def test_the_commands_pass_a_sound_rig_and_say_what_a_machine_without_one_lacks(tmp_path):
    (path := tmp_path / "rig.toml").write_text(SIMULATED.replace("rate = 5", "rate = 0.1"))
    assert "ok    Ring 2 LED 4" in occam("device", "check", "--config", path).stdout
    assert "ring 2 LED 2: 90 degrees and 30 mm\n" in occam("device", "calibrate", "--config", path).stdout
    path.write_text(example_text().replace('"aravis"', '"pyspin"').replace('chip = ""', 'chip = "absent"'))
    report = occam("device", "check", "--config", path, status=1).stdout
    assert ("FAIL  Lines" in report, "FAIL  Cameras" in report, "Spinnaker" in report) == (True, True, True)


STUCK_IN_A_FLASH = """
import pathlib, sys, time
from occam.cli import main
from occam.device.simulator.camera import SimulatedCamera
from occam.device.simulator.circuit import SimulatedCircuit
write, led = SimulatedCircuit.write, pathlib.Path(sys.argv.pop(1))
SimulatedCircuit.write = lambda self, *level: (write(self, *level), led.write_text("on" if self.lit else "off"))
read = SimulatedCamera.read
SimulatedCamera.read = lambda self, wait: time.sleep(99) if led.read_text() == "on" else read(self, wait)
main()
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_in_the_middle_of_a_flash_puts_the_led_out(tmp_path, stop):
    led = tmp_path / "led"
    command = ["device", "run", "--simulate", "--listen", "tcp://127.0.0.1:*", "--state", tmp_path]
    with subprocess.Popen([sys.executable, "-P", "-c", STUCK_IN_A_FLASH, led, *command]) as device:
        until(lambda: led.exists() and led.read_text() == "on")
        os.kill(device.pid, stop)
    assert (device.returncode, led.read_text()) == (128 + stop, "off")
