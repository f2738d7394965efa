import re
import subprocess

import numpy as np
import pytest
from helpers import occam as command
from machine import ROOT, program

import occam
from occam.device.bringup.design import design_cell
from occam.device.simulator.hardware import capture_scene
from occam.device.simulator.optics import Layer, LayeredScene

CAMERA = {"pixels": 640, "sensor": 4.97, "exposure_ms": 20, "fps": 226}


def test_the_thinnest_part_of_a_design_is_seen_under_its_rings_and_a_tenth_of_that_is_not():
    cell, random, whole = design_cell(200, 30, 900, 900, **CAMERA), np.random.default_rng(0), np.ones((480, 640), "f4")
    rings = [[occam.Flash(angle, radius) for angle in (0, 90, 180, 270)] for radius in cell.rings]
    plate = np.pad(whole[:140, :140], ((170, 170), (250, 250)))

    def outline_seen(thickness):
        scene = LayeredScene([Layer(whole, whole * 0.8, 900), Layer(plate, whole * 0.8, 900 - thickness)], 10)
        return len(occam.find_contours(capture_scene(scene, random, rings)).points) / (4 * 140)

    assert (outline_seen(cell.thinnest), outline_seen(cell.thinnest / 10)) == pytest.approx((1, 0), abs=0.1)


def test_a_part_that_cannot_be_seen_is_warned_of():
    said = command("design", "--size", 20, "--thickness", 0.2, "--distance", 400, "--field", 400, status=1).stdout
    assert ("too thin" in said, "under 60 px" in said) == (True, True)
    assert "thinner than half" in command("design", "--size", 9, "--thickness", 90, "--distance", 99, status=2).stderr


def test_the_driver_keeps_an_led_that_sticks_on_within_its_ratings():
    netlist = ROOT / "docs/driver.cir"
    said = subprocess.run([program("ngspice"), "-b", netlist], capture_output=True, text=True, check=True).stdout
    found = {name: float(value) for name, value in re.findall(r"(?m)^(\w+) += +(\S+)", said)}
    assert 0.065 < found["usual_a"] < found["worst_a"] < 0.1
    assert 50 + 270 * found["worst_a"] * 1.9 < 100
    assert (found["rise_s"] < 2e-6, abs(found["off_a"]) < 1e-6, abs(found["floating_a"]) < 1e-6) == (True, True, True)
    ohms = re.search(r"(?m)^\.param ohms=(\d+)", netlist.read_text())[1]
    assert f">{ohms}<" in (ROOT / "docs/circuit.svg").read_text()
