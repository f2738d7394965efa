"""Finds the classes that only their handedness or their size tells apart. For all others, neither counts.

`outputs` are those of cross-validation: a row for each sample, near 1 for its class and near 0 for the rest.
"""

from collections.abc import Sequence

import numpy as np

# Identical classes share their outputs equally, at one half.
_ALIKE, _MIRROR_ALIKE, _MIRRORED_GAIN = 0.12, 0.3, 3
# Sharpness betrays size, so even classes with one silhouette may be only faintly alike.
_FAINTLY_ALIKE, _SAME_SILHOUETTE = 0.06, 0.9
# Two classes differ in size if their means are this many standard deviations apart.
_APART = 4.0


def _similarity(classes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """For each pair of classes, the share of their outputs that went to the wrong one of the two."""
    means = np.maximum([outputs[classes == each].mean(axis=0) for each in range(outputs.shape[1])], 0)
    wrong = (means + means.T) * (1 - np.eye(len(means)))
    return np.asarray(wrong / np.maximum(wrong + means.diagonal() + means.diagonal()[:, None], 1e-9))


def any_alike(classes: np.ndarray, outputs: np.ndarray) -> bool:
    """Whether cross-validation mixes up any two classes, even faintly."""
    return bool((_similarity(classes, outputs) >= _FAINTLY_ALIKE).any())


def handed(classes: np.ndarray, with_mirrors: np.ndarray, without: np.ndarray) -> np.ndarray:
    """For each class: whether it is like another only when mirror images are learnt too."""
    similarity = _similarity(classes, with_mirrors)
    pairs = (similarity >= _MIRROR_ALIKE) & (similarity > _MIRRORED_GAIN * _similarity(classes, without))
    return np.asarray(pairs.any(axis=1))


def size_ranges(classes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each class's mean and standard deviation of log size."""
    logs = [np.log(sizes[classes == each]) for each in range(classes.max() + 1)]
    return np.array([(own.mean(), max(own.std(), 0.01)) for own in logs])


def families(
    classes: np.ndarray, outputs: np.ndarray, ranges: np.ndarray, silhouettes: Sequence[np.ndarray]
) -> np.ndarray:
    """Each class's family, numbered from 0. Classes share one if they look alike, and all differ clearly in size."""
    means, spreads = ranges.T
    apart = np.abs(means - means[:, None]) > _APART * np.sqrt((spreads**2 + spreads[:, None] ** 2) / 2)
    family = np.arange(len(ranges))
    similarity = _similarity(classes, outputs)
    usual = [
        np.mean([silhouettes[index] for index in np.flatnonzero(classes == each).tolist()], axis=0) > 127
        for each in family
    ]
    for first, second in np.argwhere(similarity >= _FAINTLY_ALIKE):
        same = np.sum(usual[first] & usual[second]) > _SAME_SILHOUETTE * np.sum(usual[first] | usual[second])
        if not same and similarity[first, second] < _ALIKE:
            continue
        these, those = family == family[first], family == family[second]
        if apart[np.ix_(these, those)].all():
            family[those] = family[first]
    return np.unique(family, return_inverse=True)[1]
