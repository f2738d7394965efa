"""What was wrong with a capture, in words that say what to change."""

import numpy as np

from occam.shared.contours.chains import Contours, unit_vectors
from occam.shared.contours.survey import Survey
from occam.shared.stack import Stack

_CHECKED_POINTS, _FEWEST_CHECKED = 256, 16
# Gloss, and one object's shadow on another's edge, give a still scene some impossible points too.
_MOST_IMPOSSIBLE, _MOST_IMPOSSIBLE_IF_UNSETTLED = 0.18, 0.08


def _impossible_share(stack: Stack, survey: Survey, contours: Contours) -> float:
    """The share of contour points that no still scene gives: their far side is dark even under flashes on that side."""
    some = np.s_[:: len(contours.points) // _CHECKED_POINTS + 1]
    ring, (run_x, run_y) = survey.rings[0], contours.tangents[some].T
    away = np.column_stack([-run_y, run_x]) / np.maximum(np.hypot(run_x, run_y), 1)[:, None]
    beyond = contours.points[some] // (contours.shape[0] // stack.shape[0]) + np.rint(1.5 * away).astype(int)
    x, y = np.clip(beyond, 0, np.array(stack.shape[::-1]) - 1).T
    seen = stack.frames[np.array(ring)[:, None], y, x].astype(np.float32)
    light = (seen - stack.dark[y, x]) * survey.gains[ring, None]
    must_be_lit = unit_vectors(np.array([stack.flashes[index].angle for index in ring])) @ away.T > 0.3
    noise = np.sqrt(2 * (survey.noise[0] + survey.noise[1] * seen))
    impossible = (must_be_lit & (light < 0.9 * light.max(axis=0) - 3 * noise)).any(axis=0)
    return float(impossible.sum() / max(len(impossible), _FEWEST_CHECKED))


def judge(stack: Stack, survey: Survey, contours: Contours, *, settled: bool) -> dict[str, str]:
    """Advice by flag; none for a good capture. `settled` is false if the frames could not be brought into line."""
    step = max(min(stack.shape) // 48, 1)
    brightest = stack.frames[survey.rings[0], ::step, ::step].max(axis=0)
    advice = {}
    if np.count_nonzero(brightest > 0.99 * stack.white) > 0.1 * brightest.size:
        advice["clipped"] = "much of the picture is clipped: shorten the exposure"
    if np.count_nonzero(brightest > 0.08 * stack.white) < 0.01 * brightest.size:
        advice["too_dark"] = "the picture is too dark: lengthen the exposure or move closer"
    if stack.dark[::step, ::step].sum() > 0.8 * brightest.sum():
        advice["weak_flash"] = "the flashes add little to the ambient light: shade the scene or move closer"
    elif survey.dead:
        leds = ", ".join(str(stack.flashes[index]) for index in survey.dead)
        advice["dead_led"] = f"no light came from the LED at {leds}: check it and its wiring"
    if _impossible_share(stack, survey, contours) > (_MOST_IMPOSSIBLE if settled else _MOST_IMPOSSIBLE_IF_UNSETTLED):
        advice["motion"] = "something moved between frames, so some contours are false: hold rig and scene still"
    return advice
