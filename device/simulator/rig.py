"""Puts the real controller and sequencer above the simulated circuit and camera."""

from collections.abc import Sequence

import numpy as np

from occam.device.capture.sequencer import Sequencer, Tray
from occam.device.flash_controller.controller import FlashController, Rings
from occam.device.simulator.camera import SimulatedCamera, View
from occam.device.simulator.circuit import SimulatedCircuit
from occam.device.simulator.optics import Stage
from occam.device.simulator.scenes import make_scene
from occam.shared.stack import Flash, Stack, rings_of

RINGS = [[Flash(angle, baseline) for angle in (0.0, 90.0, 180.0, 270.0)] for baseline in (12.0, 30.0)]
_EXPOSURE_US = 4000.0


def _sequencer(view: View, rings: Rings, *, ambient: bool = True, exposure_us: float | None = None) -> Sequencer:
    circuit = SimulatedCircuit(rings)
    camera = SimulatedCamera(circuit, view, exposure_us=exposure_us)
    return Sequencer(FlashController(circuit, rings), camera, ambient=ambient)


def capture_stage(stage: Stage, random: np.random.Generator, rings: Rings = RINGS, tray: Tray | None = None) -> Stack:
    return _sequencer(lambda flash: stage.expose(flash, random), rings, exposure_us=_EXPOSURE_US).capture(tray)


def capture_objects(kinds: Sequence[str], seed: int | Sequence[int], tray: Tray | None = None) -> Stack:
    """A stack of a new scene with objects of these kinds."""
    random = np.random.default_rng(seed)
    return capture_stage(make_scene(kinds, random).stage, random, tray=tray)


def capture_saved(saved: Stack) -> Stack:
    """Take a saved stack again, on a rig that is wired as the one that took it."""
    pictures = dict(zip(saved.flashes, saved.frames, strict=True))
    rings = [[saved.flashes[index] for index in ring] for ring in rings_of(saved.flashes)]
    has_ambient = saved.ambient is not None
    return _sequencer(lambda flash: pictures[flash] if flash else saved.dark, rings, ambient=has_ambient).capture()
