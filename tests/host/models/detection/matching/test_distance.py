import numpy as np
import pytest

from occam.host.models.detection.matching.distance import distance_transform


@pytest.mark.parametrize("seed", range(40))
def test_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    edges = random.random(random.integers(1, 40, 2)) < random.choice([0.002, 0.05, 0.6])
    edges.flat[random.integers(edges.size)] = True
    pixels = np.indices(edges.shape).reshape(2, -1).T
    expected = np.linalg.norm(pixels[:, None] - np.argwhere(edges), axis=2).min(axis=1)

    distance, nearest = distance_transform(edges)

    assert distance.ravel() == pytest.approx(expected, abs=1e-4)
    assert edges.ravel()[nearest].all()
    assert np.linalg.norm(pixels - pixels[nearest.ravel()], axis=1) == pytest.approx(expected)


def test_without_edges_everything_is_infinitely_far():
    assert np.isinf(distance_transform(np.zeros((3, 5), bool))[0]).all()
