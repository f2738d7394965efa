"""Visual words by k-means, and two ways to sum up a bag of descriptors in them."""

from collections.abc import Sequence

import numpy as np

from occam.shared.errors import OccamError

_DESCRIPTORS_PER_WORD = 150
_SHARPNESS = np.float32(45)


def learn_vocabulary(bags: Sequence[np.ndarray], words: int, random: np.random.Generator) -> np.ndarray:
    """Cluster a sample of several (N, D) arrays of descriptors by k-means, into up to (words, D) float32."""
    from sklearn.cluster import KMeans  # Slow to import, and classifying does without it.

    descriptors = np.concatenate(bags)
    sample = np.unique(descriptors[random.permutation(len(descriptors))[: _DESCRIPTORS_PER_WORD * words]], axis=0)
    if not len(sample):
        raise OccamError("the samples have no contours with features near them; check them with `occam contours`")
    kmeans = KMeans(min(words, len(sample)), init="random", n_init=1, max_iter=30, random_state=random.integers(2**31))
    return np.asarray(kmeans.fit(sample).cluster_centers_, np.float32)


def squared_distances(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The squared distance from each of (N, D) rows to each of (M, D), as (N, M)."""
    return np.asarray(np.maximum((these**2).sum(axis=1)[:, None] - 2 * these @ those.T + (those**2).sum(axis=1), 0))


def histogram(descriptors: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """The square roots of the words' frequencies, so that a word repeated in a texture does not drown the rest."""
    counts = np.bincount(squared_distances(descriptors, vocabulary).argmin(axis=1), minlength=len(vocabulary))
    return np.sqrt(counts / max(len(descriptors), 1))


def residuals(descriptors: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """How the descriptors differ from the words that they are near (VLAD; Jegou et al., 2010), as a unit vector."""
    nearness = descriptors @ vocabulary.T - 0.5 * (vocabulary**2).sum(axis=1)
    shares = np.exp(_SHARPNESS * (nearness - nearness.max(axis=1, keepdims=True)))
    shares /= shares.sum(axis=1, keepdims=True)
    sums = (shares.T @ descriptors - shares.sum(axis=0)[:, None] * vocabulary).ravel()
    roots = np.copysign(np.sqrt(np.abs(sums)), sums)
    return np.asarray(roots / max(float(np.linalg.norm(roots)), 1e-6))
