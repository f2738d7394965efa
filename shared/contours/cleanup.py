"""From a confidence map to the bands of pixels that hold contours (section 2.2 of the occluding-contour paper)."""

import cv2
import numpy as np

from occam.shared.observe_settings import ContourSettings

_SURROUND = (15, 15)
# Counting the surround only up to this level keeps strong contours from inhibiting one another.
_SURROUND_CAP = 100


def inhibited(confidence: np.ndarray) -> np.ndarray:
    """Confidence less that of its surround. Glints and noise come as patches and cancel; a line stands alone."""
    smooth = cv2.GaussianBlur(confidence, (5, 5), 0.8)
    surround = cv2.blur(cv2.threshold(smooth, _SURROUND_CAP, 0, cv2.THRESH_TRUNC)[1], _SURROUND)
    on_ridge = smooth >= cv2.dilate(smooth, np.ones((5, 5), np.uint8)) // 2
    return np.asarray(cv2.subtract(smooth, surround) * on_ridge)


def _closed(bands: np.ndarray, size: int) -> np.ndarray:
    # With an even size, OpenCV's own closing moves the picture by a pixel; opposite anchors put it back.
    square = np.ones((size, size), np.uint8)
    grown = cv2.dilate(bands, square, anchor=(0, 0))
    return cv2.erode(grown, square, anchor=(size - 1, size - 1))


def clean_up(confidence: np.ndarray, settings: ContourSettings) -> np.ndarray:
    """Threshold, close small breaks, and drop the pieces that are small or nowhere strong. Returns bool."""
    above = confidence > settings.threshold
    bands = _closed(above.view(np.uint8), settings.closing)
    count, labels = cv2.connectedComponents(bands, connectivity=8)
    pixels = np.flatnonzero(bands.view(bool))
    pieces: np.ndarray = labels.ravel()[pixels]
    large = np.bincount(pieces, minlength=count) >= settings.min_area
    strong = np.bincount(pieces, confidence.ravel()[pixels] > settings.seed_threshold, count) > 0
    bands.ravel()[pixels] = (large & strong)[pieces]
    return bands.view(bool)
