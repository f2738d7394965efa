from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from helpers import disc, photograph, ring

from occam.device.capture.baseline import needs_wider_ring
from occam.device.capture.sequencer import CaptureError, Sequencer, Tray
from occam.device.flash_controller.controller import FlashController
from occam.device.simulator.camera import SimulatedCamera
from occam.device.simulator.circuit import SimulatedCircuit
from occam.shared.observe_settings import OBSERVE_PRESETS

RINGS = [ring(3, 10), ring(5, 20)]
FLASHES = [*RINGS[0], *RINGS[1]]


class Rig:
    """Each frame's pixels say which LED was lit. `fault` replaces the frame with that number."""

    def __init__(self, number=None, fault=None):
        self.circuit, self._number, self._fault = SimulatedCircuit(RINGS), number, fault
        self._camera = SimulatedCamera(
            self.circuit, lambda flash: np.full((2, 2), FLASHES.index(flash) + 1 if flash else 0, np.uint8)
        )
        self.trigger = self._camera.trigger
        self.capture = Sequencer(FlashController(self.circuit, RINGS), self).capture

    def read(self, timeout_s):
        frame = self._camera.read(timeout_s)
        return self._fault(self, frame) if frame and frame.number == self._number else frame


def assert_whole(stack):
    assert list(stack.flashes) == FLASHES
    assert [stack.ambient[0, 0], *stack.frames[:, 0, 0]] == list(range(9))


@pytest.mark.parametrize("stale", range(5))
def test_each_frame_was_exposed_under_its_own_led(stale):
    rig = Rig()
    for _ in range(stale):
        rig.trigger()
    assert_whole(rig.capture())


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda rig, frame: None, "did not arrive"),
        (lambda rig, frame: replace(frame, complete=False), "incomplete"),
        (lambda rig, frame: replace(frame, number=frame.number + 1), "does not follow"),
        (lambda rig, frame: replace(frame, exposure_us=1.0), "exposure, gain or format changed"),
        (lambda rig, frame: replace(frame, pixels=frame.pixels[:1]), "exposure, gain or format changed"),
        (lambda rig, frame: rig.trigger() or frame, "more frames than it was triggered for"),
    ],
)
@pytest.mark.parametrize("number", [2, 5, 9])
def test_a_fault_costs_one_stack_and_leaves_the_leds_off(fault, message, number):
    rig = Rig(number, fault)
    with pytest.raises(CaptureError, match=message):
        rig.capture()
    assert rig.circuit.lit is None
    assert_whole(rig.capture())


def test_a_trays_memory_is_used_again():
    rig, tray = Rig(), Tray()
    assert np.shares_memory(rig.capture(tray).frames, rig.capture(tray).frames)


@pytest.mark.parametrize(
    ("preset", "depth_mm", "frames"), [("default", 500, 4), ("default", 880, 12), ("paper", 500, 4)]
)
def test_wider_rings_are_fired_only_for_shallow_steps(preset, depth_mm, frames):
    tray = Tray(partial(needs_wider_ring, OBSERVE_PRESETS[preset]))
    stack = photograph(disc(), [ring(4, 12), ring(4, 30), ring(4, 75)], depth_mm=depth_mm, tray=tray)
    assert len(stack.frames) == frames
