import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from helpers import disc, photograph, ring
from rigs import wired

import occam
from occam.device.capture.baseline import needs_wider_ring
from occam.device.capture.camera import CameraError, CaptureError
from occam.device.capture.rig import Rig
from occam.device.capture.sequencer import FrameBuffer
from occam.device.settings import CaptureSettings
from occam.device.simulator.circuit import SimulatedCircuit
from occam.device.simulator.hardware import SimulatedHardware
from occam.shared.observation.observer import find_contours
from occam.shared.observation.settings import OBSERVE_PRESETS

RINGS = [ring(4, 60), ring(3, 120)]
TRUE = photograph(disc((48, 64), (32, 24), 12), RINGS, ambient=30)
PICTURES = dict(zip(TRUE.flashes, TRUE.frames, strict=True))
FIXED = CaptureSettings(exposure_us=4000)
WIRINGS = ["counter", "two-wire", "direct"]


class Faulty(SimulatedHardware):
    """`fault(bench, camera, frame)` replaces each frame that is read, and `pulses()` is how many each clock gives."""

    def __init__(self, config, count=0):
        super().__init__(config, lambda flash, _: TRUE.ambient if flash in (None, self.dead) else PICTURES[flash])
        self.dead, self.unplugged, self.fault, self.pulses = None, False, lambda _, __, frame: frame, lambda: 1
        self.circuit.count = count
        self.circuit.clock = lambda: [SimulatedCircuit.clock(self.circuit) for _ in range(self.pulses())]

    def camera(self, config):
        if self.unplugged:
            raise CameraError("no camera is found")
        self.latest = camera = super().camera(config)
        read = camera.read
        camera.read = lambda timeout_s: (
            None if self.unplugged else (f := read(timeout_s)) and self.fault(self, camera, f)
        )
        return camera


def rig_of(wiring="counter", count=0, rings=RINGS, **options):
    config = wired(wiring, rings, **options)
    return Rig(config, bench := Faulty(config, count)), bench


def is_right(stack, dead=None):
    wanted = [TRUE.ambient if flash == dead else PICTURES[flash] for flash in stack.flashes]
    return np.array_equal(stack.frames, wanted) and np.array_equal(stack.ambient, TRUE.ambient)


def quality(stack):
    return find_contours(stack).quality


@pytest.mark.parametrize("wiring", WIRINGS)
@pytest.mark.parametrize("trigger", ["software", "Line3"])
@pytest.mark.parametrize("stale", range(5))
def test_each_frame_was_exposed_under_its_own_led(wiring, trigger, stale):
    rig, bench = rig_of(wiring, trigger=trigger)
    rig.open()
    for _ in range(stale):
        bench.latest.fire()
    stack = rig.capture(FIXED, FrameBuffer())
    assert list(stack.flashes) == [*RINGS[0], *RINGS[1]]
    assert is_right(stack)
    assert (bench.circuit.lit, rig.discarded) == (None, {})


FAULTS = {
    "timeout": lambda bench, camera, frame: None,
    "incomplete": lambda bench, camera, frame: replace(frame, complete=False),
    "dropped": lambda bench, camera, frame: replace(frame, number=frame.number + 1),
    "wrapped": lambda bench, camera, frame: replace(frame, number=0),
    "mixed": lambda bench, camera, frame: replace(frame, exposure_us=1.0),
    "stale": lambda bench, camera, frame: camera.fire() or frame,
}


@pytest.mark.parametrize("kind", FAULTS)
@pytest.mark.parametrize("number", [2, 5, 8])
def test_a_fault_costs_one_stack_is_counted_and_leaves_the_leds_off(kind, number):
    rig, bench = rig_of("direct")
    bench.fault = lambda *read: FAULTS[kind](*read) if read[2].number == number else read[2]
    with pytest.raises(CaptureError):
        rig.capture(FIXED, FrameBuffer())
    assert (bench.circuit.lit, rig.discarded) == (None, {kind: 1})
    assert is_right(rig.capture(FIXED, FrameBuffer()))


@pytest.mark.parametrize("count", range(16))
def test_two_wires_find_their_parking_place_from_any_count(count):
    rig, bench = rig_of("two-wire", count)
    rig.switch_off_leds()
    assert (bench.circuit.lit, bench.circuit.count) == (None, 15)


@pytest.mark.parametrize("wiring", WIRINGS)
def test_an_led_that_a_crash_left_on_is_put_out(wiring):
    crashed, bench = rig_of(wiring)
    crashed.switch_off_leds()
    crashed.open().flashes.wiring.light(1, 1)
    assert bench.circuit.lit == RINGS[1][1]
    Rig(crashed.config, bench).switch_off_leds()
    assert bench.circuit.lit is None


def test_two_wires_do_not_guess_which_end_of_their_only_ring_is_dead():
    rig, bench = rig_of("two-wire", 7, RINGS[:1])
    bench.dead = RINGS[0][0]
    with pytest.raises(CaptureError, match="replace any dead LED"):
        rig.capture(FIXED, FrameBuffer())


@pytest.mark.parametrize("wiring", WIRINGS)
@pytest.mark.parametrize("dead", [*RINGS[0], *RINGS[1]], ids=str)
def test_with_a_dead_led_the_rig_carries_on_marked_as_degraded(wiring, dead):
    rig, bench = rig_of(wiring)
    rig.capture(FIXED, FrameBuffer())
    bench.dead = dead
    stack = rig.capture(FIXED, FrameBuffer())
    assert is_right(stack, dead)
    assert str(dead) in quality(stack)["dead_led"]


@pytest.mark.parametrize(("dimmed", "flag"), [("all", "too_dark"), ("two", None)])
def test_light_on_the_edge_of_what_counts_as_lit_is_no_fault_of_the_counter(dimmed, flag):
    random, rings = np.random.default_rng(0), [ring(8, 60)]
    for level in np.geomspace(0.5, 2, 41):
        rig, bench = rig_of(rings=rings)

        def picture(flash, _, level=level):
            usual = 1 if dimmed == "all" else 20 if flash in rings[0][2:4] else 100 / level
            return random.poisson(5 + (usual * level if flash else 0), (48, 64)).astype(np.uint8)

        bench.renderer = picture
        for _ in range(4):
            stack = rig.capture(FIXED, FrameBuffer())
        assert rig.discarded["miscount"] <= 2
        assert flag is None or flag in quality(stack)


@pytest.mark.parametrize(
    ("wiring", "stacks"),
    [
        pytest.param("counter", 6000, marks=pytest.mark.slow),
        pytest.param("two-wire", 3000, marks=pytest.mark.slow),
        ("direct", 1000),
    ],
)
def test_under_random_faults_no_wrong_stack_is_called_good_and_no_led_stays_on(wiring, stacks):
    random, outcomes, late = np.random.default_rng(0), Counter(), []
    rig, bench = rig_of(wiring, counter_states=8)
    bench.pulses = lambda: 1 if random.random() > 0.006 else int(random.choice([0, 2]))

    def fault(bench, camera, frame):
        if late:
            camera._unread.appendleft(frame)
            return late.pop()
        if random.random() > 0.008:
            return frame
        kind = random.choice([*FAULTS, "late"])
        return late.append(frame) if kind == "late" else FAULTS[kind](bench, camera, frame)

    bench.fault = fault
    with closing(rig):
        for _ in range(stacks):
            if random.random() < 0.02:
                bench.dead = None if bench.dead else TRUE.flashes[random.integers(7)]
            bench.unplugged = random.random() < (0.6 if bench.unplugged else 0.01)
            rig.retry_now()
            try:
                stack = rig.capture(FIXED, FrameBuffer())
            except occam.OccamError:
                outcomes["refused"] += 1
                # Two wires and a lost pulse need a frame to know that they are dark.
                assert bench.circuit.lit is None or wiring == "two-wire"
                continue
            right, good = is_right(stack, bench.dead), not quality(stack)
            outcomes["right" if right else "wrong, but flagged"] += 1
            assert right or not good
            assert bench.circuit.lit in (None, bench.dead)
        bench.unplugged, bench.fault, bench.pulses = False, lambda _, __, frame: frame, lambda: 1
        rig.retry_now()
        rig.switch_off_leds()
    assert bench.circuit.lit is None
    assert outcomes["right"] > 0.8 * stacks > outcomes["refused"] > 0.03 * stacks
    assert outcomes["wrong, but flagged"] <= 0.001 * stacks
    assert rig.discarded.keys() >= {*FAULTS, "unavailable", *["miscount"] * (wiring != "direct")}


def test_an_absent_camera_is_tried_less_and_less_often():
    rig, bench = rig_of()
    bench.unplugged, ready = True, []
    for _ in range(3):
        rig.retry_now()
        with pytest.raises(CameraError):
            rig.capture(FIXED, FrameBuffer())
        ready.append(rig.ready_at)
    bench.unplugged = False
    with pytest.raises(occam.OccamError, match="no camera is found"):
        rig.capture(FIXED, FrameBuffer())
    assert ready[0] + 0.5 <= ready[1] <= ready[2] - 1


@pytest.mark.parametrize("brightness", [0.1, 1, 12])
def test_automatic_exposure_is_right_from_the_first_stack(brightness):
    config = wired("counter", RINGS)
    bench = SimulatedHardware(
        config,
        lambda flash, more: np.clip(PICTURES.get(flash, TRUE.ambient) * (more * brightness), 0, 255).astype("u1"),
    )
    stack = Rig(config, bench).capture(CaptureSettings(max_exposure_us=100_000), FrameBuffer())
    assert 150 < np.percentile(stack.frames.max(axis=0), 98) < 235


@pytest.mark.parametrize("moves", [False, True])
def test_the_visible_pair_is_recorded_and_shows_motion(moves, tmp_path):
    rig, bench = rig_of(visible=2, trigger="Line3")
    rig.open()
    bench.fault = lambda _, camera, frame: (
        replace(frame, pixels=np.roll(frame.pixels, 6, 1))
        if moves and camera is bench.latest and frame.number > 3
        else frame
    )
    stack = rig.capture(FIXED, FrameBuffer())
    occam.write_stack(stack, tmp_path / "stack")
    saved = occam.read_stack(tmp_path / "stack")
    assert np.array_equal(saved.visible, stack.visible)
    assert np.shape(saved.visible) == (2, *stack.frames.shape)
    assert ("motion" in quality(saved)) == moves


def test_a_trays_memory_is_used_again():
    rig, buffer = rig_of()[0], FrameBuffer()
    assert np.shares_memory(rig.capture(FIXED, buffer).frames, rig.capture(FIXED, buffer).frames)


@pytest.mark.parametrize(
    ("preset", "depth_mm", "frames"), [("default", 500, 4), ("default", 880, 12), ("paper", 500, 4)]
)
def test_wider_rings_are_fired_only_for_shallow_steps(preset, depth_mm, frames):
    buffer = FrameBuffer(partial(needs_wider_ring, OBSERVE_PRESETS[preset]))
    stack = photograph(disc(), [ring(4, 12), ring(4, 30), ring(4, 75)], depth_mm=depth_mm, buffer=buffer)
    assert len(stack.frames) == frames


def test_a_pulse_that_is_cut_short_is_a_fault_of_capture():
    rig, bench = rig_of(max_pulse_ms=40)
    bench.fault = lambda _, __, frame: time.sleep(0.2) or frame
    with closing(rig), pytest.raises(CaptureError, match="max_pulse_ms"):
        rig.capture(FIXED, FrameBuffer())
    assert rig.discarded == {"overlong": 1}
