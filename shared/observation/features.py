"""SIFT features on and near contours (section 3.1 of the occluding-contour paper)."""

import math
from dataclasses import dataclass
from typing import override

import cv2
import numpy as np

from occam.shared.contours.chains import Contours
from occam.shared.image import resize
from occam.shared.observation.settings import FeatureSettings

DESCRIPTOR_LENGTH = 128
# More than the support of most descriptors, so that cropping to the contours barely changes them.
_CONTEXT = 48
_PATCH, _PATCHES_ACROSS = 24, 16
# A descriptor spans 7.5 times its keypoint's size.
_PATCH_KEYPOINT = _PATCH / 7.5


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """SIFT features.

    Attributes
    ----------
    points : (N, 2) float32
        Pixels, as x and y.
    distances : (N,) float32
        Pixels to the nearest contour.
    descriptors : (N, 128) uint8
    """

    points: np.ndarray
    distances: np.ndarray
    descriptors: np.ndarray

    def select(self, which: np.ndarray) -> "Features":
        """The features at these indices, or where a bool array is true."""
        return Features(self.points[which], self.distances[which], self.descriptors[which])

    @override
    def __repr__(self) -> str:
        return f"<Features at {len(self.points)} points>"


def _none() -> Features:
    return Features(np.empty((0, 2), np.float32), np.empty(0, np.float32), np.empty((0, DESCRIPTOR_LENGTH), np.uint8))


def _at_keypoints(picture: np.ndarray, contours: Contours, settings: FeatureSettings) -> Features:
    """SIFT's own keypoints within `settings.reach` of a contour: if there are too many, the nearest."""
    within = contours.distance <= settings.reach
    left, top, width, height = cv2.boundingRect(within.view(np.uint8))
    if not width:
        return _none()
    # SIFT's cost is its pyramid, which a mask does not spare and a crop does. Whole octave cells keep its sampling.
    x0, y0 = (max(math.floor((edge - _CONTEXT) / 16) * 16, 0) for edge in (left, top))
    window = np.s_[y0 : top + height + _CONTEXT, x0 : left + width + _CONTEXT]
    # SIFT's usual tests throw out faint keypoints and those along edges, which are the very ones on a contour.
    sift = cv2.SIFT.create(contrastThreshold=0, edgeThreshold=1000)
    keypoints, descriptors = sift.detectAndCompute(picture[window], within[window].view(np.uint8))
    if not keypoints:
        return _none()
    points = np.array([keypoint.pt for keypoint in keypoints], np.float32) + np.array([x0, y0], np.float32)
    x, y = np.minimum(points + 0.5, np.array(picture.shape[::-1]) - 1).astype(int).T
    found = Features(points, contours.distance[y, x], descriptors.astype(np.uint8))
    return found.select(np.argsort(found.distances, kind="stable")[: settings.count])


def _along_contours(picture: np.ndarray, contours: Contours, count: int) -> Features:
    """Upright descriptors of evenly spaced points. Only their patches go to SIFT, not the whole picture."""
    if not len(contours.points):
        return _none()
    points = contours.points[:: math.ceil(len(contours.points) / count)]
    # Patches grow with the object: each is about as wide as its points are far from their middle.
    small = resize(picture, 2.0 ** -max(round(math.log2(max(points.std(axis=0).mean(), 1) / _PATCH)), 0))
    half = _PATCH // 2
    padded = cv2.copyMakeBorder(small, half, half, half, half, cv2.BORDER_REFLECT_101)
    x, y = np.resize(
        points * small.shape[::-1] // picture.shape[::-1], (len(points) + -len(points) % _PATCHES_ACROSS, 2)
    ).T
    patches = np.lib.stride_tricks.sliding_window_view(padded, (_PATCH, _PATCH))[y, x]
    sheet = patches.reshape(-1, _PATCHES_ACROSS, _PATCH, _PATCH).swapaxes(1, 2).reshape(-1, _PATCHES_ACROSS * _PATCH)
    cells = (divmod(index, _PATCHES_ACROSS) for index in range(len(points)))
    keypoints = [cv2.KeyPoint((x + 0.5) * _PATCH, (y + 0.5) * _PATCH, _PATCH_KEYPOINT, 0) for y, x in cells]
    descriptors = cv2.SIFT.create(nOctaveLayers=1, sigma=0.7).compute(sheet, keypoints)[1]
    return Features(points.astype(np.float32), np.zeros(len(points), np.float32), descriptors.astype(np.uint8))


def find_features(picture: np.ndarray, contours: Contours, settings: FeatureSettings) -> Features:
    """Describe an (H, W) uint8 picture with SIFT, at keypoints near its contours or at points along them."""
    if settings.at == "keypoints":
        return _at_keypoints(picture, contours, settings)
    return _along_contours(picture, contours, settings.count)
