import cv2
import numpy as np
import pytest
from helpers import disc, photograph, rim

import occam
from occam.device.simulator.hardware import capture_scene
from occam.device.simulator.scenes import make_scene
from occam.shared.contours.finder import drawn_contours
from occam.shared.contours.masks import object_mask
from occam.shared.contours.objects import box_around, split_objects


def shared_share(mask, true):
    return (mask & true).sum() / (mask | true).sum()


def test_separate_objects_are_split_largest_first():
    small, large = disc(centre=(60, 60), radius=30), disc(centre=(220, 150), radius=60)
    boxes = [box_around(found.points) for found in split_objects(occam.find_contours(photograph(small | large)))]
    assert np.array(boxes) == pytest.approx(np.array([(160, 90, 121, 121), (30, 30, 61, 61)]), abs=3)


def test_an_outline_with_gaps_and_its_hole_are_one_object():
    contours = occam.find_contours(photograph(disc(radius=90) & ~disc(radius=30)))
    x, y = contours.points.T
    assert len(split_objects(contours.cut_to((np.abs(y - 120) > 10) | (np.abs(x - 160) < 50)))) == 1


def test_a_thin_part_with_stretches_of_its_outline_missing_has_one_mask():
    bar = np.zeros((240, 320), bool)
    bar[112:124, 40:280] = True
    contours = occam.find_contours(photograph(bar))
    mask = object_mask(contours.cut_to(np.abs(contours.points[:, 0] % 80 - 10) > 8))
    assert cv2.connectedComponents(mask.view(np.uint8))[0] == 2
    assert shared_share(mask, bar) > 0.7


def test_a_tables_edge_is_not_an_object():
    scene = disc(centre=(160, 80), radius=40)
    scene[190:] = True
    (found,) = split_objects(occam.find_contours(photograph(scene)))
    assert box_around(found.points) == pytest.approx((120, 40, 81, 81), abs=3)


def test_a_mask_keeps_holes_open():
    washer = disc() & ~disc(radius=30)
    assert shared_share(object_mask(occam.find_contours(photograph(washer))), washer) > 0.94


@pytest.mark.parametrize("kind", ["bottle", "mug"])
def test_an_object_that_stands_on_a_table_gets_its_mask(kind):
    random = np.random.default_rng(3)
    scene = make_scene([kind], random, table=True)
    contours = split_objects(occam.find_contours(capture_scene(scene.layered, random)))[0]
    assert contours.points[:, 1].max() < np.flatnonzero(scene.masks[0].any(axis=1)).max() + 2
    assert shared_share(object_mask(contours), scene.masks[0]) > 0.8


def test_gaps_in_a_drawn_outline_are_bridged():
    lines = rim(disc())
    lines[117:123] = False
    assert shared_share(object_mask(drawn_contours(lines)), disc()) > 0.95
