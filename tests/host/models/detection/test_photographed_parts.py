"""Rigid parts in photographs, taught from one picture or from roughly marked ones."""

import json

import cv2
import numpy as np
import pytest

import occam
from occam.host.models.detection.pictures import detection_sheet

TURNS = np.arange(120) * np.pi / 60
SHAPES = {
    "hook": [np.array([-40 - 45j, 45 - 45j, 45 - 20j, -15 - 20j, -15 + 20j, 15 + 20j, 15 + 45j, -40 + 45j])],
    "nut": [50 * np.exp(1j * TURNS[::20]), 20 * np.exp(1j * TURNS)],
    "washer": [50 * np.exp(1j * TURNS), 25 * np.exp(1j * TURNS)],
    "keyed": [50 * np.exp(1j * TURNS), np.r_[22 * np.exp(1j * TURNS[7:-6]), 34 - 7j, 34 + 7j]],
    "clip": [np.r_[55 * np.exp(1j * TURNS[18:-17]), 42 * np.exp(1j * TURNS[-18:17:-1])]],
}


def cover(rings, *poses, shape=(240, 320)):
    """Each pose is x, y, degrees and optionally a scale."""
    fine = np.zeros(np.multiply(shape, 3), np.uint8)
    for x, y, angle, *scale in poses:
        placed = [ring * np.prod(scale) * np.exp(-1j * np.radians(angle)) + complex(x, y) for ring in rings]
        cv2.fillPoly(
            fine, [np.int32(np.rint(16 * (3 * np.c_[each.real, each.imag] + 1))) for each in placed], 255, shift=4
        )
    return cv2.resize(fine, shape[::-1], interpolation=cv2.INTER_AREA) / 255


def photo(part, ground=200, face=60, seed=0):
    noise = np.random.default_rng(seed).normal(0, 1.5, part.shape)
    return np.clip(ground + (face - ground) * part + noise, 0, 255).astype(np.uint8)


def taught(kind, count=1, marked=None, **options):
    rings, poses = SHAPES[kind], [(160, 120, 37 * n) for n in range(count)]
    masks = [cover([marked if marked is not None else rings[0]], pose) > 0.5 for pose in poses]
    shown = {kind: [photo(cover(rings, pose), seed=n) for n, pose in enumerate(poses)]} | options
    return occam.train_detector(shown, label=kind, masks=masks, rotation=True)


@pytest.fixture(scope="module")
def hook():
    return taught("hook")


def angles(detector, picture, **options):
    return sorted(each.angle for each in detector.detect(picture, **options))


def test_one_picture_teaches_a_part_that_is_then_found_at_every_angle(hook):
    for angle in range(-175, 180, 7):
        assert angles(hook, photo(cover(SHAPES["hook"], (150, 110, angle)))) == pytest.approx([angle], abs=0.4)


def test_one_box_will_do_too(tmp_path):
    (tmp_path / "hook/images").mkdir(parents=True)
    picture = photo(cover(SHAPES["hook"], (160, 120, 0)))
    picture[:, 208:210] = 90
    cv2.imwrite(tmp_path / "hook/images/a.png", picture)
    box = {"image_id": 1, "category_id": 1, "bbox": [116, 72, 96, 96]}
    coco = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [box],
        "categories": [{"id": 1, "name": "hook"}],
    }
    (tmp_path / "box.json").write_text(json.dumps(coco))
    detector = occam.train_detector(tmp_path / "hook", boxes=tmp_path / "box.json", rotation=True)
    (found,) = detector.detect(photo(cover(SHAPES["hook"], (100, 130, 90))))
    assert (found.angle, found.score > 0.85, *found.box) == pytest.approx((90, True, 55.5, 85.5, 90, 85), abs=1.6)


def test_the_pose_comes_from_the_edges_however_rough_the_masks():
    rough = taught("hook", 4, SHAPES["hook"][0] + np.array([-4, 3 - 4j, 4j, 3, 4 - 2j, -3j, 4 + 3j, -2 + 4j]))
    first, second = (rough.detect(photo(cover(SHAPES["hook"], pose)))[0] for pose in [(160, 120, 0), (140, 125, 180)])
    assert (first.angle, abs(second.angle)) == pytest.approx((0, 180), abs=0.2)
    assert np.add(first.centre, second.centre) == pytest.approx((300, 245), abs=0.3)
    assert first.box == pytest.approx((120.5, 75.5, 85, 90), abs=1)


@pytest.mark.parametrize(("blur", "ground", "face"), [(3, 200, 60), (0.1, 130, 120), (0.1, 40, 220)])
def test_blur_low_contrast_and_inverted_contrast_lose_nothing(hook, blur, ground, face):
    part = cv2.GaussianBlur(cover(SHAPES["hook"], (150, 110, 53)), (0, 0), blur)
    assert angles(hook, photo(part, ground, face)) == pytest.approx([53], abs=1)


def test_no_one_stretch_of_the_outline_is_needed(hook):
    for corner in SHAPES["hook"][0]:
        part = cover(SHAPES["hook"], (160, 120, 0))
        cv2.circle(part, (round(160 + corner.real), round(120 + corner.imag)), 20, 0, cv2.FILLED)
        assert angles(hook, photo(part)) == pytest.approx([0], abs=1)


def test_a_wider_range_of_scales_finds_the_same(hook):
    picture = photo(cover(SHAPES["hook"], (90, 120, 20, 1.3), (240, 110, -70, 0.8)))
    for scales in [(0.8, 1.3), (0.6, 1.5), (0.45, 2.9)]:
        assert angles(hook, picture, scales=scales) == pytest.approx([-70, 20], abs=0.5)
    assert hook.detect(picture) == []


@pytest.mark.parametrize(("kind", "symmetry", "angle"), [("nut", 60, -20), ("washer", 0, 0), ("keyed", 360, 100)])
def test_symmetry_is_that_of_all_the_edges(kind, symmetry, angle):
    detector = taught(kind, 3)
    assert detector.symmetry == symmetry
    assert angles(detector, photo(cover(SHAPES[kind], (150, 110, 100)))) == pytest.approx([angle], abs=1)


def test_hooked_parts_count_as_two():
    assert len(taught("clip").detect(photo(cover(SHAPES["clip"], (145, 105, 0), (170, 132, 180))))) == 2


def test_a_mirror_image_a_larger_shape_and_a_shown_look_alike_are_not_the_part(hook):
    assert hook.detect(photo(cover(SHAPES["hook"], (150, 110, 30))[:, ::-1])) == []
    assert hook.detect(photo(cover([np.array([-40 - 45j, 120 - 45j, 120 + 45j, -40 + 45j])], (150, 110, 0)))) == []
    washer = photo(cover([SHAPES["keyed"][0], 22 * np.exp(1j * TURNS)], (150, 110, 0)))
    assert len(taught("keyed", 3).detect(washer)) == 1
    choosy = taught("keyed", 3, unknown=[washer])
    assert (choosy.detect(washer), len(choosy.detect(photo(cover(SHAPES["keyed"], (140, 120, 77)))))) == ([], 1)


def test_a_full_tray_is_counted_and_all_of_it_is_drawn():
    detector, tray = taught("washer"), photo(np.tile(cover(SHAPES["washer"], (60, 60, 0), shape=(120, 120)), (6, 6)))
    found = detector.detect(tray)
    assert len(found) == 36
    drawn = np.ptp(detection_sheet([detector], tray, found)[-640:, :640], axis=2) > 40
    assert cv2.resize(drawn.astype(np.float32), (6, 6), interpolation=cv2.INTER_AREA).min() > 0.03
