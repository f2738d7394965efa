"""What was wrong with a capture, in words that say what to change."""

import cv2
import numpy as np

from occam.shared.contours.photometry import Photometry
from occam.shared.image import white_level
from occam.shared.stack import Stack

# Highlights, and one object's shadow on another's edge, give a still scene some impossible points too.
_MOST_IMPOSSIBLE = 0.35
_MOVED_LEVEL, _MOVED_SHARE = 0.1, 0.002


def differ(first: np.ndarray, second: np.ndarray, share: float = _MOVED_SHARE) -> bool:
    """Whether more than `share` of two pictures is unlike, beyond noise and a change in the light as a whole."""
    step = max(min(first.shape) // 240, 1)
    these, those = (cv2.blur(each[::step, ::step].astype(np.float32), (3, 3)) for each in (first, second))
    those = those * np.float32(these.mean() / max(float(those.mean()), 1e-3))
    least = _MOVED_LEVEL * max(2 * float(these.mean()), white_level(first) / 5)
    return bool(np.mean(np.abs(these - those) > least) > share)


def quality_flags(stack: Stack, photometry: Photometry, impossible: float) -> dict[str, str]:
    """What was wrong with a capture, as advice by flag. It is empty for a good one."""
    step = max(min(stack.shape) // 48, 1)
    brightest = stack.frames[photometry.rings[0], ::step, ::step].max(axis=0)
    advice = {}
    if np.count_nonzero(brightest > 0.99 * stack.white) > 0.1 * brightest.size:
        advice["clipped"] = "much of the picture is clipped: shorten the exposure"
    if np.count_nonzero(brightest > 0.08 * stack.white) < 0.01 * brightest.size:
        advice["too_dark"] = "the picture is too dark: lengthen the exposure or move closer"
    if stack.dark[::step, ::step].sum() > 0.8 * brightest.sum():
        advice["weak_flash"] = "the flashes add little to the ambient light: shade the scene or move closer"
    elif photometry.dead:
        leds = ", ".join(str(stack.flashes[index]) for index in photometry.dead)
        advice["dead_led"] = f"no light came from the LED at {leds}: check it and its wiring"
    if impossible > _MOST_IMPOSSIBLE or any(differ(own[0], later) for own in stack.visible for later in own[1:]):
        advice["motion"] = "something moved between frames, so some contours are false: hold rig and scene still"
    return advice
