"""GentleBoost over fragments and their parameters, refined from coarse to fine (section 3.2 of the paper)."""

import math
from dataclasses import dataclass

import numpy as np

from occam.host.detection.chamfer import respond_on_grid
from occam.host.detection.edges import Field
from occam.host.detection.examples import Examples
from occam.host.detection.fragments import Fragments
from occam.host.detection.settings import MAX_LAMBDA, DetectorSettings
from occam.host.detection.stumps import StumpSearch, activation, fit_stump

_COARSE_LEVELS, _FINE_LEVELS = 32, 256
# Each includes the coarse value itself, so refining can never raise the error.
_FINE_FACTORS = np.array([1, 0.7, 0.85, 1.2, 1.4])
_MOST_RESPONSES_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The paper's classifier K. Each array has one value for each fragment."""

    fragments: Fragments
    lambdas: np.ndarray
    sigmas: np.ndarray
    thresholds: np.ndarray
    widths: np.ndarray
    a: np.ndarray
    b: np.ndarray

    def __post_init__(self) -> None:
        for values in (self.lambdas, self.sigmas, self.thresholds, self.widths, self.a, self.b):
            if values.shape != (len(self.fragments),) or values.dtype != float or not np.isfinite(values).all():
                raise ValueError("the ensemble's arrays do not agree")
        if self.sigmas.min() <= 0:
            raise ValueError("a window has no size")

    def classification_map(self, field: Field, step: int, *, mirrored: bool = False) -> np.ndarray:
        """Equation 8, at centroids `step` apart from the picture's top left corner."""
        fragments = self.fragments.mirrored() if mirrored else self.fragments
        at_once = max(_MOST_RESPONSES_AT_ONCE * step**2 // field.distance.size, 1)
        confidence = self.b.sum()
        for first in range(0, len(fragments), at_once):
            some = slice(first, first + at_once)
            part = fragments if at_once >= len(fragments) else fragments.select(range(len(fragments))[some])
            responses = respond_on_grid(field, step, part, self.lambdas[some], self.sigmas[some])
            active = activation(responses, self.thresholds[some, None, None], self.widths[some, None, None])
            confidence = confidence + np.einsum("f,fyx->yx", self.a[some], active)
        return np.asarray(confidence)


def boost(
    examples: Examples, dictionary: Fragments, settings: DetectorSettings, random: np.random.Generator
) -> Ensemble:
    positive = examples.positive
    coarse_lambdas, coarse_sigmas = np.array(settings.lambdas, float), np.array(settings.sigmas, float)
    coarse = StumpSearch(examples.responses(dictionary, coarse_lambdas, coarse_sigmas), _COARSE_LEVELS)
    fragment_of = np.arange(len(coarse.responses)) // (len(coarse_lambdas) * len(coarse_sigmas))
    uses = np.zeros(len(dictionary), int)
    # Backgrounds outnumber objects; each side starts with half of the weight.
    weights = np.where(positive, 0.5 / positive.sum(), 0.5 / (~positive).sum())
    chosen, parameters = [], []
    for _ in range(settings.rounds):
        # On a rig's clean contours one stump can be perfect. The weights then stay as they are, and it would be
        # chosen in every round; so no fragment is used again while another is unused.
        fresh = np.flatnonzero(uses[fragment_of] == uses.min())
        rows = np.sort(random.permutation(fresh)[: math.ceil(settings.candidates * len(fresh))])
        row, threshold = coarse.best(weights, positive, rows)
        fragment, which, other = np.unravel_index(row, (len(dictionary), len(coarse_lambdas), len(coarse_sigmas)))
        weight, sigma, responses = coarse_lambdas[which], coarse_sigmas[other], coarse.responses[row]
        if settings.refine:
            lambdas, sigmas = np.minimum(weight * _FINE_FACTORS, MAX_LAMBDA), sigma * _FINE_FACTORS
            fine = StumpSearch(examples.responses(dictionary.select([int(fragment)]), lambdas, sigmas), _FINE_LEVELS)
            row, threshold = fine.best(weights, positive)
            weight, sigma, responses = lambdas[row // len(sigmas)], sigmas[row % len(sigmas)], fine.responses[row]

        stump = fit_stump(responses, threshold, settings.ramp, weights, positive)
        a, b = settings.shrinkage * stump.a, settings.shrinkage * stump.b
        votes = a * activation(responses, stump.threshold, stump.width) + b
        weights *= np.exp(np.where(positive, -votes, votes))
        weights /= weights.sum()
        uses[fragment] += 1
        chosen.append(int(fragment))
        parameters.append((weight, sigma, stump.threshold, stump.width, a, b))
    return Ensemble(dictionary.select(chosen), *np.array(parameters).T.copy())
