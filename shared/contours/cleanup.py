"""From a confidence map to the bands of pixels that hold contours (section 2.2 of the occluding-contour paper)."""

import cv2
import numpy as np

from occam.shared.observe_settings import ContourSettings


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
    pieces = labels.ravel()[pixels]
    large = np.bincount(pieces, minlength=count) >= settings.min_area
    strong = np.bincount(pieces, confidence.ravel()[pixels] > settings.seed_threshold, count) > 0
    bands.ravel()[pixels] = (large & strong)[pieces]
    return bands.view(bool)
