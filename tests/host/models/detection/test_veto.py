import numpy as np
import pytest
from msgspec.structs import replace

import occam
from occam.shared.contours.objects import box_around, split_objects

OTHERS = ["bottle", "car", "key", "mug"]


def seen(*kinds, seed):
    return occam.observe(occam.simulate(*kinds, seed=seed))


@pytest.fixture(scope="module")
def horses():
    return [seen("horse", seed=seed) for seed in range(6)]


@pytest.fixture(scope="module")
def detector(horses, tmp_path_factory):
    others = [seen(kind, seed=20 + seed) for seed, kind in enumerate(OTHERS * 2)]
    trained = occam.train_detector({"horse": horses, "backgrounds": others}, mirror=True, rounds=30)
    trained.save(path := tmp_path_factory.mktemp("veto") / "horse.occam")
    return occam.load_model(path)


def test_a_thing_that_the_fragments_pass_is_turned_down_for_its_silhouette(detector):
    scene = seen("horse", "car", seed=40)
    boxes = [box_around(group.points) for group in split_objects(scene.contours)]
    (horse,) = detector.detect(scene)
    is_horse = np.array(
        [0 < horse.centre[0] - x < width and 0 < horse.centre[1] - y < height for x, y, width, height in boxes]
    )
    penalties = detector.veto.penalties(scene.contours, [*boxes, (0, 0, 640, 480)])
    assert penalties[:2][is_horse] < 0.5
    assert penalties[:2][~is_horse] > 2
    assert penalties[2] == 0


def test_words_only_lower_a_doubtful_score_and_a_threshold_still_only_filters(detector):
    scene, method = seen("horse", "mug", seed=41), detector.veto.method
    contrary = replace(detector.veto, method=replace(method, weights=-method.weights))
    # A wider spread brings the same votes nearer to the threshold.
    unsure = replace(detector, spread=3 * detector.spread)
    plain, heard, refused = (
        replace(unsure, veto=veto).detect(scene, threshold=0) for veto in (None, detector.veto, contrary)
    )
    assert plain[0].score >= heard[0].score > 0.5 > refused[0].score
    assert list(unsure.detect(scene)) == [each for each in heard if each.score >= 0.5]
    assert replace(detector, spread=detector.spread / 3, veto=contrary).detect(scene)[0].score > 0.85


def test_bare_backgrounds_give_the_words_nothing_to_learn(horses):
    data = {"horse": horses, "backgrounds": [seen(seed=seed) for seed in range(4)]}
    assert occam.train_detector(data, mirror=True, rounds=10).veto is None
