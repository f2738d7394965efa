import cv2
import numpy as np
import pytest
from helpers import agreement, altered, disc, photograph, rim, ring

import occam
from occam.device.simulator.hardware import capture_scene
from occam.device.simulator.optics import Layer, LayeredScene
from occam.shared.contours.finder import find_stages
from occam.shared.contours.settings import ContourSettings


def shaken(stack, random, most, turn=0.0):
    shifts = random.uniform(-most, most, (len(stack.frames) + 1, 2))

    def shake(frame, index):
        warp = cv2.getRotationMatrix2D((160, 120), random.uniform(-turn, turn), 1)
        warp[:, 2] += shifts[index] - shifts.mean(axis=0)
        return cv2.warpAffine(frame, warp, frame.shape[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    return altered(stack, shake)


@pytest.mark.parametrize("seed", range(6))
def test_shake_of_three_pixels_is_undone(seed):
    stack = shaken(photograph(disc(), seed=seed), np.random.default_rng(seed), 3, turn=0.3 * (seed % 2))
    contours = occam.find_contours(stack)
    assert agreement(contours.mask, rim(disc())) > 0.98
    assert not contours.quality


def test_a_bump_to_one_frame_leaves_the_others_in_place():
    stack = photograph(disc())
    bumped = altered(stack, lambda frame, index: np.roll(frame, 3 * (index == 0), axis=1))
    assert agreement(occam.find_contours(bumped).mask, occam.find_contours(stack).mask, 1) > 0.98


@pytest.mark.parametrize("count", [3, 4, 8])
def test_a_black_parts_shadows_are_not_taken_for_shake(count):
    white = np.ones((240, 320), np.float32)
    stage = LayeredScene([Layer(white, white, 900), Layer(disc() * white, white * 0.03, 560)], 2)
    stack = capture_scene(stage, np.random.default_rng(0), [ring(count)])
    assert find_stages(stack, ContourSettings()).stack is stack


@pytest.mark.parametrize("seed", range(4))
def test_motion_that_cannot_be_undone_is_marked(seed):
    stack = photograph(disc(), seed=seed)

    def slide_the_middle(frame, index):
        frame[40:200, 60:260] = np.roll(frame, 4 * index, axis=1)[40:200, 60:260]
        return frame

    assert "motion" in occam.find_contours(altered(stack, slide_the_middle)).quality


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("most", [12, 25, 50])
def test_a_hard_shake_is_undone_or_marked(seed, most):
    contours = occam.find_contours(shaken(photograph(disc(), seed=seed), np.random.default_rng(seed), most))
    if "motion" not in contours.quality:
        centre = contours.points.min(axis=0) + 60
        assert np.median(np.abs(np.hypot(*(contours.points - centre).T) - 60)) < 2
