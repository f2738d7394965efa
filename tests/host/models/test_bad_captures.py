"""No model gives a pass, a plain `empty` or a name for a capture that it cannot trust."""

import cv2
import numpy as np
import pytest
from helpers import altered, lines, overlap
from helpers import occam as command

import occam

NOISE = np.random.default_rng(0)


def noisy(frame):
    return np.clip(frame + NOISE.normal(0, 1.5, frame.shape), 0, 255).astype(np.uint8)


def opposite(stack, index):
    own = stack.flashes[index]
    return stack.flashes.index(occam.Flash((own.angle + 180) % 360, own.baseline_mm))


def swapped(stack):
    sideways = {index for index, flash in enumerate(stack.flashes) if flash.angle % 180 == 0}
    return altered(stack, lambda frame, index: stack.frames[opposite(stack, index)] if index in sideways else frame)


FAULTS = {
    "same_frames": lambda stack: altered(stack, lambda frame, index: frame if index < 0 else noisy(stack.frames[0])),
    "too_dark": lambda stack: altered(stack, lambda frame, _: noisy(frame * 0 + 2)),
    "blurred": lambda stack: altered(stack, lambda frame, _: noisy(cv2.GaussianBlur(frame, (0, 0), 5))),
    "dead_led": lambda stack: altered(stack, lambda frame, index: noisy(stack.ambient) if index == 1 else frame),
    "swapped": swapped,
    "settings": lambda stack: occam.observe(stack, contours={"threshold": 200}),
}


@pytest.fixture(scope="module")
def models(shown):
    return [occam.load_model(shown / f"{name}.occam") for name in ("job", "classes", "mug")]


@pytest.mark.parametrize("flag", FAULTS)
def test_the_cause_is_named_and_the_object_is_not(shown, models, flag):
    job, classifier, detector = models
    capture = FAULTS[flag](occam.read_stack(shown / "new/000"))
    answer, named, found = job.run(capture), classifier.classify(capture), detector.detect(capture)
    assert list(answer.quality) == list(named.quality) == list(found.quality) == [flag]
    assert (answer.label, answer.score, answer.passed, named.label, named.score) == ("unknown", 0, False, "unknown", 0)
    assert {each.label for each in [*answer.objects, *named.objects]} <= {"unknown"}
    assert found == []
    assert classifier.classify(capture, closed=True).score == 0


@pytest.mark.parametrize("seed", range(5))
def test_an_empty_table_is_still_empty(models, seed):
    answer = models[0].run(occam.simulate("empty", seed=seed))
    assert (answer.label, answer.score, answer.quality) == ("empty", 1, {})


@pytest.mark.parametrize(("verb", "model"), [("run", "job"), ("classify", "classes"), ("detect", "mug")])
def test_each_command_prints_the_cause(shown, tmp_path, verb, model):
    occam.write_stack(FAULTS["same_frames"](occam.read_stack(shown / "new/000")), tmp_path / "stuck")
    arguments = verb, shown / f"{model}.occam", tmp_path / "stuck"
    assert [list(each["quality"]) for each in lines(command(*arguments, shown / "new/000", "--json"))] == [
        ["same_frames"],
        [],
    ]
    assert "stuck counter" in command(*arguments).stdout


@pytest.mark.parametrize("factor", [0.75, 3])
def test_the_same_view_at_another_size_gets_the_same_answer(shown, models, factor):
    job, classifier, detector = models
    stack = occam.read_stack(shown / "new/000")
    other = occam.observe(
        altered(stack, lambda frame, _: cv2.resize(frame, None, None, factor, factor, cv2.INTER_CUBIC))
    )
    true = np.multiply(job.run(stack).objects[0].box, factor)
    for found in (job.run(other).objects, classifier.classify(other).objects, detector.detect(other)):
        assert [each.label for each in found] == ["mug"]
        assert overlap(found[0].box, true) > 0.75


def test_a_picture_that_shows_more_of_the_table_is_not_reduced(shown, models):
    mosaic = altered(occam.read_stack(shown / "new/000"), lambda frame, _: np.tile(frame, (2, 2)))
    assert [each.label for each in models[0].run(mosaic).objects] == ["mug"] * 4


def test_a_model_takes_its_settings_from_saved_observations():
    shown = {
        kind: [occam.observe(occam.simulate(kind, seed=seed), contours={"threshold": 20}) for seed in range(6)]
        for kind in ("mug", "horse")
    }
    for model in (occam.train_job(shown), occam.train_classifier(shown)):
        assert model.observe_settings.contours.threshold == 20
