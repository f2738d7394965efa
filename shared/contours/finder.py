"""Contours from a stack's shadows, or from what stands in for them: a drawing, or a photograph's Canny edges."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from occam.shared.contours.chains import Contours, EdgeSource
from occam.shared.contours.cleanup import clean_up
from occam.shared.contours.quality import judge
from occam.shared.contours.shadows import BORDER, FACINGS, Shadows, find_shadows
from occam.shared.contours.shake import Steadied, steadied
from occam.shared.contours.survey import Survey, halvings, survey
from occam.shared.contours.tracing import trace
from occam.shared.errors import OccamError
from occam.shared.observe_settings import OBSERVE_PRESETS, CannySettings, ContourSettings, ObserveSettings
from occam.shared.settings import choose
from occam.shared.stack import Stack


def _chains(pixels: np.ndarray, strength: np.ndarray, source: EdgeSource) -> Contours:
    points, starts = trace(pixels, strength)
    lengths = np.diff(starts)
    contours = Contours(strength.shape, points, starts, np.zeros(len(lengths), np.uint8), source)
    means = contours.sum_by_chain(strength[points[:, 1], points[:, 0]]) / lengths
    return replace(contours, strengths=np.rint(means).astype(np.uint8))


@dataclass(frozen=True, eq=False)
class Stages:
    """The contours, and the steps that led to them. `stack` and `shadows` are smaller than the input by `reduction`."""

    stack: Stack
    reduction: int
    shadows: Shadows
    contours: Contours


def _halved(stack: Stack) -> Stack:
    height, width = stack.shape[0] // 2, stack.shape[1] // 2
    halves = np.empty((len(stack.frames) + 1, height, width), stack.frames.dtype)
    for frame, half in zip([*stack.frames, stack.dark], halves, strict=True):
        cv2.resize(frame[: 2 * height, : 2 * width], (width, height), half, interpolation=cv2.INTER_AREA)
    return replace(stack, frames=halves[:-1], ambient=halves[-1])


def _enlarged(pixels: np.ndarray, confidence: np.ndarray, factor: int) -> tuple[np.ndarray, np.ndarray]:
    """Lines found in a reduced stack, as bands at full size; and the confidence whose ridge they are thinned to."""
    if factor == 1:
        return pixels, confidence
    lines = np.zeros_like(confidence)
    lines.put(pixels, 255)
    bands, strength = (cv2.resize(picture, None, None, factor, factor) for picture in (lines, confidence))
    return np.flatnonzero(bands > 100), strength


def _surveyed(stack: Stack, settings: ContourSettings) -> Survey:
    found = survey(stack) if settings.adapt else Survey.assumed(stack)
    if settings.ring > len(found.rings):
        raise OccamError(f"contours.ring is {settings.ring}, but the stack has only {len(found.rings)}; 0 uses all")
    return replace(found, rings=[found.rings[settings.ring - 1]]) if settings.ring else found


def find_stages(stack: Stack, settings: ContourSettings) -> Stages:
    shape, factor = stack.shape, 1
    for _ in range(halvings(stack) if settings.adapt else 0):
        stack, factor = _halved(stack), 2 * factor
    found = _surveyed(stack, settings)
    stack, shake, settled = steadied(stack, found) if settings.steady else Steadied(stack)
    if shake:
        # Print that was out of line will have passed for noise.
        found = _surveyed(stack, settings)
    shadows = find_shadows(stack, found, settings)
    if rim := math.ceil(shake):
        # Along the border, some frames show what others do not.
        cv2.rectangle(shadows.confidence, (0, 0), stack.shape[::-1], 0, 2 * rim + BORDER)
    pixels = clean_up(shadows.confidence, settings)
    contours = replace(_chains(*_enlarged(pixels, shadows.confidence, factor), "shadows"), shape=shape)
    x, y = (contours.points // factor).T
    (to_x, to_y), (run_x, run_y) = FACINGS.take(shadows.facing[y, x], axis=0).T, contours.tangents.T
    contours = contours.reverse(contours.sum_by_chain(to_x * run_y - to_y * run_x) < 0)
    return Stages(stack, factor, shadows, replace(contours, quality=judge(stack, found, contours, settled=settled)))


def find_contours(stack: Stack, preset: str | ObserveSettings = "default") -> Contours:
    """The scene's depth edges, one pixel wide, each with its near side."""
    return find_stages(stack, choose(OBSERVE_PRESETS, preset).contours).contours


def drawn_contours(lines: np.ndarray) -> Contours:
    """The middles of the lines in a bool map."""
    return _chains(np.flatnonzero(lines), cv2.GaussianBlur(lines * np.uint8(255), (0, 0), 2), "drawing")


def canny(picture: np.ndarray, settings: CannySettings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A photograph's edges as bool, and its gradient along x and y."""
    smooth = cv2.GaussianBlur(picture, (0, 0), settings.blur)
    along_x, along_y = cv2.spatialGradient(smooth)
    return cv2.Canny(along_x, along_y, settings.low, settings.high, L2gradient=True) > 0, along_x, along_y


def canny_contours(picture: np.ndarray, settings: CannySettings) -> Contours:
    edges, along_x, along_y = canny(picture, settings)
    return _chains(np.flatnonzero(edges), cv2.convertScaleAbs(np.hypot(along_x, along_y)), "canny")
