import cv2
import numpy as np
import pytest
from helpers import printed

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.correlation import correlated
from occam.host.models.detection.matching.gradients import GradientTemplate, cut_out, describe
from occam.host.models.detection.matching.histograms import cells_of, mirrored, tiles_of
from occam.host.models.detection.matching.peaks import Peaks, discount_overlaps
from occam.host.models.detection.matching.plane_matcher import PlaneMatcher
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.search import PoseRange, poses_by_level


@pytest.mark.parametrize("seed", range(10))
def test_correlation_is_the_dot_product_with_each_window(seed):
    random = np.random.default_rng(seed)
    features = random.integers(0, 128, (*random.integers(1, 25, 2), 24), np.int16)
    weights = random.integers(-999, 999, (*random.integers(1, 9, 2), 24), np.int16)
    rows, columns = np.maximum(np.subtract(features.shape, weights.shape)[:2] + 1, 0)
    expected = np.zeros((rows, columns))
    for y, x in np.ndindex(rows, columns):
        expected[y, x] = (features[y : y + len(weights), x : x + weights.shape[1]].astype(int) * weights).sum()
    assert correlated(features, weights) == pytest.approx(expected)


@pytest.mark.parametrize("degrees", [0, 22.5, 56, 90, 200, 315])
def test_a_slope_is_counted_in_the_directions_on_either_side_of_it(degrees):
    y, x = np.indices((24, 24)) - 12
    picture = np.rint((11 + 0.2 * (x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees)))) ** 2)
    counts = tiles_of(picture.astype(np.uint8), 0)[1:-1, :, 1:-1].sum(axis=(0, 2))
    mean = np.degrees(np.angle(counts @ np.exp(2j * np.pi * np.arange(16) / 16)))
    assert (mean - degrees + 180) % 360 - 180 == pytest.approx(0, abs=2)
    assert np.sort(counts)[-3:].sum() > 0.99 * counts.sum()


@pytest.mark.parametrize("seed", range(4))
def test_features_are_in_range_at_any_pitch_and_mirror_with_the_picture(seed):
    random = np.random.default_rng(seed)
    picture = np.uint8(255 * (printed((96, 120), random) > 0.7))
    for pitch in random.uniform(1.5, 2.5, 20):
        assert 0 <= cells_of(tiles_of(picture), pitch).min() <= cells_of(tiles_of(picture), pitch).max() <= 100
    features, flipped = (cells_of(tiles_of(each), 2.0) for each in (picture, picture[:, ::-1].copy()))
    assert np.abs(mirrored(features) - flipped).max() <= 1


@pytest.mark.parametrize(("scale", "flipped"), [(1, 0), (1.19, 1), (2, 0), (0.71, 1)])
def test_a_template_peaks_at_the_pose_of_what_it_was_cut_from(scale, flipped):
    box, true = (-30.0, -20.0, 72.0, 50.0), poses.pose(203, 151, scale, 0, flipped)
    corners = np.array([(-30, -20), (10, -20), (42, 5), (42, 30), (0, 10), (-30, 30)])

    def picture_at(pose):
        picture = np.full((300, 400), 60, np.uint8)
        return cv2.fillPoly(picture, [np.rint(16 * poses.placed(corners, pose)).astype(np.int32)], 200, cv2.LINE_AA, 4)

    features = describe(cut_out(picture_at(taught := poses.pose(100, 100)), box, taught))
    template = GradientTemplate((features - features.mean()) / np.square(features).sum(), 0.0)
    by_level = poses_by_level(PoseRange((scale, scale), mirror=True), PlaneMatcher(False, 72), 1.0)
    best = template.peaks(EdgePyramid(picture_at(true)), box, by_level, 0).best(1)
    assert best.poses[0] == pytest.approx(true, abs=scale)
    assert best.scores[0] == pytest.approx(template.score(picture_at(true), box, true), rel=0.15)


def test_a_peak_loses_its_share_of_the_lead_of_one_that_it_overlaps():
    found = Peaks(np.array([poses.pose(x) for x in (0, 75, 300)]), np.array([3.0, 1.0, 0.8]))
    lowered = discount_overlaps(found, (-50.0, -20.0, 100.0, 40.0))
    assert (lowered.poses[:, 0].tolist(), lowered.scores.tolist()) == ([0, 300, 75], [3, 0.8, 0.5])
