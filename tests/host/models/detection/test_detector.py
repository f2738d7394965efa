import cv2
import numpy as np
import pytest
from helpers import disc, overlap
from msgspec.structs import replace

from occam import OccamError
from occam.device.simulator.shapes import silhouette
from occam.host.models.coco import Truth
from occam.host.models.detection.evaluation import score
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.settings import DETECTOR_PRESETS
from occam.host.models.detection.training.alignment import align
from occam.host.models.detection.training.data import TrainingObject
from occam.host.models.detection.training.dictionary import build_dictionary
from occam.host.models.detection.training.paper import PaperStrategy
from occam.host.models.detection.training.second_stage import sized_by_masks
from occam.host.models.detection.training.stages import fit_detector
from occam.host.models.detection.training.strategy import PosedObject
from occam.host.models.findings import Detection
from occam.shared.settings import choose

SETTINGS = {
    "paper": choose(DETECTOR_PRESETS, "paper", ["fragments=300"]),
    "default": choose(DETECTOR_PRESETS, "default", ["fragments=500", "positives=800", "negatives=500", "rounds=150"]),
}


def scene(seed, corners, *, side=110, flipped=False, shape=(170, 200)):
    """Horses on a ground of random rules. Returns the photograph and each horse's mask."""
    random, picture, masks = np.random.default_rng(seed), np.full(shape, 170, np.uint8), []
    for _ in range(shape[1] // 12):
        cv2.line(picture, *random.integers(shape[::-1], size=(2, 2)).tolist(), int(random.integers(110, 255)), 2)
    for x, y in corners:
        horse = cv2.resize(silhouette("horse", random), (side, side), interpolation=cv2.INTER_AREA) > 127
        masks.append(np.zeros(shape, bool))
        masks[-1][y : y + side, x : x + side] = horse[:, ::-1] if flipped else horse
        picture[masks[-1]] = 40
    return picture, masks


def train(settings, seed=0):
    objects = []
    for index in range(24):
        picture, (mask,) = scene(index, [(10 + 3 * index, 5 + 2 * index)], flipped=index % 2 == 1)
        objects.append(TrainingObject(picture, mask if index < 8 else None))
    backgrounds = [scene(100 + index, [])[0] for index in range(20)]
    return fit_detector(objects, backgrounds, settings, label="horse", mirror=True, seed=seed)


@pytest.fixture(scope="module", params=list(SETTINGS))
def detector(request):
    return train(SETTINGS[request.param])


def box_of(mask):
    return cv2.boundingRect(mask.view(np.uint8))


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("count", range(4))
def test_each_object_gives_one_detection_in_its_place_and_facing(detector, count, flipped):
    corners = [(15 + 150 * index, 20 + 17 * index) for index in range(count)]
    picture, masks = scene(200 + count, corners, flipped=flipped, shape=(200, 460))
    found = sorted(detector.detect(picture), key=lambda detection: detection.centre)
    assert len(found) == count
    for detection, mask in zip(found, masks, strict=True):
        assert overlap(detection.box, box_of(mask)) > 0.7
        assert detection.mirrored == flipped


def test_a_larger_object_is_found_by_searching_scales(detector):
    picture, (mask,) = scene(300, [(60, 40)], side=200, shape=(300, 340))
    best = detector.detect(picture, scales=(0.8, 2.3))[0]
    assert best.scale == pytest.approx(200 / 110, rel=0.12)
    assert overlap(best.box, box_of(mask)) > 0.7


def test_shifting_the_picture_shifts_the_detection(detector):
    picture, _ = scene(301, [(100, 80)], shape=(260, 320))
    whole, cropped = (detector.detect(view)[0].centre for view in (picture, picture[24:, 36:]))
    assert np.subtract(whole, cropped) == pytest.approx((36, 24), abs=0.5)


def test_raising_the_threshold_only_filters(detector):
    picture, _ = scene(302, [(20, 20), (170, 30), (60, 160), (250, 170)], shape=(300, 400))
    everything = detector.detect(picture, threshold=0)
    assert len(everything) >= 4
    for threshold in (everything[2].score, 0.5, 1):
        assert detector.detect(picture, threshold=threshold) == [d for d in everything if d.score >= threshold]


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (211, 2), (37, 41)])
def test_pictures_smaller_than_the_object_give_nothing(detector, shape):
    assert detector.detect(np.full(shape, 128, np.uint8), scales=(0.5, 2)) == []


@pytest.mark.slow
def test_training_repeats_by_seed(detector):
    assert np.array_equal(train(detector.settings).ensemble.a, detector.ensemble.a)
    assert not np.array_equal(train(detector.settings, seed=1).ensemble.a, detector.ensemble.a)


def test_training_without_a_mask_is_explained():
    picture, _ = scene(0, [(9, 9)])
    with pytest.raises(OccamError, match="add masks"):
        fit_detector([TrainingObject(picture)], [picture], SETTINGS["paper"], label="horse")


@pytest.mark.parametrize("detector", ["default"], indirect=True)
def test_the_cascade_gives_most_places_up_and_still_finds_what_the_exhaustive_search_does(detector):
    exhaustive, within = replace(detector, ensemble=detector.ensemble.exhaustive()), detector.within(None, None)
    for seed in range(310, 316):
        picture, _ = scene(seed, [(30, 20), (190, 90)], shape=(220, 320))
        assert len(found := detector.detect(picture)) == 2
        assert found == exhaustive.detect(picture)
        few, many = (len(each.searcher.peaks(EdgePyramid(picture), within, 6)) for each in (detector, exhaustive))
        assert few < many / 2


def test_training_pictures_may_be_at_any_scale():
    objects = []
    for index, side in enumerate([110, 70, 200, 150, 90, 240] * 3):
        picture, (mask,) = scene(index, [(side // 5, side // 8)], side=side, shape=(side * 4 // 3, side * 3 // 2))
        objects.append(TrainingObject(picture, mask if index < 8 else None))
    detector = fit_detector(objects, [scene(100 + n, [])[0] for n in range(10)], SETTINGS["default"], label="horse")
    assert detector.training["objects found"] == 18
    picture, (mask,) = scene(400, [(50, 40)], side=170, shape=(260, 300))
    assert overlap(detector.detect(picture, scales=(0.5, 2))[0].box, box_of(mask)) > 0.7


def test_fragments_hold_outer_and_inner_contour_and_perturbing_moves_them_off_it():
    picture = np.zeros((240, 320), np.uint8)
    picture[121:] = 200

    def on_rim_and_on_rule(*changes):
        settings, random = choose(DETECTOR_PRESETS, "paper", ["size=200", *changes]), np.random.default_rng(0)
        alignment = align([disc()], settings, mirror=False, rotation=False, boxed=False)
        posed = PosedObject(EdgePyramid(picture), alignment.poses[0], disc())
        drawing = PaperStrategy(settings, alignment, random).object_edges(posed)
        dictionary = build_dictionary([drawing], settings, random)
        assert len(dictionary) == 1000
        radius = np.linalg.norm(dictionary.edgels, axis=1)
        return np.abs(radius - 59.5) < 1.5, (np.abs(dictionary.edgels[:, 1]) < 1.1) & (radius < 58)

    outer, inner = on_rim_and_on_rule("stretch=1", "turn=0", "shift=0")
    assert inner.any()
    assert (outer | inner).all()
    assert np.logical_or(*on_rim_and_on_rule()).mean() < 0.6


def test_scores_count_a_repeat_as_a_false_detection():
    def at(x, score):
        return Detection("thing", score, (x, 0, 10, 10), (0, 0), 1, 0, False, [])

    truth = Truth({"a": [(0, 0, 10, 10)], "b": [(50, 0, 10, 10)], "c": []}, "iou50")
    scores = score(truth, {"a": [at(0, 0.9), at(1, 0.8)], "b": [at(51, 0.6)], "c": [at(0, 0.7)]})
    assert (scores.eer, scores.ap) == (50, 75)


def test_a_colour_picture_of_floats_gives_the_same_detections(detector):
    picture, _ = scene(303, [(40, 30)])
    assert detector.detect(np.dstack([picture / 255] * 3)) == detector.detect(picture) != []


@pytest.mark.parametrize("detector", ["default"], indirect=True)
def test_masks_correct_a_detector_that_finds_everything_too_large(detector):
    pictures = [scene(seed, [(20, 30)], shape=(200, 340))[0] for seed in range(320, 326)]
    found = [detector.detect(each, scales=(0.7, 1.4))[0] for each in pictures]
    known = [
        PosedObject(EdgePyramid(picture), np.array([*own.centre, 0.9 * own.scale / detector.zoom, 0, 0]))
        for picture, own in zip(pictures, found, strict=True)
    ]
    corrected = sized_by_masks(replace(detector, enlargement=1.0), known)
    assert corrected.detect(pictures[0], scales=(0.7, 1.4))[0].box[2] == pytest.approx(0.9 * found[0].box[2], rel=0.02)


@pytest.mark.parametrize("detector", ["default"], indirect=True)
def test_the_gradients_alone_tell_an_object_from_the_ground_beside_it(detector):
    for seed in range(320, 326):
        picture, _ = scene(seed, [(20, 30)], shape=(200, 340))
        x, y = detector.detect(picture)[0].centre
        on, beside = (np.array([x + shift, y, 1 / detector.zoom, 0, 0]) for shift in (0, 170))
        assert (
            detector.gradients.score(picture, detector.box, on)
            > 0
            > detector.gradients.score(picture, detector.box, beside)
        )
