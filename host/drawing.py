"""Pictures for people, all BGR uint8: contours over the scene, and sheets of captioned panels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, override

import cv2
import numpy as np

from occam.shared.contours.chains import Contours
from occam.shared.contours.cleanup import candidates
from occam.shared.contours.finder import ContourStages, find_stages
from occam.shared.contours.masks import object_mask
from occam.shared.contours.objects import split_objects
from occam.shared.contours.settings import ContourSettings
from occam.shared.errors import wrong_type
from occam.shared.image import GREEN, hues, in_colour, inline_png, resize, to_8_bits
from occam.shared.io.pictures import write_picture
from occam.shared.observation.settings import OBSERVE_PRESETS, ObserveSettings
from occam.shared.settings import choose
from occam.shared.stack import Stack

_CAPTION_HEIGHT, _GUTTER = 24, 4
_MOST_RATIOS = 16


@dataclass(frozen=True, eq=False, repr=False)
class Picture:
    """A drawing. A notebook shows it inline, and `numpy.asarray` gives it as height x width x 3, RGB uint8."""

    bgr: np.ndarray

    def save(self, path: str | Path) -> None:
        """Write it in the format that the name's ending says."""
        write_picture(Path(path), self.bgr)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.bgr[..., ::-1], dtype, copy=copy)

    @override
    def __repr__(self) -> str:
        return f"<Picture {self.bgr.shape[1]}x{self.bgr.shape[0]}>"

    def _repr_png_(self) -> bytes:
        return inline_png(self.bgr)


def sheet(panels: Sequence[tuple[str, np.ndarray]], *, side: int, columns: int) -> np.ndarray:
    """Lay captioned pictures out in rows, each scaled to `side` px along its longer side."""
    pictures = [in_colour(resize(picture, side / max(picture.shape[:2]))) for _, picture in panels]
    height = max(len(picture) for picture in pictures) + _CAPTION_HEIGHT + _GUTTER
    page = np.full((math.ceil(len(panels) / columns), min(columns, len(panels)), height, side + _GUTTER, 3), 32, "u1")
    for cell, (caption, _), picture in zip(page.reshape(-1, *page.shape[2:]), panels, pictures, strict=False):
        cv2.putText(cell, caption, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
        cell[_CAPTION_HEIGHT : _CAPTION_HEIGHT + len(picture), : picture.shape[1]] = picture
    return page.swapaxes(1, 2).reshape(len(page) * height, -1, 3)


def masked(picture: np.ndarray, contours: Contours) -> np.ndarray:
    """Tint the largest object's mask green, over a dimmed grey picture of any size."""
    page = in_colour(cv2.convertScaleAbs(picture, alpha=0.7))
    for found in split_objects(contours)[:1]:
        mask = cv2.resize(object_mask(found).view(np.uint8), picture.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        page[mask] = page[mask] // 2 + np.array(GREEN, np.uint8) // 2
    return page


def shadow_pictures(stack: Stack) -> Iterator[np.ndarray]:
    """Each flash's ratio image, as (H, W) uint8: its share of the most light that any gives. Only shadows are dark."""
    lit = [cv2.subtract(to_8_bits(frame, stack.white), to_8_bits(stack.dark, stack.white)) for frame in stack.frames]
    full = np.max(lit, axis=0) + np.float32(2)
    return (cv2.convertScaleAbs((own + np.float32(2)) / full, alpha=255) for own in lit)


def stages_sheet(stages: ContourStages, settings: ContourSettings) -> np.ndarray:
    """Draw every step from the frames to the objects' masks."""
    stack, contours, side = stages.stack, stages.contours, 480
    masks = np.zeros((*contours.shape, 3), np.uint8)
    for index, found in enumerate(split_objects(contours)):
        masks[object_mask(found)] = hues(np.array([137 * index]))[0]
    shadows = zip(stack.flashes[:_MOST_RATIOS], shadow_pictures(stack), strict=False)
    ratios = [(f"shadows of {flash}", own) for flash, own in shadows]
    steps = {
        "ambient": to_8_bits(stack.dark, stack.white),
        "without shadows": stack.picture,
        "confidence": cv2.convertScaleAbs(stages.confidence, alpha=2 * settings.full_drop),
        "candidates": candidates(stages.confidence, settings) * np.uint8(255),
        "contours": contours.mask * np.uint8(255),
        "near sides": contours.overlay(stack.picture, side),
        "distance map": cv2.convertScaleAbs(np.minimum(contours.distance * 2048 / max(contours.shape), 255)),
        "objects": masks,
    }
    return sheet([*ratios, *steps.items()], side=side, columns=4)


def draw_stages(stack: Stack, preset: str | ObserveSettings = "default", **changes: Any) -> Picture:
    """Draw every step from a stack's frames to its objects' masks. The settings are as for `find_contours`."""
    if not isinstance(stack, Stack):
        raise wrong_type("a Stack", stack)
    settings = choose(OBSERVE_PRESETS, preset, changes).contours
    return Picture(stages_sheet(find_stages(stack, settings), settings))
