"""The product's claims on the public sets in `OCCAM_DATA`."""

import pytest
from helpers import lines, occam

from occam import find_contours, read_stack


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
    assert default["mean"] >= 88


@pytest.mark.parametrize(("name", "least"), [("horses", 90), ("cars", 90), ("faces", 94), ("motorbikes", 92.4)])
def test_the_paper_detector_reaches_its_error_rates(data, tmp_path, name, least):
    folder, model = data / "detection" / name, tmp_path / "model.occam"
    occam("train", "detector", folder / "train", "-o", model, "--preset", "paper", *["--mirror"] * (name == "cars"))
    assert lines(occam("eval", "detector", model, folder / "test.json", "--json"))[0]["eer"] >= least
