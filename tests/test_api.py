"""The Python API, as a notebook uses it."""

import json
from datetime import UTC, datetime

import cv2
import numpy as np
import pytest
from helpers import lines
from helpers import occam as command
from PIL import Image
from serving import agent_answers, fill, serving

import occam


@pytest.fixture(scope="module")
def stack():
    return occam.simulate("mug", seed=40)


@pytest.fixture(scope="module")
def models(shown):
    return [occam.load_model(shown / f"{name}.occam") for name in ("job", "classes", "mug")]


def test_every_model_says_the_same_of_a_stack_its_observation_and_its_folder(models, stack, tmp_path):
    occam.write_stack(stack, tmp_path)
    job, classifier, detector = models
    for run in (job.run, classifier.classify, detector.detect):
        answer = run(stack)
        assert answer == run(occam.observe(stack)) == run(tmp_path) == run(str(tmp_path))
        assert [each.label for each in getattr(answer, "objects", answer)] == ["mug"]


PICTURES = {
    "floats to 1": lambda grey: grey / 255,
    "floats to 255": lambda grey: grey.astype(np.float32),
    "int64": lambda grey: grey.astype(int),
    "uint16": lambda grey: grey * np.uint16(257),
    "RGB": lambda grey: np.dstack([grey] * 3),
    "RGBA floats": lambda grey: np.dstack([grey / 255] * 3 + [np.ones(grey.shape)]),
    "one channel": lambda grey: grey[..., None],
    "a view": lambda grey: grey.T.copy().T,
    "Pillow": Image.fromarray,
}


@pytest.mark.parametrize("convert", PICTURES.values(), ids=PICTURES)
def test_a_picture_reads_alike_as_any_array(models, stack, convert):
    classifier = models[1]
    assert classifier.classify(convert(stack.picture), closed=True) == classifier.classify(stack.picture, closed=True)
    assert occam.observe(convert(stack.picture)).to_bytes() == occam.observe(stack.picture).to_bytes()
    again = occam.Stack([convert(frame) for frame in stack.frames[:4]], [0, 90, 180, 270], convert(stack.ambient))
    assert np.array_equal(again.picture, stack.picture)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda stack, _: occam.Stack(list(stack.frames)), "an angle for each frame"),
        (lambda stack, _: occam.Stack(stack.frames, [0, 90, 180]), "expected 3 frames"),
        (lambda stack, _: occam.Stack(["a.png", "b.png"], [0, 180]), "expected a picture.*not str"),
        (lambda stack, _: occam.Stack([stack.picture, stack.picture[1:]], [0, 180]), "same size"),
        (lambda stack, _: occam.find_contours(stack.frames), r"expected a Stack.*\(8, 480, 640\)"),
        (lambda stack, _: occam.find_contours(stack, treshold=3), "did you mean contours.threshold"),
        (lambda stack, _: occam.find_contours(stack, None), "a preset's name"),
        (lambda stack, _: occam.observe(stack.frames), "expected a picture"),
        (lambda stack, _: occam.observe(stack.picture * np.nan), "not from nan"),
        (lambda stack, _: occam.observe(stack.picture - 128.0), "scale it"),
        (lambda stack, models: models[0].run(stack.picture), "needs a stack's shadows"),
        (lambda stack, models: models[1].classify([stack]), "expected a Stack, an Observation.*not list"),
        (lambda stack, models: models[2].detect(None), "not NoneType"),
        (lambda stack, _: occam.train_job([stack]), "a dict from labels"),
        (lambda stack, _: occam.train_classifier({"a": stack, "b": stack}), "a list of samples for a"),
        (lambda stack, _: occam.train_detector({"a": [stack], "b": [stack]}), "give a label: a or b"),
        (lambda stack, _: occam.train_detector({"a": [stack]}, masks=[]), "0 masks for 1"),
        (lambda stack, models: occam.evaluate_job(models[1], "truth.json"), "needs a job"),
        (lambda stack, _: occam.draw(stack, "mug"), "what run, classify or detect returned"),
        (lambda stack, _: occam.simulate("cow"), "choose from bottle"),
        (lambda stack, _: occam.write_stack("folder", stack), "a Stack, and then a folder"),
    ],
)
def test_a_wrong_argument_is_told_what_was_expected(stack, models, call, message):
    with pytest.raises(occam.OccamError, match=message):
        call(stack, models)


def test_reprs_are_short_and_pictures_show_inline(models, stack):
    observation, answer = occam.observe(stack), models[0].run(stack)
    pictures = stack, observation, observation.contours, occam.draw(stack, answer), occam.draw_stages(stack)
    for value in (*pictures, *models, *models[0].classes, answer, models[2].detect(stack), observation.features):
        assert len(repr(value)) < 300
    for value in pictures:
        assert cv2.imdecode(np.frombuffer(value._repr_png_(), np.uint8), cv2.IMREAD_COLOR).std() > 3


def test_what_each_model_found_is_drawn_on_the_object(models, stack):
    job, classifier, detector = models
    x, y, width, height = job.run(stack).objects[0].box
    for found in (job.run(stack), classifier.classify(stack), detector.detect(stack)):
        red, green, _ = np.asarray(occam.draw(stack, found)).T.astype(int)
        assert cv2.boundingRect((green - red > 120).T.astype(np.uint8)) == pytest.approx((x, y, width, height), abs=25)


def test_models_are_trained_from_lists_with_keywords_and_scored(shown, tmp_path):
    data = {
        kind: [occam.read_sample(path) for path in (shown / "classes" / kind).iterdir()] for kind in ("mug", "horse")
    }
    classifier = occam.train_classifier(data, words=8)
    assert (classifier.settings.words, classifier.classify(shown / "new/001").label) == (8, "horse")
    assert occam.evaluate_classifier(data, splits=2, words=8).mean == 100
    detector = occam.train_detector(data, label="mug", fragments=300, positives=400, rounds=60)
    assert (len(detector.ensemble.fragments), detector.training["backgrounds"]) == (60, 8)
    truth = {
        "images": [{"id": index, "file_name": f"00{index}"} for index in range(3)],
        "annotations": [{"image_id": 0, "bbox": classifier.classify(shown / "new/000").objects[0].box}],
    }
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    scores = occam.evaluate_detector(detector, tmp_path / "truth.json", images=shown / "new")
    assert (scores.eer, scores.recall[-1]) == (100, 1)


def test_stored_results_are_those_that_the_command_prints(shown, stack, tmp_path):
    with serving(tmp_path / "rig") as rig:
        fill(rig.spool, 2, occam.observe(stack).to_bytes())
        agent_answers(tmp_path, 2, rig.endpoint)
    printed = lines(command("results", "--state", tmp_path, "--json"))
    assert [answer.utc_ns for answer in occam.read_results(tmp_path)] == [line["utc_ns"] for line in printed]
    assert list(occam.read_results(tmp_path, since=datetime.now(UTC))) == []
    assert [answer.label for answer in occam.read_results(tmp_path, models=[shown / "job.occam"])] == ["mug"] * 2
