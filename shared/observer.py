"""Makes observations. The rig and training both come through here, so a model sees in use what it saw in training."""

from dataclasses import dataclass

import numpy as np

from occam.shared.channels import Crop
from occam.shared.contours.chains import Contours
from occam.shared.contours.finder import canny_contours, drawn_contours, find_contours
from occam.shared.contours.objects import box_around, split_objects
from occam.shared.features import find_features
from occam.shared.limits import MAX_CONTOUR_POINTS
from occam.shared.observation import Observation
from occam.shared.observe_settings import OBSERVE_PRESETS, ObserveSettings
from occam.shared.pictures import check_grey, to_jpeg
from occam.shared.quality import judge
from occam.shared.settings import choose
from occam.shared.stack import Capture, Stack

# Each chain costs as much on the wire as 18 steps.
_MAX_CHAINS = MAX_CONTOUR_POINTS // 10


@dataclass(frozen=True, eq=False)
class Tracing:
    """A grey photograph, and a bool map of the contours that someone drew for it."""

    picture: np.ndarray
    lines: np.ndarray


def _strongest(contours: Contours) -> Contours:
    order = np.argsort(-contours.strengths.astype(int), kind="stable")[:_MAX_CHAINS]
    keep = np.zeros(len(contours.strengths), bool)
    keep[order] = np.cumsum(np.diff(contours.starts)[order]) <= MAX_CONTOUR_POINTS
    return contours.select(keep)


def _crops(picture: np.ndarray, contours: Contours, longest_side: int) -> list[Crop]:
    crops = []
    for found in split_objects(contours):
        box = box_around(found.points)
        x, y, width, height = map(int, box)
        crops.append(Crop(box, to_jpeg(picture[y : y + height, x : x + width], longest_side=longest_side, quality=85)))
    return crops


def observe(scene: Stack | Tracing | np.ndarray, preset: str | ObserveSettings = "default") -> Observation:
    """What a rig would send for a stack. For a grey uint8 photograph, Canny edges stand in for the contours."""
    settings = choose(OBSERVE_PRESETS, preset)
    if isinstance(scene, Stack):
        picture, found, quality = scene.picture, find_contours(scene, settings), judge(scene)
    elif isinstance(scene, Tracing):
        picture, found, quality = scene.picture, drawn_contours(scene.lines), []
    else:
        check_grey(scene)
        picture, found, quality = scene, canny_contours(scene, settings.canny), []
    contours = _strongest(found)
    if len(contours.points) < len(found.points):
        quality.append("truncated")
    return Observation(
        flashes=tuple(scene.flashes) if isinstance(scene, Stack) else (),
        capture=scene.capture if isinstance(scene, Stack) else Capture(),
        settings=settings,
        quality=tuple(quality),
        contours=contours,
        features=find_features(picture, contours, settings.features) if settings.features.count else None,
        preview=to_jpeg(picture, longest_side=settings.preview, quality=60) if settings.preview else None,
        crop=_crops(picture, contours, settings.crop) if settings.crop else None,
    )
