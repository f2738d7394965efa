"""What a job says of scenes whose answer geometry gives."""

import itertools
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import agreement, altered, overlap, rim
from plates import SHAPE, cover, drops, seen, stack_of

import occam
from occam.device.simulator.hardware import capture_scene, simulate
from occam.device.simulator.optics import Layer, LayeredScene
from occam.host.models.file import decode_model, model_bytes


@pytest.fixture(scope="module")
def job():
    return occam.train_job({kind: drops(kind) for kind in ("bracket", "nut", "tee", "washer", "wide washer")})


def labels(answer):
    return [each.label for each in answer.objects]


@pytest.mark.parametrize("seed", range(8))
def test_a_part_has_its_pose_box_and_outline_at_any_angle(job, seed):
    x, y, angle = np.random.default_rng(seed).uniform((90, 90, -179), (330, 210, 179))
    part = cover("bracket", x, y, angle)
    answer = job.run(seen(part, seed=seed))
    (found,) = answer.objects
    assert (answer.label, answer.passed, found.visible) == ("bracket", True, 1)
    assert [*found.centre, found.angle] == pytest.approx([x, y, angle], abs=1)
    assert overlap(found.box, cv2.boundingRect(np.uint8(part > 0.5))) > 0.94
    drawn = cv2.polylines(np.zeros(SHAPE, np.uint8), [np.rint(found.outline).astype(np.int32)], True, 1)
    assert agreement(drawn > 0, rim(part > 0.5)) > 0.98


def test_a_symmetric_parts_angle_is_given_modulo_its_symmetry(job):
    angles = [job.run(seen(cover(kind, 200, 150, 130))).objects[0].angle for kind in ("nut", "washer")]
    assert angles == pytest.approx([10, 0], abs=1)


def test_parts_that_differ_by_a_tenth_in_size_are_told_apart(job):
    for kind, angle in itertools.product(("washer", "wide washer"), (0, 50, 170)):
        assert labels(job.run(seen(cover(kind, 200, 150, angle), seed=angle))) == [kind]


def test_overlapping_parts_are_each_found_with_the_uncovered_one_first(job):
    lower, upper = cover("bracket", 180, 150, 20), cover("tee", 225, 170, 100)
    top, under = job.run(seen(lower, upper)).objects
    assert (top.label, top.visible, under.label) == ("tee", 1, "bracket")
    assert under.visible == pytest.approx((lower * (1 - upper)).sum() / lower.sum(), abs=0.06)
    assert under.visible < 0.9


def test_a_stranger_is_unknown_and_covers_what_lies_under_it(job):
    lower, upper = cover("bracket", 180, 150, 20), cover("wedge", 235, 170, 0)
    answer = job.run(seen(lower, upper))
    assert (sorted(labels(answer)), answer.passed) == (["bracket", "unknown"], False)
    assert answer.objects[labels(answer).index("bracket")].visible < 0.93


def test_a_stranger_that_lies_wholly_on_a_part_is_seen():
    small = cv2.circle(np.zeros(SHAPE, np.float32), (195, 150), 10, 1, cv2.FILLED)
    answer = occam.train_job({"wedge": drops("wedge")}).run(seen(cover("wedge", 200, 150, 0), small))
    assert sorted(labels(answer)) == ["unknown", "wedge"]


def test_a_stranger_that_is_hemmed_in_at_one_height_is_seen(job):
    bar = np.zeros(SHAPE, np.float32)
    bar[135:165, 160:250] = 1
    answer = job.run(seen(np.minimum(cover("nut", 125, 150, 30) + bar + cover("nut", 285, 150, 30), 1)))
    assert sorted(labels(answer)) == ["nut", "nut", "unknown"]


def test_interlocked_parts_at_one_height_are_two(job):
    both = np.maximum(cover("bracket", 190, 160, 0), cover("bracket", 215, 120, 180))
    assert labels(job.run(seen(both))) == ["bracket"] * 2


def test_the_border_cuts_what_is_visible(job):
    whole = cover("tee", 200, 150, 0).sum()
    (found,) = job.run(seen(cut := cover("tee", 30, 150, 0))).objects
    assert (found.label, found.box[0]) == ("tee", 0)
    assert found.visible == pytest.approx(cut.sum() / whole, abs=0.05)


def test_a_printed_picture_is_nothing(job):
    wall = Layer(np.ones(SHAPE, np.float32), 0.8 - 0.6 * cover("nut", 200, 150, 0), 900.0)
    answer = job.run(capture_scene(LayeredScene([wall], 15), np.random.default_rng(0)))
    assert (answer.label, answer.objects, answer.passed) == ("empty", [], False)


def test_a_bad_capture_never_passes(job):
    stack = stack_of(cover("nut", 200, 150, 0))
    answer = job.run(altered(stack, lambda frame, index: stack.ambient if index == 1 else frame))
    assert (list(answer.quality), answer.passed) == (["dead_led"], False)


def test_a_part_that_was_never_turned_over_is_not_its_mirror_image():
    hooks = occam.train_job({"hook": drops("hook")})
    assert labels(hooks.run(seen(cover("hook", 200, 150, 30, flipped=True)))) == ["unknown"]


def test_each_of_many_parts_is_found_once(job):
    shape, kinds = (960, 1440), itertools.cycle(["bracket", "nut", "tee"])
    places = list(itertools.product(range(80, 1400, 142), range(80, 900, 135)))
    whole = sum(cover(next(kinds), x, y, x + y, shape=shape) for x, y in places)
    answer = job.run(seen(np.minimum(whole, 1), shape=shape))
    assert answer.passed
    apart = np.linalg.norm(np.array([each.centre for each in answer.objects])[:, None] - places, axis=2)
    assert (len(answer.objects), apart.min(axis=0).max() < 1.5) == (len(places), True)


def test_the_simulators_kinds_are_never_taken_for_one_another():
    kinds = ["mug", "horse", "key", "spanner"]
    shown = {kind: [occam.observe(simulate(kind, seed=(7, at, n))) for n in range(16)] for at, kind in enumerate(kinds)}
    for taught in (*([kind] for kind in kinds), kinds):
        job = occam.train_job({kind: shown[kind][:10] for kind in taught})
        for kind in kinds:
            said = {label for each in shown[kind][10 * (kind in taught) :] for label in labels(job.run(each))}
            assert said == {kind if kind in taught else "unknown"}


def test_a_saved_or_pickled_job_gives_the_same_answer(job, tmp_path):
    scene = seen(cover("bracket", 180, 150, 20), cover("tee", 225, 170, 100))
    job.save(tmp_path / "job.occam")
    assert (
        occam.load_model(tmp_path / "job.occam").run(scene)
        == pickle.loads(pickle.dumps(job)).run(scene)
        == job.run(scene)
    )


def test_a_file_whose_arrays_disagree_is_refused(job):
    broken = decode_model(model_bytes(job))
    broken.classes[0].appearance.views[0].points[0, 0] = np.nan
    with pytest.raises(occam.OccamError, match="damaged"):
        decode_model(model_bytes(broken))


@pytest.mark.parametrize("seed", range(20))
def test_any_scribble_gives_an_answer(job, seed):
    random, scene = np.random.default_rng(seed), seen()
    shape, lengths = tuple(random.integers(1, 200, 2).tolist()), random.integers(1, 300, random.integers(1, 30))
    steps = np.sign(cv2.blur(random.normal(size=(lengths.sum(), 2)), (1, 25))).astype(np.int32)
    points = np.abs((steps.cumsum(axis=0) + 99) % (2 * np.array(shape[::-1])) - shape[::-1]).clip(
        0, np.array(shape[::-1]) - 1
    )
    lines = {
        "points": points.astype(np.int32),
        "starts": np.append(0, lengths.cumsum()),
        "strengths": np.ones(len(lengths), np.uint8),
    }
    answer = job.run(replace(scene, contours=replace(scene.contours, shape=shape, **lines)))
    assert not answer.passed
    assert np.isfinite([[*each.box, *each.centre, each.angle, each.visible] for each in answer.objects]).all()


def test_a_photograph_is_refused(job):
    with pytest.raises(occam.OccamError, match="shadows"):
        job.run(np.zeros((40, 40), np.uint8))
