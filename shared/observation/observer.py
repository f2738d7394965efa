"""Makes observations. The rig and training both come through here, so a model sees in use what it saw in training."""

from dataclasses import dataclass, replace

import numpy as np

from occam.shared.contours.chains import Contours
from occam.shared.contours.finder import canny_contours, drawn_contours, find_stages
from occam.shared.contours.objects import box_around, split_objects
from occam.shared.image import check_grey, to_jpeg
from occam.shared.observation.channels import Crop
from occam.shared.observation.features import find_features
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import OBSERVE_PRESETS, ObserveSettings
from occam.shared.settings import choose
from occam.shared.stack import Capture, Stack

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


def _crops(picture: np.ndarray, contours: Contours, longest_side: int) -> list[Crop]:
    crops = []
    for found in split_objects(contours):
        box = box_around(found.points)
        x, y, width, height = map(int, box)
        crops.append(Crop(box, to_jpeg(picture[y : y + height, x : x + width], longest_side=longest_side, quality=85)))
    return crops


def observe(scene: Stack | AnnotatedPicture | np.ndarray, preset: str | ObserveSettings = "default") -> Observation:
    """What a rig would send for a stack. For a grey uint8 photograph, Canny edges stand in for the contours."""
    settings = choose(OBSERVE_PRESETS, preset)
    if isinstance(scene, Stack):
        picture, found = scene.picture, find_contours(scene, settings)
    elif isinstance(scene, AnnotatedPicture):
        picture, found = scene.picture, drawn_contours(scene.lines)
    else:
        check_grey(scene)
        picture, found = scene, canny_contours(scene, settings.canny)
    contours = _strongest(found, settings.contour_bytes)
    return Observation(
        flashes=tuple(scene.flashes) if isinstance(scene, Stack) else (),
        capture=scene.capture if isinstance(scene, Stack) else Capture(),
        settings=settings,
        contours=contours,
        features=find_features(picture, contours, settings.features) if settings.features.count else None,
        preview=to_jpeg(picture, longest_side=settings.preview, quality=60) if settings.preview else None,
        crop=_crops(picture, contours, settings.crop) if settings.crop else None,
    )


def find_contours(stack: Stack, preset: str | ObserveSettings = "default") -> Contours:
    """The scene's depth edges, one pixel wide, each with its near side."""
    return find_stages(stack, choose(OBSERVE_PRESETS, preset).contours).contours


type Sample = Observation | np.ndarray
"""An observation, or a photograph that has no contours but its Canny edges."""


def as_observation(sample: Sample, settings: ObserveSettings) -> Observation:
    return sample if isinstance(sample, Observation) else observe(sample, settings)
