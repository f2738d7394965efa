"""Trains the template of gradients, on the objects that the fragments have found in the training photographs."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from occam.host.models.detection.detector import DEFAULT_THRESHOLD, Detector
from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.gradients import GradientTemplate, cut_out, describe
from occam.host.models.detection.matching.peaks import suppress
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.search import SCALE_RANGE, PoseRange, PoseSearcher, poses_by_level
from occam.host.models.detection.training.strategy import PosedObject
from occam.shared.compute.workers import in_parallel

_FEWEST_BACKGROUNDS, _MOST_PICTURES, _RIDGE = 10, 100, 0.1
_POSITIVES, _BESIDE, _ORDINARY = 800, 4, 200
# As far as the nearest window that is searched may be: in px, scale and degrees.
_JITTER, _HIDDEN = (4, 4, 0.09, 3, 0), 0.6
_FEWEST_MASKS, _DRIFT, _SAME_PLACE_PX = 5, 1.4, 20
_ROUNDS, _MINED, _MINED_SCALES = 2, 360, (0.5, 1.0)


def _fitted(right: list[np.ndarray], wrong: list[np.ndarray], gap: float) -> GradientTemplate:
    from sklearn.linear_model import Ridge  # Slow to import, and detecting does without it.

    features = np.array(right + wrong).reshape(len(right) + len(wrong), -1)
    is_object = np.arange(len(features)) < len(right)
    weights = Ridge(_RIDGE * len(features)).fit(features, is_object.astype(np.float32)).coef_
    high, low = (float((features @ weights)[which].mean()) for which in (is_object, ~is_object))
    gain = gap / max(high - low, 1e-6)
    return GradientTemplate(
        (gain * weights).astype(np.float32).reshape(right[0].shape), -gain * (low + 0.4 * (high - low))
    )


def fit_gradient_template(
    searcher: PoseSearcher[Any],
    objects: Sequence[PosedObject],
    backgrounds: Sequence[np.ndarray],
    gap: float,
    random: np.random.Generator,
) -> GradientTemplate | None:
    """One that scores objects `gap` above the rest; or None with too few backgrounds, as it would learn the ground."""
    if len(backgrounds) < _FEWEST_BACKGROUNDS:
        return None
    box, objects, backgrounds = searcher.box, objects[:_MOST_PICTURES], backgrounds[:_MOST_PICTURES]
    by_level = poses_by_level(PoseRange(_MINED_SCALES, mirror=True), searcher.matcher, searcher.zoom)

    def clutter() -> np.ndarray:
        picture, scale = backgrounds[int(random.integers(len(backgrounds)))], random.uniform(0.7, 1.3) / searcher.zoom
        x, y = random.random(2) * picture.shape[::-1]
        return cut_out(picture, box, poses.pose(x, y, scale, 0, random.random() < 0.5))

    def partly_hidden(crop: np.ndarray) -> np.ndarray:
        while random.random() < _HIDDEN:
            width, height = np.minimum(random.uniform(0.2, 0.45, 2) * math.sqrt(box[2] * box[3]), crop.shape[::-1])
            x, y = random.random(2) * (crop.shape[1] - width, crop.shape[0] - height)
            patch = np.s_[int(y) : int(y + height), int(x) : int(x + width)]
            crop[patch] = clutter()[patch]
        return crop

    def worst_of(template: GradientTemplate, picture: np.ndarray) -> list[np.ndarray]:
        worst = []
        for view in (picture, np.ascontiguousarray(picture[::-1])):
            peaks = template.peaks(EdgePyramid(view), box, by_level, -gap)
            chosen = suppress(peaks, box, 0.5, math.ceil(_MINED / 2 / len(backgrounds)))
            worst += [describe(cut_out(view, box, pose)) for pose in chosen.poses]
        return worst

    right, wrong = [], [describe(clutter()) for _ in range(_ORDINARY)]
    for each in objects:
        picture, unit = np.asarray(each.pyramid.sample), np.array([*[each.pose[poses.SCALE]] * 3, 1, 0])
        near = random.uniform(-1, 1, (min(_POSITIVES // len(objects), 24), 5)) * _JITTER
        far = random.uniform(15, 35, (_BESIDE, 5)) * random.choice([-1, 1], (_BESIDE, 5)) * (1, 1, 0, 0, 0)
        right += [describe(partly_hidden(cut_out(picture, box, each.pose + unit * step))) for step in near]
        wrong += [describe(cut_out(picture, box, each.pose + unit * step)) for step in far]
    for _ in range(_ROUNDS):
        mined = in_parallel(partial(worst_of, _fitted(right, wrong, gap)), backgrounds)
        wrong += [features for own in mined for features in own]
    return _fitted(right, wrong, gap)


def sized_by_masks(detector: Detector, known: Sequence[PosedObject]) -> Detector:
    """The detector, corrected so that it finds the masked objects at their own size.

    Training places the others itself, and may do so a little too small or too large, all alike.
    """
    ratios = []
    for each in known[:_MOST_PICTURES]:
        size = each.pose[poses.SCALE] * detector.zoom
        low, high = np.clip([size / _DRIFT, size * _DRIFT], *SCALE_RANGE).tolist()
        found = detector.find(EdgePyramid(each.pyramid.sample), detector.within((low, high), None), DEFAULT_THRESHOLD)
        reach = _SAME_PLACE_PX * each.pose[poses.SCALE]
        ratios += [size / own.scale for own in found if math.dist(own.centre, each.pose[:2]) < reach][:1]
    if len(ratios) < _FEWEST_MASKS:
        return detector
    return replace(detector, enlargement=float(np.clip(np.median(ratios), 1 / _DRIFT, _DRIFT)))
