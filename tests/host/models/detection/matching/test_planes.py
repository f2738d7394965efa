import numpy as np
import pytest
from helpers import disc, random_edges, random_fragments

from occam.host.models.detection.matching import cascade, poses, screen
from occam.host.models.detection.matching.edges import Edges, rim_of
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.fragments import Fragments
from occam.host.models.detection.matching.matcher import LabelledPoses
from occam.host.models.detection.matching.plane_matcher import PlaneMatcher, _packed
from occam.host.models.detection.matching.planes import planes_of


@pytest.mark.parametrize(("sided", "seen_sided"), [(False, False), (True, True), (True, False)])
def test_each_cost_is_that_of_the_best_edge(sided, seen_sided):
    edges = random_edges(np.random.default_rng(0), (41, 57), seen_sided)
    costs = planes_of(edges, 5, sided=sided).costs[:, 5:-5, 5:-5]
    period, price = 16 if sided and seen_sided else 8, np.array([0, 5, 11, *[15] * 60])
    direction, y, x = np.indices(costs.shape)[..., None]
    cells = np.floor(edges.points / 2 + 0.5).astype(int)
    turn = np.abs((edges.normals / 22.5 - direction + period / 2) % period - period / 2)
    each = np.rint(14 * (1 - edges.strengths) + 7 * turn) + price[abs(cells[:, 0] - x)] + price[abs(cells[:, 1] - y)]
    assert costs == pytest.approx(np.minimum(each.min(axis=3), 15), abs=1)
    assert costs.min() < 3


@pytest.mark.parametrize("seed", range(8))
def test_responses_at_any_pose_equal_brute_force_and_the_map_is_their_sum(seed):
    random, matcher = np.random.default_rng(seed), PlaneMatcher(seed % 2 == 0, 24)
    field, fragments, sigma = matcher.field(random_edges(random, (90, 110), True)), random_fragments(random), 6.0
    pose = poses.pose(*(6 * random.integers(5, 10, 2)), random.uniform(0.8, 1.2), random.uniform(0, 360), seed // 2 % 2)
    expected = []
    for edgels, normals in map(fragments.piece, range(3)):
        rows = np.arange(16) * len(edgels) // 16
        x, y = np.rint(poses.placed(edgels[rows], pose) / 2).astype(int).T + field.margin
        planes = np.rint(poses.turned(normals[rows], pose) / 22.5).astype(int) % len(field.costs)
        moves = [(dx, dy, round(64 * (dx**2 + dy**2) / sigma**2)) for dx in range(-3, 4) for dy in range(-3, 4)]
        expected.append(min(int(field.costs[planes, y + dy, x + dx].sum()) + price for dx, dy, price in moves))

    respond = matcher.responder([LabelledPoses(field, pose[None], np.ones(1, bool))], fragments)
    assert respond(fragments, np.zeros(1), np.array([sigma]))[:, 0].tolist() == expected

    ensemble = Ensemble(fragments, *np.array([(0, sigma, 150, 200, a, 0.1, -np.inf) for a in (1, -2, 3)]).T.copy())
    heights = matcher.classification_map(field, ensemble, pose * (0, 0, 1, 1, 1), 6)
    assert heights[int(pose[1]) // 6, int(pose[0]) // 6] == pytest.approx(
        ensemble.votes(np.c_[expected]).sum(), abs=1e-4
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_pose_and_its_inverse_cancel(seed):
    random = np.random.default_rng(seed)
    pose, points = poses.pose(*random.uniform(0.5, 300, 4), seed % 2), random.normal(size=(4, 2))
    assert poses.placed(poses.placed(points, pose), poses.inverse(pose)) == pytest.approx(points)
    assert poses.turned(poses.turned(np.array(10.0), pose), poses.inverse(pose)) % 360 == pytest.approx(10)


@pytest.mark.parametrize("seed", range(8))
def test_the_screens_sums_are_the_maps(seed):
    random, matcher = np.random.default_rng(seed), PlaneMatcher(seed % 2 == 0, 64)
    field, fragments = matcher.field(random_edges(random, random.integers(5, 200, 2), True)), random_fragments(random)
    pose, step = poses.pose(0, 0, 1, random.uniform(0, 360), seed // 2 % 2), 1 + seed % 4
    # With this sigma no price is rounded.
    ensemble = Ensemble(fragments, *np.array([(0, 8, 150, 200, a, 0.1, -np.inf) for a in (1, -2, 3)]).T.copy())
    heights, (packed, _) = matcher.classification_map(field, ensemble, pose, 2 * step), _packed(ensemble)
    offsets, wanted = cascade.aimed(*packed[:2], pose, field.costs.shape), random.random(heights.shape) < 0.3
    prices = screen.prices_for(packed.penalties)
    sums = screen.first_sums(field.costs, field.margin, offsets, prices, packed.ramps, wanted, step)
    assert sums[wanted] == pytest.approx(heights[wanted], abs=1e-4)


def test_no_place_is_given_up_for_its_first_fragments_alone():
    outline = rim_of(disc((160, 160), (80, 80), 40))
    order = np.argsort(outline.normals)[: len(outline.points) // 30 * 30].reshape(30, -1)
    fragments = Fragments.join([(outline.points[each] - 80, outline.normals[each] % 360) for each in order])
    ones, matcher = np.ones(30), PlaneMatcher(True, 96)
    ensemble = Ensemble(fragments, 0 * ones, 10 * ones, 150 * ones, 50 * ones, -ones, ones, 0.6 * np.arange(1, 31))
    damaged = matcher.field(outline.select(order[5:].ravel()))
    assert matcher.peaks(damaged, ensemble, poses.pose()[None], 4).best(1).poses[0, :2] == pytest.approx(
        [80, 80], abs=4
    )


def test_an_edges_direction_is_its_gradients():
    along_x, along_y = np.random.default_rng(0).integers(-1020, 1021, (2, 40, 50), np.int16)
    normals = Edges.from_gradient(np.ones((40, 50), bool), along_x, along_y).normals
    assert np.abs((normals - np.degrees(np.arctan2(-along_y, along_x)).ravel() + 180) % 360 - 180).max() < 0.002
