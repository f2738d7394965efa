import numpy as np
import pytest

from occam.host.models.detection.matching.ensemble import activation
from occam.host.models.detection.training.stumps import StumpSearch, fit_stump


def error_of_split(values, threshold, weights, positive):
    targets, error = np.where(positive, 1.0, -1.0), 0.0
    for side in (values > threshold, values <= threshold):
        if side.any():
            error += weights[side] @ (targets[side] - np.average(targets[side], weights=weights[side])) ** 2
    return error


@pytest.mark.parametrize("seed", range(20))
def test_the_chosen_stump_has_the_least_error_of_all(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(5, 200))
    # No more values than levels, so that the search is exact.
    responses = random.integers(500, 532, (12, count)).astype(np.uint16)
    weights, positive = random.dirichlet(np.ones(count)), random.random(count) < 0.4
    least = min(error_of_split(row, threshold, weights, positive) for row in responses for threshold in set(row))

    row, threshold = StumpSearch(responses, 32).best(weights, positive)
    stump = fit_stump(responses[row], threshold, 0, weights, positive)

    votes = stump.a * activation(responses[row], stump.threshold, stump.width) + stump.b
    assert weights @ (votes - np.where(positive, 1, -1)) ** 2 == pytest.approx(least)


def test_a_ramp_is_fitted_by_weighted_least_squares():
    random = np.random.default_rng(0)
    responses, weights = random.integers(1000, size=80), random.dirichlet(np.ones(80))
    positive = responses + random.normal(0, 200, 80) < 500
    stump = fit_stump(responses, 500, 1.5, weights, positive)
    expected = np.polyfit(activation(responses, 500, stump.width), np.where(positive, 1, -1), 1, w=np.sqrt(weights))
    assert (stump.a, stump.b) == pytest.approx(expected)
