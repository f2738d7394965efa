import itertools
import math

import numpy as np
import pytest

from occam.host.detection.chamfer import EPSILON, UNITS_PER_PIXEL, respond_on_grid
from occam.host.detection.edges import Edges, Field
from occam.host.detection.examples import Examples, Sites
from occam.host.detection.fragments import Fragments


def random_edges(random, shape):
    return Edges(random.random(shape) < 0.02, random.integers(256, size=shape, dtype=np.uint8))


def random_fragments(random, count=3):
    sizes = random.integers(1, 30, count)
    return Fragments.join(
        [(random.integers(-9, 10, (n, 2)), random.integers(256, size=n, dtype=np.uint8)) for n in sizes]
    )


def acceptable_costs(field, fragment, centroid, weight, sigma):
    """Equations 3 to 7 by exhaustion: the plain costs at the places whose windowed cost is, within rounding, least."""
    plain, windowed = [], []
    for dx, dy in itertools.product(range(-12, 13), repeat=2):
        if math.exp(-(dx**2 + dy**2) / (2 * sigma**2)) / (2 * math.pi * sigma**2) > EPSILON:
            x, y = (fragment.edgels + centroid + (dx, dy)).T
            turn = np.abs(field.orientation[y, x].astype(int) - fragment.orientations) * math.pi / 256
            plain.append(np.mean(field.distance[y, x] / 255 * field.tau + weight * np.minimum(turn, math.pi - turn)))
            windowed.append(plain[-1] + (dx**2 + dy**2) / (2 * sigma**2))
    return np.array(plain)[np.array(windowed) <= min(windowed) + 0.02]


@pytest.mark.parametrize("seed", range(12))
def test_responses_equal_brute_force_in_detection_and_in_training(seed):
    random = np.random.default_rng(seed)
    field = Field.of(random_edges(random, tuple(random.integers(60, 150, 2))), tau=random.uniform(3, 40))
    fragments, step = random_fragments(random), int(random.choice([1, 3, 12]))
    lambdas, sigmas = random.uniform(0, 40, 3), random.uniform(0.5, 8, 3)
    cells = random.integers(math.ceil(22 / step), (np.array(field.distance.shape[::-1]) - 22) // step, (3, 2))

    on_grid = respond_on_grid(field, step, fragments, lambdas, sigmas)
    examples = Examples([Sites(field, cells * step, np.ones(3, bool))], fragments)
    on_patches = examples.responses(fragments, lambdas, sigmas).reshape(3, 3, 3, -1)

    for index, (example, (x, y)) in itertools.product(range(3), enumerate(cells)):
        costs = acceptable_costs(field, fragments.select([index]), (x * step, y * step), lambdas[index], sigmas[index])
        assert np.abs(costs - on_grid[index, y, x] / UNITS_PER_PIXEL).min() < 0.01
        assert on_patches[index, index, index, example] == on_grid[index, y, x]


def test_a_fragment_matches_its_own_edges_at_no_cost_and_so_does_its_mirror_image():
    edges = random_edges(np.random.default_rng(0), (61, 61))
    y, x = np.nonzero(edges.mask)
    fragment = Fragments.join([(np.column_stack([x, y]) - (20, 30), edges.orientation[y, x])])
    for seen, wanted, place in ((edges, fragment, (30, 20)), (edges.mirrored(), fragment.mirrored(), (30, 40))):
        costs = respond_on_grid(Field.of(seen, 15), 1, wanted, np.array([10.0]), np.array([1.0]))[0]
        assert costs[place] == 0
        assert np.median(costs) > UNITS_PER_PIXEL


def test_the_field_holds_the_capped_distance_and_the_nearest_edges_orientation():
    edges = Edges(np.zeros((1, 30), bool), np.zeros((1, 30), np.uint8))
    edges.mask[0, [0, 29]], edges.orientation[0, [0, 29]] = True, (7, 99)
    field = Field.of(edges, tau=5)
    assert field.distance[0, :8].tolist() == [0, 51, 102, 153, 204, 255, 255, 255]
    assert field.orientation[0].tolist() == [7] * 15 + [99] * 15
