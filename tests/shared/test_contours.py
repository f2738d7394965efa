import cv2
import numpy as np
import pytest
from helpers import agreement, disc, photograph, rim, ring

import occam
from occam.shared.contours.chains import unit_vectors
from occam.shared.contours.cleanup import clean_up
from occam.shared.contours.objects import box_around, object_mask, split_objects
from occam.shared.contours.shadows import FULL_DROP, shadow_edges
from occam.shared.observe_settings import OBSERVE_PRESETS

PAPER = OBSERVE_PRESETS["paper"].contours
both_presets = pytest.mark.parametrize("preset", list(OBSERVE_PRESETS))


@pytest.mark.parametrize("seed", range(10))
def test_confidence_equals_the_method_written_plainly(seed):
    random = np.random.default_rng(seed)
    flashes = ring(int(random.integers(2, 9)), first=random.uniform(0, 90))
    frames = random.integers(100, 140, (len(flashes), *random.integers(3, 70, 2)), np.uint8)
    stack = occam.Stack(frames, flashes, random.integers(0, 110, frames.shape[1:], np.uint8))
    lit = np.maximum(frames - stack.ambient.astype(float), 0) + PAPER.noise_floor
    drops = [
        cv2.Sobel(ratio, -1, 1, 0) * np.cos(angle) - cv2.Sobel(ratio, -1, 0, 1) * np.sin(angle)
        for ratio, angle in zip(lit / lit.max(axis=0), np.radians([flash.angle for flash in flashes]), strict=True)
    ]
    expected = np.clip(np.max(drops, axis=0) / 4 / FULL_DROP * 255, 0, 255)

    confidence, _ = shadow_edges(stack, list(range(len(flashes))), PAPER)

    assert confidence[1:-1, 1:-1] == pytest.approx(expected[1:-1, 1:-1], abs=1.01)


def test_the_papers_clean_up_thresholds_closes_and_drops_small_pieces():
    confidence = np.zeros((20, 130), np.uint8)
    confidence[2, 5:125], confidence[2, 60] = 101, 0
    confidence[8, 5:125] = 100
    confidence[14, 5:104] = 255
    assert np.argwhere(clean_up(confidence, PAPER)).tolist() == [[2, x] for x in range(5, 125)]


@both_presets
@pytest.mark.parametrize("rings", [[ring()], [ring(3, first=20)], [ring(16)], [ring(6, 30), ring(5, 12, 7)]])
def test_a_disc_gives_its_rim_and_the_print_gives_nothing(preset, rings):
    contours = occam.find_contours(photograph(disc(), rings), preset)
    assert agreement(contours.mask, rim(disc())) > 0.98
    assert contours.mask.sum() < 1.1 * rim(disc()).sum()


@both_presets
def test_flat_print_has_no_contours(preset):
    assert not occam.find_contours(photograph(np.zeros((240, 320), bool)), preset).mask.any()


@both_presets
def test_the_near_side_faces_the_object_at_its_outline_and_at_its_hole(preset):
    washer = disc() & ~disc(radius=30)
    contours = occam.find_contours(photograph(washer), preset)
    x, y = np.rint(contours.points + 5 * unit_vectors(contours.near_side)).astype(int).T
    assert washer[y, x].mean() > 0.98
    mask = object_mask(contours)
    assert (mask & washer).sum() / (mask | washer).sum() > 0.93


def test_a_step_too_shallow_for_the_inner_ring_is_found_with_the_outer():
    stack = photograph(disc(), [ring(4, 4), ring(4, 60)], depth_mm=820)
    assert agreement(occam.find_contours(stack).mask, rim(disc())) > 0.95


def test_separate_objects_are_split_largest_first():
    small, large = disc(centre=(60, 60), radius=30), disc(centre=(220, 150), radius=60)
    boxes = [box_around(found.points) for found in split_objects(occam.find_contours(photograph(small | large)))]
    assert np.array(boxes) == pytest.approx(np.array([(160, 90, 121, 121), (30, 30, 61, 61)]), abs=3)


@both_presets
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (2, 3), (53, 2), (31, 67)])
def test_tiny_and_odd_sizes_give_a_result(preset, shape):
    frames = np.random.default_rng(0).integers(256, size=(4, *shape), dtype=np.uint8)
    assert occam.observe(occam.Stack(frames, ring()), preset).contours.mask.shape == shape


@pytest.mark.parametrize(
    ("spoil", "flags"),
    [
        (lambda frame: frame, ()),
        (lambda frame: cv2.multiply(frame, 5), ("clipped",)),
        (lambda frame: frame // 20, ("too_dark",)),
        (lambda frame: frame // 10 + 150, ("weak_flash",)),
    ],
)
def test_a_poor_capture_says_so(spoil, flags):
    stack = photograph(disc())
    spoilt = occam.Stack(np.stack([spoil(frame) for frame in stack.frames]), stack.flashes, spoil(stack.ambient))
    assert occam.observe(spoilt).quality == flags
