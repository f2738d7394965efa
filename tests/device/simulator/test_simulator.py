import numpy as np
import pytest

import occam
from occam.device.capture.sequencer import FrameBuffer
from occam.device.settings import CaptureSettings
from occam.device.simulator.hardware import simulate
from occam.device.simulator.optics import Layer, LayeredScene
from occam.device.simulator.rig import SimulatedRig, simulated_config
from occam.shared.stack import Flash


@pytest.mark.parametrize(("angle", "turns"), [(180, 0), (90, 1), (0, 2), (270, 3)])
@pytest.mark.parametrize(("baseline", "depth"), [(40, 500), (80, 700)])
def test_a_shadow_falls_away_from_its_flash_and_is_as_wide_as_geometry_says(angle, turns, baseline, depth):
    white, square = np.ones((300, 300), np.float32), np.zeros((300, 300), np.float32)
    square[100:200, 100:200] = 1
    stage = LayeredScene([Layer(white, white, 900), Layer(square, white * 0.3, depth)], ambient_level=0)
    frame = stage.expose(Flash(angle, baseline), np.random.default_rng(0))
    row = np.rot90(frame, turns)[140:160].mean(axis=0)
    assert (row[200:] < row[250] / 2).sum() == pytest.approx(300 * baseline * (900 - depth) / (900 * depth), abs=1)
    assert (row[50:99] > row[50] / 2).all()


def test_scenes_repeat_by_seed_and_differ_between_seeds():
    first, again, other = (simulate("mug", seed=seed).frames for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert np.abs(first.astype(int) - other).mean() > 5


def test_on_command_a_scene_that_is_far_brighter_than_the_last_is_taken_again():
    rig = SimulatedRig(simulated_config())
    for scene in ("horse", "bracket+cam"):
        rig.advance(settings := CaptureSettings(mode="command", scene=scene))
        assert occam.find_contours(rig.capture(settings, FrameBuffer())).quality == {}
