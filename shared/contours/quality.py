"""What was wrong with a capture, in words that say what to change."""

import cv2
import numpy as np

from occam.shared.contours.chains import Contours
from occam.shared.contours.focus import is_blurred
from occam.shared.contours.photometry import Photometry
from occam.shared.contours.wiring import Miswiring, check_wiring
from occam.shared.image import white_level
from occam.shared.stack import Flash, Stack

_SIDES = {0.0: "right", 90.0: "up", 180.0: "left", 270.0: "down"}
_MOVED_LEVEL, _MOVED_SHARE = 0.1, 0.002


def differ(first: np.ndarray, second: np.ndarray, share: float = _MOVED_SHARE) -> bool:
    """Whether more than `share` of two pictures is unlike, beyond noise and a change in the light as a whole."""
    step = max(min(first.shape) // 240, 1)
    these, those = (cv2.blur(each[::step, ::step].astype(np.float32), (3, 3)) for each in (first, second))
    those = those * np.float32(these.mean() / max(float(those.mean()), 1e-3))
    least = _MOVED_LEVEL * max(2 * float(these.mean()), white_level(first) / 5)
    return bool(np.mean(np.abs(these - those) > least) > share)


def _flash_name(flash: Flash) -> str:
    return _SIDES.get(flash.angle % 360, f"{flash.angle:g} degrees")


def _exposure_flags(stack: Stack, photometry: Photometry) -> dict[str, str]:
    step = max(min(stack.shape) // 48, 1)
    brightest = stack.frames[photometry.rings[0], ::step, ::step].max(axis=0)
    advice = {}
    if np.count_nonzero(brightest > 0.99 * stack.white) > 0.1 * brightest.size:
        advice["clipped"] = "much of the picture is clipped: shorten the exposure"
    if np.count_nonzero(brightest > 0.08 * stack.white) < 0.01 * brightest.size:
        advice["too_dark"] = "the picture is too dark: take any cap off the lens, lengthen the exposure or move closer"
    elif stack.dark[::step, ::step].sum() > 0.8 * brightest.sum():
        advice["weak_flash"] = "the flashes add little to the ambient light: shade the scene or move closer"
    elif photometry.dead:
        leds = ", ".join(str(stack.flashes[index]) for index in photometry.dead)
        advice["dead_led"] = f"no light came from the LED at {leds}: check it and its wiring"
    return advice


def _wiring_flags(stack: Stack, found: Miswiring) -> dict[str, str]:
    if found.alike:
        first, second = (stack.flashes[index] for index in found.alike[0])
        frames = "the flashes' frames are" if len(found.alike) > 1 else f"the frames at {first} and at {second} are"
        return {
            "same_frames": f"{frames} the same picture: check for a stuck counter, a frozen camera or a copied file"
        }
    if found.misnamed:
        names = [[_flash_name(stack.flashes[index]) for index in pair] for pair in found.misnamed]
        what = f"the {' and '.join(names[0])} frames are swapped"
        if len(names) > 2:
            what = "the frames are mixed up (" + ", ".join(f"{name} was lit from {true}" for name, true in names) + ")"
        return {"swapped": f"{what}: name each file for where its flash was, or on a rig run `occam device calibrate`"}
    return {}


def quality_flags(
    stack: Stack, photometry: Photometry, contours: Contours, reduction: int, *, moved: bool, sharp: bool
) -> dict[str, str]:
    """What was wrong with a capture, as advice by flag. It is empty for a good one.

    `stack` is smaller than the contours' picture by `reduction`. `moved` says that its frames seem not to be of one
    still scene, which is reported only if nothing else explains it. `sharp` says that it is known to be in focus.
    """
    advice = _exposure_flags(stack, photometry)
    if advice.keys() & {"too_dark", "weak_flash"}:
        return advice
    advice |= _wiring_flags(stack, check_wiring(stack, photometry, contours, reduction))
    if (moved and "swapped" not in advice) or any(differ(own[0], later) for own in stack.visible for later in own[1:]):
        advice["motion"] = "something moved between frames, so some contours are false: hold rig and scene still"
    if not sharp and is_blurred(stack, photometry.rings[0], contours.points // reduction):
        advice["blurred"] = "the picture is out of focus: focus the lens on the objects, and check that it is clean"
    return advice
