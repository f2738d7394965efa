import cv2
import numpy as np
import pytest
from helpers import photograph, ring

import occam
from occam.device.simulator.shapes import KINDS, SIDE, silhouette
from occam.host.models.classification.data import LabelledSample
from occam.host.models.classification.features import object_features
from occam.host.models.classification.kernel_map import KernelMap, LeastSquares, Projection
from occam.host.models.classification.scores import Prediction, ScoreModel
from occam.host.models.classification.settings import VladSettings
from occam.host.models.classification.training import fit_classifier


def drawn(kind, random):
    if kind in KINDS:
        return silhouette(kind, random)
    canvas = np.zeros((SIDE, SIDE), np.uint8)
    if kind.endswith("washer"):
        radius = 250 if kind == "large washer" else 200
        return cv2.circle(cv2.circle(canvas, (300, 300), radius, 255, -1), (300, 300), radius // 2, 0, -1)
    canvas[80:520, 170:290] = canvas[400:520, 170:450] = 255
    return canvas if kind == "left bracket" else canvas[:, ::-1].copy()


def seen(kind, seed, *, side=130, turn=0, mirrored=False):
    random = np.random.default_rng([seed, *kind.encode()])
    shape = drawn(kind, random)[:, :: -1 if mirrored else 1]
    pose = cv2.getRotationMatrix2D((300, 300), turn + random.uniform(-5, 5), side * random.uniform(0.98, 1.02) / SIDE)
    pose[:, 2] += random.uniform(-12, 12, 2) + np.array([160, 120]) - 300
    return occam.observe(photograph(cv2.warpAffine(shape, pose, (320, 240)) > 127, [ring()], seed=seed, plain=True))


def trained(kinds, count=5, **changes):
    settings = VladSettings(**changes)
    samples = [
        LabelledSample(object_features(seen(k, seed), settings)[0], k, str(seed))
        for k in kinds
        for seed in range(count)
    ]
    return fit_classifier(samples, settings)


@pytest.fixture(scope="module")
def three():
    return trained(["horse", "mug", "car"])


@pytest.mark.parametrize("pose", [{}, {"side": 95}, {"side": 190}, {"mirrored": True}])
def test_five_examples_cover_other_places_sizes_and_facings(three, pose):
    for kind in three.labels:
        found = three.classify(seen(kind, 50, **pose))
        assert (found.label, found.score > 0.7) == (kind, True)


@pytest.mark.parametrize("kind", ["bottle", "spanner", "large washer"])
def test_an_object_of_no_trained_class_is_unknown_unless_the_answer_must_be_closed(three, kind):
    assert three.classify(seen(kind, 0)).label == "unknown"
    assert three.classify(seen(kind, 0), closed=True).label in three.labels


def test_on_request_objects_may_lie_any_way_up():
    model = trained(["horse", "mug", "spanner", "bottle"], rotation=True)
    for turn in (37, 100, 188, 301):
        assert [model.classify(seen(kind, turn, turn=turn)).label for kind in model.labels] == model.labels


@pytest.mark.parametrize("rotation", [False, True])
def test_size_and_handedness_count_for_look_alikes_and_for_no_others(rotation):
    model = trained(["horse", "large washer", "left bracket", "right bracket", "small washer"], 6, rotation=rotation)
    for seed in range(50, 54):
        labels = [model.classify(seen(kind, seed, turn=rotation * 77 * seed)).label for kind in model.labels]
        assert labels == model.labels
    assert model.classify(seen("horse", 50, side=190, mirrored=True)).label == "horse"
    assert model.classify(seen("left bracket", 50, side=190)).label == "left bracket"


def test_with_every_point_a_landmark_the_machine_is_kernel_ridge_regression_and_its_folds_are_exact():
    random = np.random.default_rng(0)
    vectors, classes, folds = random.normal(size=(41, 90)).astype(np.float32), np.arange(40) % 3, np.arange(40) % 4
    points = Projection.fit(vectors[:40])(vectors)
    kernel = KernelMap.fit(points[:40])
    weights, held_out = LeastSquares(kernel, points[:40]).fit(np.ones(40, bool), classes, folds)

    def ridge(rows):
        gram = np.exp(-kernel.gamma * ((vectors[:, None] - vectors[rows]) ** 2).sum(axis=2))
        return gram @ np.linalg.solve(gram[rows] + 0.02 * np.eye(len(rows)), np.eye(3)[classes[rows]])

    assert kernel(points) @ weights == pytest.approx(ridge(np.arange(40)), abs=0.01)
    assert held_out[folds == 0] == pytest.approx(ridge(np.flatnonzero(folds))[:40][folds == 0], abs=0.01)


def test_calibration_recovers_the_true_chance_of_being_right():
    random = np.random.default_rng(0)
    margins = random.uniform(0, 1, 5000)
    scores = ScoreModel.fit([Prediction(0, m) for m in margins], random.random(5000) < 1 / (1 + np.exp(-4 * margins)))
    for margin in (0.1, 0.4, 0.9):
        assert scores.probability(Prediction(0, margin)) == pytest.approx(1 / (1 + np.exp(-4 * margin)), abs=0.03)
