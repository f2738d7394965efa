"""Contours from a stack's shadows, or from what stands in for them: a drawing, or a photograph's Canny edges."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from occam.shared.contours.canny import canny_edges
from occam.shared.contours.chains import Contours, EdgeSource
from occam.shared.contours.cleanup import clean_up
from occam.shared.contours.photometry import Photometry, measure_photometry
from occam.shared.contours.plausibility import check_plausibility
from occam.shared.contours.quality import quality_flags
from occam.shared.contours.reduction import enlarge_lines, reduce_stack
from occam.shared.contours.registration import in_register, out_of_register, register_frames
from occam.shared.contours.settings import CannySettings, ContourSettings
from occam.shared.contours.shadows import BORDER, find_shadows
from occam.shared.contours.tracing import trace
from occam.shared.errors import OccamError
from occam.shared.stack import Stack

# Shares of impossible points: harmless; too many for frames that are out of register; and too many for any. Highlights,
# and one object's shadow on another's edge, give a still scene some.
_HARMLESS, _MOST_IF_SHAKEN, _MOST_IMPOSSIBLE = 0.05, 0.1, 0.35
# Undoing shake loses the picture's border. Past this share of its height, a whole object could lie there unseen.
_WIDEST_RIM, _SLIGHT_SHAKE_PX = 0.08, 8
# Below this, a shadow is under a pixel wide or is nearly lost in noise.
_FAINT_DROP = 0.2
# No blurred shadow drops as steeply as this. Most scenes have one that does, which saves measuring their focus.
_STEEP_DROP = 0.45


def _chains(pixels: np.ndarray, strength: np.ndarray, source: EdgeSource) -> Contours:
    points, starts = trace(pixels, strength)
    lengths = np.diff(starts)
    contours = Contours(strength.shape, points, starts, np.zeros(len(lengths), np.uint8), source)
    means = contours.sum_by_chain(strength[points[:, 1], points[:, 0]]) / lengths
    return replace(contours, strengths=np.rint(means).astype(np.uint8))


@dataclass(frozen=True, eq=False)
class ContourStages:
    """The contours, and the intermediate results that led to them.

    `stack` and the (H, W) uint8 `confidence` are smaller than the input by the factor `reduction`. `impossible` is the
    share of contour points whose light no still scene gives. `rim` px along the border were lost to shake.
    """

    stack: Stack
    reduction: int
    photometry: Photometry
    confidence: np.ndarray
    contours: Contours
    impossible: float
    rim: int


def _photometry(stack: Stack, settings: ContourSettings) -> Photometry:
    found = measure_photometry(stack) if settings.adapt else Photometry.assumed(stack)
    if settings.ring > len(found.rings):
        raise OccamError(f"contours.ring is {settings.ring}, but the stack has only {len(found.rings)}; 0 uses all")
    return replace(found, rings=[found.rings[settings.ring - 1]]) if settings.ring else found


def _stages(
    stack: Stack, found: Photometry, settings: ContourSettings, shape: tuple[int, int], rim: int = 0
) -> ContourStages:
    """For a stack that was `shape` before it was reduced, less `rim` px along its border."""
    # A ring that shows nothing clearly is too narrow for this scene, and would only hold the wider ones back.
    for narrowest in range(len(found.rings)):
        confidence = find_shadows(stack, replace(found, rings=found.rings[narrowest:]), settings)
        if rim:
            cv2.rectangle(confidence, (0, 0), stack.shape[::-1], 0, 2 * rim + BORDER)
        pixels = clean_up(confidence, settings)
        if confidence.take(pixels).max(initial=0) > 255 * _FAINT_DROP / settings.full_drop:
            break
    factor = shape[0] // stack.shape[0]
    contours = replace(_chains(*enlarge_lines(pixels, confidence, factor), "shadows"), shape=shape)
    checked = check_plausibility(stack, found, contours, factor, whole_chains=not settings.adapt)
    if settings.adapt:
        contours, near_left = contours.cut_to(checked.sound, checked.near_left), checked.near_left[checked.sound]
    else:
        near_left = checked.near_left
    contours = contours.reverse(~near_left[contours.starts[:-1]])
    return ContourStages(stack, factor, found, confidence, contours, checked.impossible, rim)


def _registered(as_taken: ContourStages, settings: ContourSettings) -> ContourStages:
    """The stages after undoing any shake."""
    if in_register(as_taken.stack, as_taken.photometry):
        return as_taken
    # Print that is out of line looks like sharp shadows, so a large stack may have been reduced too little.
    stack = reduce_stack(as_taken.stack, fully=True) if settings.adapt else as_taken.stack
    steady, shake = register_frames(stack, _photometry(stack, settings))
    if not shake:
        return as_taken
    # That print also passed for noise; and along the border, some frames show what others do not.
    in_line = _stages(steady, _photometry(steady, settings), settings, as_taken.contours.shape, math.ceil(shake))
    # A black part and its shadow look like one thing that moves with the flash. Undoing that removes nothing false.
    removed = len(in_line.contours.points) < 0.9 * len(as_taken.contours.points)
    return in_line if removed or as_taken.impossible > _HARMLESS else as_taken


def find_stages(stack: Stack, settings: ContourSettings) -> ContourStages:
    """Find a stack's contours: reduce it, measure its light, find and trace its shadows, undo shake, and judge it."""
    reduced = reduce_stack(stack) if settings.adapt else stack
    stages = _stages(reduced, _photometry(reduced, settings), settings, stack.shape)
    stages = _registered(stages, settings) if settings.steady else stages
    seen, photometry, contours = stages.stack, stages.photometry, stages.contours
    moved = stages.impossible > _MOST_IMPOSSIBLE or stages.rim > _WIDEST_RIM * min(seen.shape)
    if not moved and (stages.impossible > _MOST_IF_SHAKEN or stages.rim > _SLIGHT_SHAKE_PX):
        moved = out_of_register(seen, photometry)
    sharp = contours.strengths.max(initial=0) > 255 * _STEEP_DROP / settings.full_drop
    quality = quality_flags(seen, photometry, contours, stages.reduction, moved=moved, sharp=sharp)
    return replace(stages, contours=replace(stages.contours, quality=quality))


def drawn_contours(lines: np.ndarray) -> Contours:
    """Trace the centre lines of an (H, W) bool drawing."""
    return _chains(np.flatnonzero(lines), cv2.GaussianBlur(lines * np.uint8(255), (0, 0), 2), "drawing")


@lru_cache(maxsize=8)
def _gaussian(sigma: float) -> np.ndarray:
    """`cv2.GaussianBlur` works these out at each call, and with its exact rounding takes half as long again."""
    return cv2.getGaussianKernel(round(6 * sigma + 1) | 1, sigma, cv2.CV_32F)


def canny(picture: np.ndarray, settings: CannySettings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Canny's edges of an (H, W) uint8 picture as bool, and its int16 gradient along x and along y."""
    weights = _gaussian(settings.blur)
    smooth = cv2.sepFilter2D(picture, -1, weights, weights)
    along_x, along_y = cv2.spatialGradient(smooth)
    return canny_edges(along_x, along_y, settings.low, settings.high), along_x, along_y


def canny_contours(picture: np.ndarray, settings: CannySettings) -> Contours:
    """Trace the Canny edges of an (H, W) uint8 picture. Such contours have no near side."""
    edges, along_x, along_y = canny(picture, settings)
    return _chains(np.flatnonzero(edges), cv2.convertScaleAbs(np.hypot(along_x, along_y)), "canny")
