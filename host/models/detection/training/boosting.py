"""GentleBoost over fragments and their parameters, refined from coarse to fine (section 3.2 of the paper)."""

import math
from collections.abc import Sequence

import numpy as np

from occam.host.models.detection.matching.ensemble import Ensemble, activation
from occam.host.models.detection.matching.fragments import Fragments
from occam.host.models.detection.matching.matcher import Responder
from occam.host.models.detection.settings import MAX_LAMBDA, DetectorSettings
from occam.host.models.detection.training.stumps import StumpSearch, fit_stump

_COARSE_LEVELS, _FINE_LEVELS = 32, 256
# Each includes the coarse value itself, so refining can never raise the error.
_FINE_FACTORS = np.array([1, 0.7, 0.85, 1.2, 1.4])


def boost(
    respond: Responder,
    positive: np.ndarray,
    dictionary: Fragments,
    settings: DetectorSettings,
    lambdas_tried: Sequence[float],
    rounds: int,
    random: np.random.Generator,
) -> Ensemble:
    """Choose `rounds` weak learners by GentleBoost (Friedman, Hastie and Tibshirani, 2000).

    `respond` matches fragments at the training examples, of which the (N,) bool `positive` are objects.
    """
    coarse_lambdas, coarse_sigmas = np.array(lambdas_tried, float), np.array(settings.sigmas, float)
    coarse = StumpSearch(respond(dictionary, coarse_lambdas, coarse_sigmas), _COARSE_LEVELS)
    fragment_of = np.arange(len(coarse.responses)) // (len(coarse_lambdas) * len(coarse_sigmas))
    uses = np.zeros(len(dictionary), int)
    # Backgrounds outnumber objects; each side starts with half of the weight.
    weights = np.where(positive, 0.5 / positive.sum(), 0.5 / (~positive).sum())
    chosen, parameters = [], []
    for _ in range(rounds):
        # On a rig's clean contours one stump can be perfect. The weights then stay as they are, and it would be
        # chosen in every round; so no fragment is used again while another is unused.
        fresh = np.flatnonzero(uses[fragment_of] == uses.min())
        rows = np.sort(random.permutation(fresh)[: math.ceil(settings.candidates * len(fresh))])
        row, threshold = coarse.best(weights, positive, rows)
        fragment, which, other = np.unravel_index(row, (len(dictionary), len(coarse_lambdas), len(coarse_sigmas)))
        weight, sigma, responses = coarse_lambdas[which], coarse_sigmas[other], coarse.responses[row]
        if settings.refine:
            lambdas, sigmas = np.minimum(weight * _FINE_FACTORS, MAX_LAMBDA), sigma * _FINE_FACTORS
            fine = StumpSearch(respond(dictionary.select([int(fragment)]), lambdas, sigmas), _FINE_LEVELS)
            row, threshold = fine.best(weights, positive)
            weight, sigma, responses = lambdas[row // len(sigmas)], sigmas[row % len(sigmas)], fine.responses[row]

        stump = fit_stump(responses, threshold, settings.ramp, weights, positive)
        a, b = settings.shrinkage * stump.a, settings.shrinkage * stump.b
        votes = a * activation(responses, stump.threshold, stump.width) + b
        weights *= np.exp(np.where(positive, -votes, votes))
        weights /= weights.sum()
        uses[fragment] += 1
        chosen.append(int(fragment))
        parameters.append((weight, sigma, stump.threshold, stump.width, a, b, -np.inf))
    return Ensemble(dictionary.select(chosen), *np.array(parameters).T.copy())
