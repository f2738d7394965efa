"""What training a job learns, and what it says of its samples."""

import numpy as np
import pytest
from plates import SHAPE, cover, drops, seen

import occam
from occam.device.simulator.hardware import capture_scene
from occam.device.simulator.optics import Layer, LayeredScene
from occam.device.simulator.scenes import make_scene
from occam.host.models.file import model_bytes
from occam.shared.compute.workers import in_parallel


@pytest.fixture(scope="module")
def shown():
    return {kind: drops(kind) for kind in ("bracket", "hook", "nut", "tee", "wedge")}


def names(job, *covers):
    return sorted(each.label for each in job.run(seen(*covers, seed=50)).objects)


def test_an_object_that_rests_in_several_ways_is_one_class(shown):
    job = occam.train_job({"part": shown["bracket"][:4] + shown["nut"][:4] + shown["tee"][:2]})
    (taught,) = job.classes
    assert (taught.held_out, len(taught.appearance.views)) == ({"part": 10}, 3)
    assert [names(job, cover(kind, 200, 150, 77)) for kind in ("nut", "tee", "wedge")] == [
        ["part"],
        ["part"],
        ["unknown"],
    ]


def test_samples_that_look_wrong_are_named_and_left_out(shown):
    bad = {
        "shows no object": seen(),
        "is cut by the picture's border": seen(cover("nut", 10, 150, 0)),
        "shows two objects or more": seen(cover("nut", 100, 150, 0), cover("nut", 300, 150, 0)),
        "shows two objects or more,": seen(cover("nut", 160, 150, 0), cover("nut", 235, 150, 20)),
        "looks like tee": shown["tee"][0],
    }
    job = occam.train_job({"nut": [*shown["nut"], *bad.values()], "tee": shown["tee"][1:]})
    assert all(any(f"nut[{at}]: {why}" in text for text in job.classes[0].warnings) for at, why in enumerate(bad, 6))
    assert [each.held_out for each in job.classes] == [{"nut": 6}, {"tee": 5}]
    assert names(job, cover("tee", 200, 150, 5)) == ["tee"]


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (lambda shown: {"nut": shown["nut"][:2]}, "nut cannot be learnt from 2 good samples; show it"),
        (lambda _: {"air": [seen(seed=n) for n in range(4)]}, r"air\[0\]: shows no object"),
        (lambda shown: {"nut": shown["nut"][:3], "twin": shown["nut"][3:]}, "found in only"),
        (lambda shown: {"mixed": [shown[kind][0] for kind in ("nut", "tee", "wedge")]}, "mixed"),
        (lambda _: {"empty": [seen()]}, "has no class"),
        (lambda _: {"nut": []}, "nut has no samples"),
        (lambda _: {"nut": [np.zeros((9, 9), np.uint8)]}, "photograph"),
    ],
)
def test_a_class_that_cannot_be_learnt_is_an_error(shown, data, advice):
    with pytest.raises(occam.OccamError, match=advice):
        occam.train_job(data(shown))


def test_a_counter_example_stops_a_look_alike_from_being_named(shown):
    wide = cover("wide washer", 200, 150, 0)
    assert names(occam.train_job({"washer": drops("washer")}), wide) == ["washer"]
    job = occam.train_job({"washer": drops("washer"), "unknown": drops("wide washer", 1)})
    assert [names(job, wide), names(job, cover("washer", 200, 150, 0))] == [["unknown"], ["washer"]]


def test_a_taught_object_in_a_scene_without_another_does_not_harm_its_class(shown):
    job = occam.train_job(
        {"nut": shown["nut"][:4], "tee": shown["tee"], "empty": shown["nut"][4:] + shown["wedge"][2:5]}
    )
    assert names(job, cover("nut", 200, 150, 9)) == ["nut"]


def test_what_the_empty_station_shows_is_no_object():
    fixture = cover("wedge", 340, 60, 0)
    nuts = [seen(fixture, cover("nut", 100 + 20 * n, 190, 17 * n), seed=n) for n in range(4)]
    job = occam.train_job({"nut": nuts, "empty": [seen(fixture, seed=n) for n in range(2)]})
    assert [names(job, fixture), names(job, fixture, cover("nut", 150, 100, 3))] == [[], ["nut"]]


def test_adding_a_class_leaves_the_others_as_they_were(shown):
    first = occam.train_job({"bracket": shown["bracket"], "nut": shown["nut"]})
    second = occam.train_job({"hook": shown["hook"]}, base=first)
    assert (second.classes[0] is first.classes[0], second.classes[2] is first.classes[1]) == (True, True)
    assert [names(second, cover(kind, 200, 150, 200)) for kind in second.labels] == [["bracket"], ["hook"], ["nut"]]


def test_the_same_data_gives_the_same_file(shown):
    assert model_bytes(occam.train_job(shown)) == model_bytes(occam.train_job(shown))


def member(kind, seed):
    """Upright, and bent so that no two fit one another."""
    random = np.random.default_rng([seed, len(kind)])
    rows, columns = np.indices(SHAPE, np.float32)
    bends = [14 * np.sin(each / 22 + random.uniform(0, 7), dtype=np.float32) for each in (rows, columns)]
    mask = make_scene([kind], random, SHAPE).masks[0]
    bent = mask[(rows + bends[1]).astype(int) % SHAPE[0], (columns + bends[0]).astype(int) % SHAPE[1]].astype(
        np.float32
    )
    white = np.ones(SHAPE, np.float32)
    return occam.observe(
        capture_scene(LayeredScene([Layer(white, white / 2, 900), Layer(bent, white, 600)], 10), random)
    )


def test_objects_that_vary_are_named_by_words(tmp_path):
    kinds = ("horse", "spanner")
    members = {kind: list(in_parallel(lambda seed, kind=kind: member(kind, seed), range(18))) for kind in kinds}
    occam.train_job({kind: own[:12] for kind, own in members.items()}).save(tmp_path / "job.occam")
    job = occam.load_model(tmp_path / "job.occam")
    assert job.classes[0].varies
    assert [{job.run(each).label for each in members[kind][12:]} for kind in kinds] == [{kind} for kind in kinds]
    assert job.run(seen(cover("washer", 200, 150, 0))).label == "unknown"
