"""From a confidence map to the pixels that hold contours (section 2.2 of the occluding-contour paper)."""

import cv2
import numpy as np

from occam.shared.compute.jit import kernel
from occam.shared.compute.scratch import blank
from occam.shared.contours.settings import ContourSettings

# A pixel's evidence is its confidence within these multiples of the threshold. The cap keeps bright specks small.
_EVIDENCE_RANGE = (1.3, 6.5)


@kernel
def _ridges(confidence: np.ndarray, threshold: int, ridge: np.ndarray) -> np.ndarray:
    """The pixels above the threshold that are a peak along x or y, if confidence bends about as much that way."""
    height, width = confidence.shape
    least = np.uint8(threshold)
    for y in range(1, height - 1):
        above, level, below, out = confidence[y - 1], confidence[y], confidence[y + 1], ridge[y]
        for x in range(width - 2):
            own, left, right, up, down = level[x + 1], level[x], level[x + 2], above[x + 1], below[x + 1]
            across, along = np.int16(2 * np.int16(own) - left - right), np.int16(2 * np.int16(own) - up - down)
            peak_x = (own > left) & (own >= right) & (np.int16(across + across) >= along)
            peak_y = (own > up) & (own >= down) & (np.int16(along + along) >= across)
            out[x + 1] = (own > least) & (peak_x | peak_y)
    return ridge


def _closed(bands: np.ndarray, size: int) -> np.ndarray:
    # With an even size, OpenCV's own closing moves the picture by a pixel; opposite anchors put it back.
    square = np.ones((size, size), np.uint8)
    grown = cv2.dilate(bands, square, anchor=(0, 0))
    return cv2.erode(grown, square, anchor=(size - 1, size - 1))


@kernel
def _drop_weak_pieces(
    bands: np.ndarray, pixels: np.ndarray, confidence: np.ndarray, evidence: np.ndarray, least: tuple[int, int]
) -> None:
    """A flood fill that visits only the candidates. `cv2.connectedComponents` reads every pixel, and is slower."""
    height, width = bands.shape
    flat, piece = bands.reshape(-1), np.empty((len(pixels), 2), np.int32)
    for pixel in pixels:
        if flat[pixel] != 1:
            continue
        piece[0, 0], piece[0, 1] = pixel // width, pixel % width
        bands[piece[0, 0], piece[0, 1]] = 2
        done, size, total = 0, 1, 0.0
        while done < size:
            y, x = piece[done, 0], piece[done, 1]
            done, total = done + 1, total + evidence[confidence[y, x]]
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    if bands[row, column] == 1:
                        bands[row, column], piece[size, 0], piece[size, 1] = 2, row, column
                        size += 1
        if size < least[0] or total < least[1]:
            for at in range(size):
                bands[piece[at, 0], piece[at, 1]] = 0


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
    pixels, marks = np.flatnonzero(bands), bands.view(np.uint8)
    _drop_weak_pieces(marks, pixels, confidence, evidence, least)
    return np.asarray(pixels[marks.take(pixels) > 0])
