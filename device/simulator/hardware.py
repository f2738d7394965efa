"""Puts the real controller and sequencer above the simulated circuit and camera."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import msgspec
import numpy as np

from occam.device.capture.camera import Camera
from occam.device.capture.sequencer import FrameBuffer, Sequencer
from occam.device.config import CameraConfig, FlashConfig, RigConfig, RingConfig
from occam.device.flash_controller.controller import FlashController, Rings
from occam.device.flash_controller.lines import InputPin, Lines, Pins
from occam.device.simulator.camera import SimulatedCamera
from occam.device.simulator.circuit import SimulatedCircuit
from occam.device.simulator.optics import LayeredScene
from occam.device.simulator.scenes import make_scene
from occam.shared.stack import Flash, Stack

RINGS = [[Flash(angle, baseline) for angle in (0.0, 90.0, 180.0, 270.0)] for baseline in (12.0, 30.0)]
type Renderer = Callable[[Flash | None, float], np.ndarray]
"""What is before the lens: its picture under a flash or under none, with so much more light than usual gathered."""


class _IdleInput:
    def next_change(self, timeout_s: float) -> None:
        time.sleep(timeout_s)

    def close(self) -> None:
        """It holds nothing."""


class SimulatedHardware:
    """A back end for `Hardware`. Nothing is wired to its input."""

    def __init__(self, config: RigConfig, renderer: Renderer) -> None:
        self.circuit, self.renderer = SimulatedCircuit(config), renderer
        self._main = config.camera

    def camera(self, config: CameraConfig) -> SimulatedCamera:
        def picture(gathered: float) -> np.ndarray:
            pixels = self.renderer(self.circuit.lit if config == self._main else None, gathered)
            return pixels * np.uint16(257) if config.bits == 16 else pixels

        camera = SimulatedCamera(picture, by_wire=config.trigger != "software")
        if config.trigger != "software":
            self.circuit.triggered.append(camera.fire)
        return camera

    def pins(self, levels: Mapping[int, bool], cameras: Sequence[Camera]) -> Pins:
        return self.circuit.claim(levels)

    def input(self) -> InputPin:
        return _IdleInput()


def unlimited(flash: FlashConfig) -> FlashConfig:
    """Drawing a frame can take longer than any real exposure, and heats no LED."""
    return msgspec.structs.replace(flash, max_pulse_ms=1e9, max_duty=1)


def renderer_of(layered: LayeredScene, random: np.random.Generator) -> Renderer:
    return lambda flash, gathered: layered.expose(flash, random, gathered)


def _capture(renderer: Renderer, rings: Rings, buffer: FrameBuffer | None = None) -> Stack:
    """With one line for each LED, which suits any rings and takes each frame once."""
    pins = itertools.count()
    wired = [RingConfig(ring[0].baseline_mm, [led.angle for led in ring], [next(pins) for _ in ring]) for ring in rings]
    config = RigConfig(flash=unlimited(FlashConfig("direct")), ring=wired)
    hardware = SimulatedHardware(config, renderer)
    flashes = FlashController(Lines(hardware.circuit.claim, config.pins, ()), rings, config.flash)
    return Sequencer(flashes, [hardware.camera(config.camera)], Counter()).capture(buffer)


def capture_scene(
    layered: LayeredScene, random: np.random.Generator, rings: Rings = RINGS, buffer: FrameBuffer | None = None
) -> Stack:
    return _capture(renderer_of(layered, random), rings, buffer)


def capture_objects(kinds: Sequence[str], seed: int | Sequence[int]) -> Stack:
    """A stack of a new scene with objects of these kinds."""
    random = np.random.default_rng(seed)
    return capture_scene(make_scene(kinds, random).layered, random)
