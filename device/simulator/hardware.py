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
from occam.device.simulator.scenes import MOST_OBJECTS, make_heap, make_scene
from occam.device.simulator.shapes import KINDS, STRANGERS
from occam.device.simulator.worktop import WORKTOP_KINDS, make_worktop
from occam.shared.errors import OccamError
from occam.shared.stack import Flash, Stack

RINGS = [[Flash(angle, baseline) for angle in (0.0, 90.0, 180.0, 270.0)] for baseline in (12.0, 30.0)]
_TOYS = sorted([*KINDS, *STRANGERS])
type Renderer = Callable[[Flash | None, float], np.ndarray]
"""What is before the lens: its picture under a flash or under none, with so much more light than usual gathered."""


class _IdleInput:
    def next_change(self, timeout_s: float) -> None:
        """Wait, and report no change."""
        time.sleep(timeout_s)

    def close(self) -> None:
        """Do nothing."""


class SimulatedHardware:
    """`Hardware` whose cameras see what `renderer` draws under the simulated circuit's lit LED."""

    def __init__(self, config: RigConfig, renderer: Renderer) -> None:
        self.circuit, self.renderer = SimulatedCircuit(config), renderer
        self._main = config.camera

    def camera(self, config: CameraConfig) -> SimulatedCamera:
        """A new camera. Only the configuration's first sees the flashes."""

        def picture(gathered: float) -> np.ndarray:
            pixels = self.renderer(self.circuit.lit if config == self._main else None, gathered)
            return pixels * np.uint16(257) if config.bits == 16 else pixels

        camera = SimulatedCamera(picture, by_wire=config.trigger != "software")
        if config.trigger != "software":
            self.circuit.triggered.append(camera.fire)
        return camera

    def pins(self, levels: Mapping[int, bool], cameras: Sequence[Camera]) -> Pins:
        """The simulated circuit, at these levels."""
        return self.circuit.claim(levels)

    def input(self) -> InputPin:
        """A pin that nothing is wired to."""
        return _IdleInput()


def unlimited(flash: FlashConfig) -> FlashConfig:
    """The same circuit with no limits on pulses: drawing a frame is slower than any exposure, and heats no LED."""
    return msgspec.structs.replace(flash, max_pulse_ms=1e9, max_duty=1)


def renderer_of(layered: LayeredScene, random: np.random.Generator) -> Renderer:
    """Draws a scene, with fresh noise in each frame."""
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
    """Capture a scene through the real sequencer, with LEDs at `rings`."""
    return _capture(renderer_of(layered, random), rings, buffer)


def checked_kinds(kinds: Sequence[str], *, touching: bool = False) -> list[str]:
    """The kinds less any `empty`, or an error if the simulator cannot show them together."""
    most, shown = MOST_OBJECTS + touching, [kind for kind in kinds if kind != "empty"]
    if unknown := [kind for kind in shown if kind not in [*_TOYS, *WORKTOP_KINDS]]:
        raise OccamError(
            f"the simulator has no {unknown[0]!r}; choose from {', '.join([*_TOYS, *WORKTOP_KINDS])} and empty"
        )
    if len(shown) > most:
        raise OccamError(f"the simulator shows at most {most} objects at once")
    if not set(shown) <= set(_TOYS) and (touching or not set(shown) <= set(WORKTOP_KINDS)):
        raise OccamError(f"{', '.join(WORKTOP_KINDS)} lie apart on a worktop, without the other kinds")
    return shown


def layered_scene(kinds: Sequence[str], random: np.random.Generator, *, touching: bool = False) -> LayeredScene:
    """A new scene with objects of these kinds, which are checked: toys before a wall, or things on a worktop."""
    if set(shown := checked_kinds(kinds, touching=touching)) <= set(_TOYS):
        return (make_heap if touching else make_scene)(shown, random).layered
    return make_worktop(shown, random)


def simulate(*kinds: str, seed: int | Sequence[int] = 0, touching: bool = False) -> Stack:
    """Capture a new scene on the simulated rig: 640x480, with two rings of four LEDs, before a printed wall.

    Parameters
    ----------
    *kinds : str
        Up to three of bottle, car, horse, key, mug and spanner; or four if they are `touching`. None is an empty scene.
        Or, on a worktop, rigid plates: bracket, cam, and chipped, which is a faulty bracket; or a chessboard, which is
        board when it lies flat, and else tilted.
    seed : int
        Each gives other members of the kinds, in other places.
    touching : bool
        Push the objects together, at any angle, so that they overlap.
    """
    random = np.random.default_rng(seed)
    return capture_scene(layered_scene(kinds, random, touching=touching), random)
