import itertools
import math

import numpy as np
import pytest
from helpers import random_edges, random_fragments

from occam.host.models.detection.matching.chamfer import EPSILON, UNITS_PER_PIXEL, respond_on_grid, to_orientation
from occam.host.models.detection.matching.fragments import Fragments
from occam.host.models.detection.matching.matcher import LabelledPoses
from occam.host.models.detection.matching.nearest_matcher import NearestMatcher
from occam.host.models.detection.matching.poses import pose


def acceptable_costs(field, fragment, centroid, weight, sigma):
    """Equations 3 to 7 by exhaustion: the plain costs at the places whose windowed cost is, within rounding, least."""
    plain, windowed = [], []
    for dx, dy in itertools.product(range(-12, 13), repeat=2):
        if math.exp(-(dx**2 + dy**2) / (2 * sigma**2)) / (2 * math.pi * sigma**2) > EPSILON:
            x, y = (np.rint(fragment.edgels).astype(int) + centroid + (dx, dy)).T
            turn = np.abs(field.orientation[y, x].astype(int) - to_orientation(fragment.normals)) * math.pi / 256
            plain.append(np.mean(field.distance[y, x] / 255 * field.tau + weight * np.minimum(turn, math.pi - turn)))
            windowed.append(plain[-1] + (dx**2 + dy**2) / (2 * sigma**2))
    return np.array(plain)[np.array(windowed) <= min(windowed) + 0.02]


@pytest.mark.parametrize("seed", range(12))
def test_responses_equal_brute_force_in_detection_and_in_training(seed):
    random = np.random.default_rng(seed)
    matcher = NearestMatcher(tau=random.uniform(3, 40))
    field = matcher.field(random_edges(random, tuple(random.integers(60, 150, 2))))
    fragments, step = random_fragments(random), int(random.choice([1, 3, 12]))
    lambdas, sigmas = random.uniform(0, 40, 3), random.uniform(0.5, 8, 3)
    cells = random.integers(math.ceil(22 / step), (np.array(field.distance.shape[::-1]) - 22) // step, (3, 2))

    on_grid = respond_on_grid(field, step, fragments, lambdas, sigmas)
    sites = LabelledPoses(field, np.array([pose(*cell) for cell in cells * step]), np.ones(3, bool))
    on_patches = matcher.responder([sites], fragments)(fragments, lambdas, sigmas).reshape(3, 3, 3, -1)

    for index, (example, (x, y)) in itertools.product(range(3), enumerate(cells)):
        costs = acceptable_costs(field, fragments.select([index]), (x * step, y * step), lambdas[index], sigmas[index])
        assert np.abs(costs - on_grid[index, y, x] / UNITS_PER_PIXEL).min() < 0.01
        assert on_patches[index, index, index, example] == on_grid[index, y, x]


def test_a_fragment_matches_its_own_edges_at_no_cost_and_so_does_its_mirror_image():
    edges = random_edges(np.random.default_rng(0), (61, 61))
    fragment = Fragments.join([(edges.points - (20, 30), edges.normals)])
    mirrored = edges.placed(pose(60, 0, mirrored=True)), fragment.placed(pose(mirrored=True)), (30, 40)
    for seen, wanted, place in ((edges, fragment, (30, 20)), mirrored):
        costs = respond_on_grid(NearestMatcher(15).field(seen), 1, wanted, np.array([10.0]), np.array([1.0]))[0]
        assert costs[place] == 0
        assert np.median(costs) > UNITS_PER_PIXEL
