"""From a confidence map to the pixels that hold contours (section 2.2 of the occluding-contour paper)."""

import cv2
import numpy as np

from occam.shared.compute.jit import kernel
from occam.shared.compute.scratch import blank
from occam.shared.contours.settings import ContourSettings
from occam.shared.contours.tracing import STEPS

# A pixel's evidence is its confidence within these multiples of the threshold. The cap keeps bright specks small.
_EVIDENCE_RANGE = (1.3, 6.5)


@kernel
def _ridges(confidence: np.ndarray, threshold: int, ridge: np.ndarray) -> np.ndarray:
    """The pixels above the threshold that are a peak along x or y, if confidence bends about as much that way."""
    height, width = confidence.shape
    least, (margin_x, margin_y) = np.uint8(threshold), np.empty((2, width), np.int16)
    for y in range(1, height - 1):
        above, level, below, out = confidence[y - 1], confidence[y], confidence[y + 1], ridge[y]
        # Twice the bend one way, less that the other way. In one loop with the tests, these would take 64 bits.
        for x in range(width - 2):
            margin_x[x] = 2 * (level[x + 1] - np.int16(level[x] + level[x + 2])) + np.int16(above[x + 1] + below[x + 1])
        for x in range(width - 2):
            margin_y[x] = 2 * (level[x + 1] - np.int16(above[x + 1] + below[x + 1])) + np.int16(level[x] + level[x + 2])
        for x in range(width - 2):
            own = level[x + 1]
            peak_x = (own > level[x]) & (own >= level[x + 2]) & (margin_x[x] >= 0)
            peak_y = (own > above[x + 1]) & (own >= below[x + 1]) & (margin_y[x] >= 0)
            out[x + 1] = (own > least) & (peak_x | peak_y)
    return ridge


def _closed(bands: np.ndarray, size: int) -> np.ndarray:
    # With an even size, OpenCV's own closing moves the picture by a pixel; opposite anchors put it back.
    square = np.ones((size, size), np.uint8)
    grown = cv2.dilate(bands, square, anchor=(0, 0))
    return cv2.erode(grown, square, anchor=(size - 1, size - 1))


@kernel
def _strong_pieces(
    bands: np.ndarray, pixels: np.ndarray, confidence: np.ndarray, evidence: np.ndarray, least: tuple[int, int]
) -> np.ndarray:
    """A flood fill that visits only the candidates. `cv2.connectedComponents` reads every pixel, and is slower."""
    width, flat, sureness = bands.shape[1], bands.reshape(-1), confidence.reshape(-1)
    piece, steps = np.empty(len(pixels) + 1, np.uint64), STEPS[:, 0] + STEPS[:, 1] * width
    for pixel in pixels:
        if flat[pixel] != 1:
            continue
        piece[0], flat[pixel] = pixel, 2
        done, size, total = 0, 1, 0.0
        while done < size:
            at = np.int64(piece[done])
            done, total = done + 1, total + evidence[sureness[np.uint64(at)]]
            for step in steps:
                beside = np.uint64(at + step)
                is_new = flat[beside] == 1
                piece[size], flat[beside] = beside, flat[beside] + is_new
                size += is_new
        if size < least[0] or total < least[1]:
            flat[piece[:size]] = 0
    return np.asarray(pixels[flat[pixels] > 0])


def candidates(confidence: np.ndarray, settings: ContourSettings) -> np.ndarray:
    """Threshold an (H, W) uint8 confidence map, and close small breaks.

    Returns (H, W) bool, in a buffer that this thread's next call reuses.
    """
    if settings.ridges:
        above = _ridges(confidence, settings.threshold, blank("ridges", confidence.size).reshape(confidence.shape))
    else:
        above = (confidence > settings.threshold).view(np.uint8)
    return (_closed(above, settings.closing) if settings.closing > 1 else above).view(bool)


def clean_up(confidence: np.ndarray, settings: ContourSettings) -> np.ndarray:
    """Threshold a confidence map, and drop the pieces that are small or faint. Returns rising flat pixel indices."""
    bands = candidates(confidence, settings)
    low, high = np.multiply(_EVIDENCE_RANGE, settings.threshold)
    evidence = np.clip(np.arange(256), low, high) - low
    least = settings.min_area, settings.min_evidence
    marks = bands.view(np.uint8)
    # With a bare border, every candidate has eight neighbours.
    marks[0] = marks[-1] = marks[:, 0] = marks[:, -1] = 0
    return _strong_pieces(marks, np.flatnonzero(bands), np.ascontiguousarray(confidence), evidence, least)
