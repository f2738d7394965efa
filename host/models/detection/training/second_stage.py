"""Trains the template of gradients, on what the first stage finds in the training photographs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.gradients import GradientTemplate, describe
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.search import PoseRange, PoseSearcher
from occam.host.models.detection.training.strategy import PosedObject
from occam.shared.compute.workers import in_parallel

_FEWEST_BACKGROUNDS, _MOST_PICTURES, _PEAKS, _RIDGE = 10, 100, 3, 0.02
_ON, _BESIDE = 8, 4


def fit_gradient_template(
    searcher: PoseSearcher[Any],
    objects: Sequence[PosedObject],
    backgrounds: Sequence[np.ndarray],
    within: PoseRange,
    gap: float,
    random: np.random.Generator,
) -> GradientTemplate | None:
    """One that scores objects `gap` above the rest; or None with too few backgrounds, as it would learn the ground."""
    from sklearn.linear_model import Ridge  # Slow to import, and detecting does without it.

    if len(backgrounds) < _FEWEST_BACKGROUNDS:
        return None
    box, thorough = searcher.box, replace(searcher, ensemble=searcher.ensemble.exhaustive())

    def worst_of(picture: np.ndarray) -> list[np.ndarray]:
        views = [np.ascontiguousarray(each) for each in (picture, picture[::-1], picture[:, ::-1])]
        return [
            describe(view, box, pose)
            for view in views
            for scale in (0.6, 1)
            for pose in thorough.objects(
                EdgePyramid(view), PoseRange((scale, scale), mirror=within.mirror), _PEAKS
            ).poses
        ]

    right, wrong = [], [row for rows in in_parallel(worst_of, backgrounds[:_MOST_PICTURES]) for row in rows]
    for each in objects[:_MOST_PICTURES]:
        picture, unit = np.asarray(each.pyramid.sample), np.array([*[each.pose[poses.SCALE]] * 3, 1, 0])
        near = random.uniform(-1, 1, (_ON, 5)) * (3, 3, 0.07, 3, 0)
        far = random.uniform(15, 35, (_BESIDE, 5)) * random.choice([-1, 1], (_BESIDE, 5)) * (1, 1, 0, 0, 0)
        right += [describe(picture, box, each.pose + unit * step) for step in near]
        wrong += [describe(picture, box, each.pose + unit * step) for step in far]
    features, is_object = np.array(right + wrong), np.arange(len(right) + len(wrong)) < len(right)
    weights = Ridge(_RIDGE * len(features)).fit(features, is_object.astype(np.float32)).coef_
    high, low = (float((features[which] @ weights).mean()) for which in (is_object, ~is_object))
    gain = gap / max(high - low, 1e-6)
    return GradientTemplate((gain * weights).astype(np.float32), -gain * (low + 0.4 * (high - low)))
