"""Rigid parts that are taught by showing, and lie any way up."""

import cv2
import numpy as np
import pytest
from helpers import photograph, ring

import occam
from occam.host.models.detection.detector import search_with
from occam.host.models.detection.settings import DETECTOR_PRESETS
from occam.host.models.detection.training.data import TrainingObject
from occam.host.models.detection.training.stages import fit_detector
from occam.shared.settings import choose

QUICK = choose(DETECTOR_PRESETS, "default", ["fragments=500", "positives=800", "negatives=500", "rounds=150"])
CORNERS = {
    "bracket": [(-35, -50), (-5, -50), (-5, 20), (45, 20), (45, 50), (-35, 50)],
    "hook": [(-35, -50), (25, -50), (25, -25), (-5, -25), (-5, 20), (45, 20), (45, 50), (-35, 50)],
    "nut": [(45 * np.cos(turn), 45 * np.sin(turn)) for turn in np.arange(6) * np.pi / 3],
}


def part(kind, x, y, angle, scale=1):
    """Its cover, with its centroid at (x, y)."""
    fine = cv2.fillPoly(
        np.zeros((640, 640), np.float32), [np.rint(4 * np.array(CORNERS[kind]) + 320).astype(np.int32)], 1
    )
    moments = cv2.moments(fine)
    centroid = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    warp = cv2.getRotationMatrix2D(centroid, angle, scale / 4)
    warp[:, 2] += np.subtract((x, y), centroid)
    return cv2.warpAffine(cv2.GaussianBlur(fine, (0, 0), 1.4), warp, (400, 280))


def seen(*covers, **options):
    return occam.observe(photograph(np.minimum(sum(covers), 1), [ring()], **options))


def taught(kind):
    shown = [TrainingObject.outlined(seen(part(kind, 150 + 9.3 * n, 140, 47 * n), seed=n)) for n in range(8)]
    return fit_detector(shown, [], QUICK, label=kind)


@pytest.fixture(scope="module")
def bracket():
    return taught("bracket")


def test_each_part_is_found_once_with_its_pose_to_a_fraction_of_a_pixel(bracket):
    random, errors = np.random.default_rng(0), []
    for seed in range(5):
        true = np.array([(100, 140, 0), (290, 140, 0)]) + random.uniform(-1, 1, (2, 3)) * (15, 50, 175)
        found = sorted(
            bracket.detect(seen(*(part("bracket", *pose) for pose in true), seed=seed)), key=lambda d: d.centre
        )
        errors += np.abs([(*each.centre, each.angle) for each in found] - true).tolist()
        assert len(found) == 2
    assert np.max(errors) < 1
    assert np.median(errors) < 0.3


def test_a_symmetric_parts_angle_is_given_modulo_its_symmetry():
    nut = taught("nut")
    assert nut.symmetry == 60
    for angle in (10, 130, 280):
        (found,) = nut.detect(seen(part("nut", 200, 140, angle)))
        assert found.angle == pytest.approx((angle + 30) % 60 - 30, abs=1)


def test_a_print_a_mirror_image_and_other_things_are_not_the_part(bracket):
    assert bracket.detect(seen(part("bracket", 200, 140, 30), depth_mm=900, plain=True)) == []
    for angle in range(0, 360, 30):
        assert bracket.detect(seen(part("bracket", 200, 140, angle)[:, ::-1])) == []
    assert bracket.detect(seen(part("nut", 200, 140, 30))) == []


@pytest.mark.parametrize(("x", "other"), [(372, 80), (200, 262)], ids=["cut-by-the-border", "partly-hidden"])
def test_most_of_a_part_is_enough(bracket, x, other):
    best = bracket.detect(seen(part("bracket", x, 140, 0), part("nut", other, 175, 0, 0.6)))[0]
    assert best.centre == pytest.approx((x, 140), abs=2)


def test_scale_is_searched_on_request(bracket):
    (found,) = bracket.detect(seen(part("bracket", 200, 140, 70, 1.6)), scales=(0.7, 2))
    assert found.scale == pytest.approx(1.6, abs=0.03)
    assert found.angle == pytest.approx(70, abs=0.5)


def test_where_two_classes_claim_one_object_the_better_wins(bracket):
    both = search_with([bracket, taught("hook")], threshold=0.3)
    assert [each.label for each in both(seen(part("hook", 200, 140, 100)))] == ["hook"]
    assert [each.label for each in both(seen(part("bracket", 200, 140, 100)))] == ["bracket"]
