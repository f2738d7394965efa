"""Divides samples evenly within each class, keeping each group, such as one object's pictures, together."""

import numpy as np


def deal_folds(classes: np.ndarray, groups: np.ndarray, folds: int, random: np.random.Generator) -> np.ndarray:
    """Each sample's fold. A class that has only one group is dealt picture by picture, or it could not be split."""
    fold_of = np.empty(len(classes), int)
    for members in (np.flatnonzero(classes == each) for each in np.unique(classes)):
        names, group_of = np.unique(groups[members], return_inverse=True)
        if len(names) == 1:
            group_of = np.arange(len(members))
        fold_of[members] = random.permutation(group_of.max() + 1)[group_of] % folds
    return fold_of
