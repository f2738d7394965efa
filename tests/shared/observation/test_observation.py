import msgpack
import numpy as np
import pytest
from helpers import disc, photograph, ring

import occam
from occam.shared.observation.channels import OPTIONAL_CHANNELS, Channel
from occam.shared.observation.settings import OBSERVE_PRESETS
from occam.shared.settings import choose


@pytest.fixture(scope="module")
def observation():
    return occam.observe(photograph(disc()), choose(OBSERVE_PRESETS, "default", ["crop=64", "features.at=keypoints"]))


def assert_same(copy, original):
    for name in ("points", "starts", "strengths"):
        assert np.array_equal(getattr(copy.contours, name), getattr(original.contours, name))
    for name in ("points", "distances", "descriptors"):
        assert np.array_equal(getattr(copy.features, name), getattr(original.features, name))
    for name in ("shape", "flashes", "capture", "settings", "quality", "preview", "crop"):
        assert getattr(copy, name) == getattr(original, name)


def test_the_wire_loses_nothing(observation):
    assert len(observation.crop) == 1
    assert_same(occam.Observation.from_bytes(observation.to_bytes()), observation)


@pytest.mark.parametrize("seed", range(15))
def test_the_wire_loses_nothing_of_a_noisy_photograph_of_any_size(seed):
    random = np.random.default_rng(seed)
    original = occam.observe(random.integers(256, size=random.integers(1, 90, 2), dtype=np.uint8))
    assert_same(occam.Observation.from_bytes(original.to_bytes()), original)


def test_features_carry_their_distance_from_the_contours(observation):
    features = observation.features
    true = np.linalg.norm(features.points[:, None] - observation.contours.points, axis=2).min(axis=1)
    assert len(true) > 10
    assert features.distances == pytest.approx(true, abs=1)
    assert features.distances.max() <= observation.settings.features.reach


def test_features_on_contours_describe_their_own_surroundings():
    picture = np.zeros((200, 200), np.uint8)
    picture[50:150, 50:150] = 200
    features = occam.observe(picture).features
    x, y = features.points.T
    for side, direction in ((x < 52) & (abs(y - 100) < 20), 0), ((x > 147) & (abs(y - 100) < 20), 4):
        assert set(features.descriptors[side].reshape(-1, 16, 8).sum(axis=1).argmax(axis=1)) == {direction}


def test_clutter_and_noise_stay_within_the_cap():
    noise = np.random.default_rng(0).integers(256, size=(5, 1080, 1440), dtype=np.uint8)
    cluttered = occam.observe(noise[0])
    assert "truncated" in cluttered.quality
    for observation in (cluttered, occam.observe(occam.Stack(noise[1:], ring(), noise[0] // 9))):
        assert len(observation.to_bytes()) < 128_000


def test_an_unknown_channel_is_passed_over(observation):
    message = msgpack.unpackb(observation.to_bytes())
    message["channels"]["depth"] = {"version": 7}
    assert_same(occam.Observation.from_bytes(msgpack.packb(message)), observation)


def test_newer_versions_are_refused_by_name(observation):
    message = msgpack.unpackb(observation.to_bytes())
    with pytest.raises(occam.OccamError, match="observation has version 2"):
        occam.Observation.from_bytes(msgpack.packb(message | {"version": 2}))
    message["channels"]["contours"]["version"] = 2
    with pytest.raises(occam.OccamError, match="contours channel has version 2"):
        occam.Observation.from_bytes(msgpack.packb(message))


def test_damage_gives_an_error_or_contours_within_the_picture():
    lean = choose(OBSERVE_PRESETS, "default", ["preview=0", "features.count=1"])
    content, random, refused = occam.observe(photograph(disc()), lean).to_bytes(), np.random.default_rng(0), 0
    for _ in range(1500):
        damaged = bytearray(content)
        damaged[random.integers(len(content))] = random.integers(256)
        try:
            contours = occam.Observation.from_bytes(bytes(damaged)).contours
        except occam.OccamError:
            refused += 1
        else:
            assert ((contours.points >= 0) & (contours.points < contours.shape[::-1])).all()
    assert refused > 100


def test_a_new_channel_is_one_class():
    class Brightness(Channel[float], frozen=True):
        NAME = "brightness"
        mean: float
        compute = classmethod(lambda cls, scene, settings: float(scene.picture.mean()))
        pack = classmethod(lambda cls, value: cls(cls.VERSION, value))

        def unpack(self, shape):
            return self.mean

    OPTIONAL_CHANNELS.append(Brightness)
    try:
        content = occam.observe(np.full((9, 9), 70, np.uint8)).to_bytes()
        assert occam.Observation.from_bytes(content).channel(Brightness) == 70
    finally:
        OPTIONAL_CHANNELS.pop()
