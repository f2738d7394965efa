"""Brings the shown objects to one size, one facing and, if they lie any way up, one angle."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.settings import DetectorSettings
from occam.shared.box import Box

_THUMBNAIL, _TURN_STEP = 64, 2
# Enlarging a picture is slow, so an object down to this share of the size is left as it is.
_SMALL_ENOUGH, _MOST_ZOOM = 0.7, 2.0
# Objects are taken to lie any way up if turning makes their masks agree this well, and this much better.
_RIGID_OVERLAP, _TURNING_GAIN = 0.8, 0.08
_SYMMETRIC_OVERLAP, _SAME_HAND_OVERLAP, _MOST_FOLDS = 0.95, 0.88, 24
# A thumbnail reaches 2.6 times as far as the root-mean-square radius of its mask.
_ZOOM = 1.3 / _THUMBNAIL


@dataclass(frozen=True, eq=False)
class Alignment:
    """`poses` take the model to each mask. `symmetry` is the least turn that leaves it the same; 0 if it is round.

    A `handed` part lies any way up, and no turn makes its mirror image the same.
    """

    poses: np.ndarray
    zoom: float
    box: Box
    shape: np.ndarray
    any_way_up: bool
    symmetry: float
    handed: bool


def _upright(mask: np.ndarray, pose: np.ndarray, side: int) -> np.ndarray:
    """The mask in the model's frame as float32, with the centroid in the middle."""
    warp = poses.matrix(pose)
    warp[:, 2] -= warp[:, :2].sum(axis=1) * (side - 1) / 2
    return cv2.warpAffine(mask, warp, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _in_rings(mask: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Turns x radii, so that turning is rolling. Each cell is weighted by its area."""
    thumbnail, middle = _upright(mask, pose, _THUMBNAIL * 4), _THUMBNAIL * 2 - 0.5
    rings = cv2.warpPolar(
        thumbnail, (_THUMBNAIL, 360 // _TURN_STEP), (middle, middle), middle, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    )
    return np.asarray(rings[::-1] * np.sqrt(np.arange(_THUMBNAIL, dtype=np.float32)))


def _overlaps(rings: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Intersection over union, with the template turned anticlockwise by each step."""
    spectrum = (np.fft.rfft(rings, axis=0) * np.fft.rfft(template, axis=0).conj()).sum(axis=1)
    shared = np.fft.irfft(spectrum)
    return np.asarray(shared / ((rings**2).sum() + (template**2).sum() - shared))


def _symmetry(template: np.ndarray) -> float:
    own = _overlaps(template, template)
    # A part with a small key or notch overlaps itself well at every turn, so only near perfection counts.
    bar = 1 - min(1 - _SYMMETRIC_OVERLAP, 0.3 * (1 - own.min()))
    if own.min() > 0.985:
        return 0
    for folds in range(_MOST_FOLDS, 1, -1):
        if np.interp(np.arange(folds) * len(own) / folds, np.arange(len(own)), own).min() > bar:
            return 360 / folds
    return 360


def align(
    masks: Sequence[np.ndarray], settings: DetectorSettings, *, mirror: bool, rotation: bool, boxed: bool
) -> Alignment:
    """Find the pose of each (H, W) bool mask. The first sets angle zero and the facing.

    If `boxed` they are only boxes, and say nothing of either.
    """
    covers = [mask.astype(np.float32) for mask in masks]
    moments = [cv2.moments(cover) for cover in covers]
    centroids = np.array([(m["m10"], m["m01"]) for m in moments]) / [[m["m00"]] for m in moments]
    radii = np.sqrt([(m["mu20"] + m["mu02"]) / m["m00"] + 1 for m in moments])
    facings = range(1 + (mirror and not boxed))
    rings = [
        [_in_rings(cover, poses.pose(centre[0], centre[1], radius * _ZOOM, 0, facing)) for facing in facings]
        for cover, centre, radius in zip(covers, centroids, radii, strict=True)
    ]
    fits = np.array([[_overlaps(facing, rings[0][0]) for facing in own] for own in rings])
    best, as_shown = fits.max(axis=(1, 2)), fits[:, :, [-4, -2, 0, 2, 4]].max(axis=(1, 2))
    gain = (best - as_shown).mean()
    turning_helps = best.mean() > _RIGID_OVERLAP and gain > min(_TURNING_GAIN, 0.01 + 1.5 * (1 - best.mean()))
    any_way_up = rotation or (settings.normalise and not boxed and turning_helps)

    template, lies = rings[0][0].copy(), [(0.0, 0)]
    for count, own in enumerate(rings[1:], 1):
        own_fits = np.array([_overlaps(facing, template / count) for facing in own])[:, : None if any_way_up else 1]
        facing, step = (int(index) for index in np.unravel_index(own_fits.argmax(), own_fits.shape))
        template += np.roll(own[facing], -step, axis=0)
        lies.append((step * _TURN_STEP * (-1.0 if facing else 1.0), facing))

    sizes = radii / np.median(radii) if settings.normalise else np.ones(len(radii))
    found = np.column_stack([centroids, sizes, lies])
    side = max(max(cv2.boundingRect(mask.view(np.uint8))[2:]) / size for mask, size in zip(masks, sizes, strict=True))
    side = round(3 * side)
    boxes = [
        cv2.boundingRect((_upright(cover, pose, side) > 0.5).view(np.uint8))
        for cover, pose in zip(covers, found, strict=True)
    ]
    box = np.mean(boxes, axis=0) - (side / 2, side / 2, 0, 0)
    # Distances are in pixels, for objects of about one size; others are scaled to suit.
    fit = settings.size / box[2:].max()
    zoom = fit if fit < 1 else min(max(_SMALL_ENOUGH * fit, 1), _MOST_ZOOM if settings.normalise else 1)
    found[:, poses.SCALE] /= zoom
    shape = np.mean([_upright(c, pose, 2 * settings.size) for c, pose in zip(covers, found, strict=True)], axis=0)
    left, top, width, height = (box * zoom).tolist()
    symmetry = _symmetry(template / len(rings)) if any_way_up else 360
    reflected = _overlaps(
        _in_rings(covers[0], poses.pose(centroids[0, 0], centroids[0, 1], radii[0] * _ZOOM, 0, True)), rings[0][0]
    )
    handed = any_way_up and not mirror and reflected.max() < _SAME_HAND_OVERLAP
    return Alignment(found, float(zoom), (left, top, width, height), shape, bool(any_way_up), symmetry, bool(handed))
