"""The product's claims on the public sets in `OCCAM_DATA`."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import lines, occam

from occam import (
    evaluate_classifier,
    evaluate_detector,
    evaluate_job,
    find_contours,
    read_stack,
    train_detector,
    train_job,
)
from occam.shared.image import distance_to

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_poster_has_no_contours_and_real_objects_do(data, preset):
    assert not find_contours(read_stack(data / "stacks/rendered/poster-100"), preset).mask.any()
    for name in ("bone", "engine"):
        assert 0.002 < find_contours(read_stack(data / "stacks/real" / name), preset).mask.mean() < 0.06


def test_replay_of_category5_gives_the_labels_of_classify(data, device, tmp_path):
    folder, model = data / "classification/category5", tmp_path / "paper.occam"
    occam("train", "classifier", folder, "-o", model, "--preset", "paper")
    expected = [(line["file"], line["label"]) for line in lines(occam("classify", model, folder, "--json"))]
    with device("--replay", folder, "--preset", "paper") as (_, endpoint):
        done = occam("host", "run", "--rig", endpoint, "--model", model, "--state", tmp_path, "--count", 120, "--json")
    assert [(str(folder / line["source"]), line["label"]) for line in lines(done)] == expected


def test_the_contour_filter_lifts_bow_on_category5_and_shape_words_lift_it_further(data):
    bow, filtered, default = lines(occam("eval", "classifier", data / "classification/category5", "--json"))
    assert filtered["mean"] >= max(45, bow["mean"] + 10)
    assert default["mean"] >= 92


@pytest.mark.parametrize(("name", "least"), [("horses", 90), ("cars", 90), ("faces", 94), ("motorbikes", 92.4)])
def test_the_paper_detector_reaches_its_error_rates(data, tmp_path, name, least):
    folder, model = data / "detection" / name, tmp_path / "model.occam"
    occam("train", "detector", folder / "train", "-o", model, "--preset", "paper", *["--mirror"] * (name == "cars"))
    assert lines(occam("eval", "detector", model, folder / "test.json", "--json"))[0]["eer"] >= least


def test_contours_reach_their_f_measure_on_the_rendered_scenes(data):
    counts = np.zeros(4)
    for folder in (data / "stacks/rendered").iterdir():
        found, truth = find_contours(read_stack(folder)).mask, cv2.imread(folder / "truth/contours.png", 0)
        right, true = found & (distance_to(truth == 255) <= 2), truth == 255
        wrong = found & (distance_to(truth > 0) > 2)
        counts += right.sum(), (right | wrong).sum(), (true & (distance_to(found) <= 2)).sum(), true.sum()
    assert 2 / (counts[1] / counts[0] + counts[3] / counts[2]) >= 0.97


def test_the_default_classifier_reaches_its_accuracy_on_sixteen_categories(data):
    assert evaluate_classifier(data / "classification/category16").mean >= 79


@pytest.mark.parametrize(
    ("name", "floors"),
    [
        ("horses", {"test": 96, "test_shifted": 94, "test_occluded": 90}),
        ("cars", {"test": 97, "test_scales": 95}),
        ("faces", {"test": 98.5}),
        ("motorbikes", {"test": 99}),
        ("rig_horses", {"test": 91}),
    ],
)
def test_the_default_detector_reaches_its_error_rates(data, name, floors):
    folder = data / "detection" / name
    detector = train_detector(folder / "train", mirror=name == "cars")
    for test, least in floors.items():
        scales = (0.8, 2.3) if test == "test_scales" else None
        assert evaluate_detector(detector, folder / f"{test}.json", scales=scales).eer >= least, test


def test_a_job_finds_unseen_horses(data):
    folder = data / "detection/rig_horses"
    assert evaluate_job(train_job(folder / "train"), folder / "test.json").eer >= 90


@pytest.mark.parametrize(("name", "floors"), [("parts", (92, 98, 95)), ("things", (96, 95, 89))])
def test_a_job_reaches_its_f1_on_a_worktop(name, floors):
    if not (folder := Path(os.environ.get("OCCAM_WORKTOPS", "")) / name).is_dir():
        pytest.skip(f"OCCAM_WORKTOPS has no {name}")
    job = train_job(folder / "teach")
    for scenes, least in zip(("alone", "touching", "heap"), floors, strict=True):
        scores = evaluate_job(job, folder / f"{scenes}.json")
        assert (scores.f1 >= least, scores.precision >= 98) == (True, True), (scenes, scores)
