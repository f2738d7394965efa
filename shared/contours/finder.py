"""Contours from a stack's shadows, or from what stands in for them: a drawing, or a photograph's Canny edges."""

from dataclasses import replace

import cv2
import numpy as np

from occam.shared.contours.chains import Contours, EdgeSource, unit_vectors
from occam.shared.contours.cleanup import clean_up, inhibited
from occam.shared.contours.shadows import shadow_edges
from occam.shared.contours.tracing import trace
from occam.shared.errors import OccamError
from occam.shared.observe_settings import OBSERVE_PRESETS, CannySettings, ContourSettings, ObserveSettings
from occam.shared.settings import choose
from occam.shared.stack import Stack, rings_of

# A ring is too narrow for the scene if the next one finds this many times as much.
_WIDER_RING_GAIN = 3


def _chains(bands: np.ndarray, strength: np.ndarray, source: EdgeSource) -> Contours:
    points, starts = trace(bands, strength)
    lengths = np.diff(starts)
    contours = Contours(bands.shape, points, starts, np.zeros(len(lengths), np.uint8), source)
    means = contours.sum_by_chain(strength[points[:, 1], points[:, 0]]) / lengths
    return replace(contours, strengths=np.rint(means).astype(np.uint8))


def _best_ring(stack: Stack, settings: ContourSettings) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The narrowest ring that casts shadows in this scene, and its edges. Wider ones detach shadows from thin parts."""
    rings = rings_of(stack.flashes)
    if settings.ring > len(rings):
        raise OccamError(f"contours.ring is {settings.ring}, but the stack has only {len(rings)}; 0 lets it choose")
    candidates = [rings[settings.ring - 1]] if settings.ring else rings
    best, most = None, 0
    for ring in candidates:
        confidence, winner = shadow_edges(stack, ring, settings)
        found = int(np.count_nonzero(confidence > settings.seed_threshold))
        if best is None or found > _WIDER_RING_GAIN * most:
            best, most = (ring, confidence, winner), found
        elif most > settings.min_area:
            break
    assert best is not None
    return best


def find_contours(stack: Stack, preset: str | ObserveSettings = "default") -> Contours:
    """The scene's depth edges, one pixel wide, each with its near side."""
    settings = choose(OBSERVE_PRESETS, preset).contours
    ring, confidence, winner = _best_ring(stack, settings)
    if settings.inhibit:
        confidence = inhibited(confidence)
    contours = _chains(clean_up(confidence, settings), confidence, "shadows")
    # The near surface is on the side of the flash whose shadow gave the edge away.
    to_flash = unit_vectors(np.array([stack.flashes[index].angle for index in ring]))
    x, y = contours.points.T
    agreement = (to_flash[winner[y, x]] * unit_vectors(contours.near_side)).sum(axis=1)
    return contours.reverse(contours.sum_by_chain(agreement) < 0)


def drawn_contours(lines: np.ndarray) -> Contours:
    """The middles of the lines in a bool map."""
    return _chains(lines, cv2.GaussianBlur(lines * np.uint8(255), (0, 0), 2), "drawing")


def canny(picture: np.ndarray, settings: CannySettings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A photograph's edges as bool, and its gradient along x and y."""
    smooth = cv2.GaussianBlur(picture, (0, 0), settings.blur)
    along_x, along_y = cv2.spatialGradient(smooth)
    return cv2.Canny(along_x, along_y, settings.low, settings.high, L2gradient=True) > 0, along_x, along_y


def canny_contours(picture: np.ndarray, settings: CannySettings) -> Contours:
    edges, along_x, along_y = canny(picture, settings)
    return _chains(edges, cv2.convertScaleAbs(np.hypot(along_x, along_y)), "canny")
