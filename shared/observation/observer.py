"""Makes observations. The rig and training both come through here, so a model sees in use what it saw in training."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from occam.shared.contours.chains import Contours
from occam.shared.contours.finder import canny_contours, drawn_contours, find_stages
from occam.shared.errors import wrong_type
from occam.shared.image import as_photograph
from occam.shared.observation.channels import OPTIONAL_CHANNELS, Scene
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import OBSERVE_PRESETS, ObserveSettings
from occam.shared.settings import choose
from occam.shared.stack import Capture, Flash, Stack

_CHAIN_BYTES, _STEP_BYTES = 9, 0.5
_TRUNCATED = {"truncated": "the scene has too many contours, so the weakest were left out: raise contour_bytes"}


@dataclass(frozen=True, eq=False)
class AnnotatedPicture:
    """A grey photograph, and a bool map of the contours that someone drew for it."""

    picture: np.ndarray
    lines: np.ndarray


def _strongest(contours: Contours, most_bytes: int) -> Contours:
    costs = _CHAIN_BYTES + _STEP_BYTES * np.diff(contours.starts)
    if costs.sum() <= most_bytes:
        return contours
    order = np.argsort(-contours.strengths.astype(int), kind="stable")
    keep = np.zeros(len(costs), bool)
    keep[order] = np.cumsum(costs[order]) <= most_bytes
    return replace(contours.select(keep), quality=contours.quality | _TRUNCATED)


def find_contours(stack: Stack, preset: str | ObserveSettings = "default", **changes: Any) -> Contours:
    """Find a stack's occluding contours: its depth edges, one pixel wide, each with its near side.

    `preset` is "default" or "paper". Keywords change its settings, as in `contours={"threshold": 20}`.
    """
    if not isinstance(stack, Stack):
        raise wrong_type("a Stack, from read_stack or Stack(frames, flashes); for one picture, use observe", stack)
    return find_stages(stack, choose(OBSERVE_PRESETS, preset, changes).contours).contours


def observe(
    scene: Stack | AnnotatedPicture | np.ndarray, preset: str | ObserveSettings = "default", **changes: Any
) -> Observation:
    """Make the observation that a rig would send for a stack.

    Parameters
    ----------
    scene : Stack, or (H, W) or (H, W, 3) array
        For a single picture, Canny edges stand in for the contours.
    preset : "default" or "paper"
    **changes
        Settings, as in `preview=0` or `contours={"threshold": 20}`.
    """
    chosen, flashes, capture = choose(OBSERVE_PRESETS, preset, changes), list[Flash](), Capture()
    stages = None
    if isinstance(scene, Stack):
        stages = find_stages(scene, chosen.contours)
        picture, found, flashes, capture = scene.picture, stages.contours, [*scene.flashes], scene.capture
    elif isinstance(scene, AnnotatedPicture):
        picture, found = scene.picture, drawn_contours(scene.lines)
    else:
        picture = as_photograph(scene)
        found = canny_contours(picture, chosen.canny)
    contours = _strongest(found, chosen.contour_bytes)
    values = {kind.NAME: kind.compute(Scene(picture, contours, stages), chosen) for kind in OPTIONAL_CHANNELS}
    sent = {name: value for name, value in values.items() if value is not None}
    return Observation(tuple(flashes), capture, chosen, contours, sent)
