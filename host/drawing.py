"""Pictures for people, all BGR uint8: contours over the scene, and sheets of captioned panels."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from occam.shared.contours.chains import Contours
from occam.shared.contours.cleanup import candidates
from occam.shared.contours.finder import ContourStages
from occam.shared.contours.masks import object_mask
from occam.shared.contours.objects import split_objects
from occam.shared.contours.settings import ContourSettings
from occam.shared.image import resize, to_8_bits
from occam.shared.stack import Stack

_CAPTION_HEIGHT, _GUTTER = 24, 4
_MOST_RATIOS = 16
_GREEN = (90, 255, 90)


def in_colour(picture: np.ndarray) -> np.ndarray:
    return picture.copy() if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)


def hues(degrees: np.ndarray) -> np.ndarray:
    """A bright colour for each angle."""
    wheel = np.column_stack([np.arange(180), np.full((180, 2), (200, 255))]).astype(np.uint8)
    return np.asarray(cv2.cvtColor(wheel[None], cv2.COLOR_HSV2BGR)[0, degrees.astype(int) % 360 // 2])


def overlay(picture: np.ndarray, contours: Contours, *, width: int = 1) -> np.ndarray:
    """Contours over a dimmed picture, coloured by the way to their near side where that is known."""
    known = contours.source == "shadows"
    lines = np.zeros((*contours.shape, 3), np.uint8)
    lines[contours.points[:, 1], contours.points[:, 0]] = hues(contours.near_side) if known else _GREEN
    lines = np.asarray(cv2.dilate(lines, np.ones((width, width), np.uint8)))
    return np.where(lines.any(axis=2, keepdims=True), lines, in_colour(cv2.convertScaleAbs(picture, alpha=0.7)))


def sheet(panels: Sequence[tuple[str, np.ndarray]], *, side: int, columns: int) -> np.ndarray:
    """Captioned pictures in rows, each scaled to `side` px along its longer side."""
    pictures = [in_colour(resize(picture, side / max(picture.shape[:2]))) for _, picture in panels]
    height = max(len(picture) for picture in pictures) + _CAPTION_HEIGHT + _GUTTER
    page = np.full((math.ceil(len(panels) / columns), min(columns, len(panels)), height, side + _GUTTER, 3), 32, "u1")
    for cell, (caption, _), picture in zip(page.reshape(-1, *page.shape[2:]), panels, pictures, strict=False):
        cv2.putText(cell, caption, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
        cell[_CAPTION_HEIGHT : _CAPTION_HEIGHT + len(picture), : picture.shape[1]] = picture
    return page.swapaxes(1, 2).reshape(len(page) * height, -1, 3)


def masked(picture: np.ndarray, contours: Contours) -> np.ndarray:
    """The largest object's mask, tinted green over a dimmed picture of any size."""
    page = in_colour(cv2.convertScaleAbs(picture, alpha=0.7))
    for found in split_objects(contours)[:1]:
        mask = cv2.resize(object_mask(found).view(np.uint8), picture.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        page[mask] = page[mask] // 2 + np.array(_GREEN, np.uint8) // 2
    return page


def shadow_pictures(stack: Stack) -> Iterator[np.ndarray]:
    """Each flash's light as a share of the most that any gives, so that only its shadows are dark."""
    lit = [cv2.subtract(to_8_bits(frame, stack.white), to_8_bits(stack.dark, stack.white)) for frame in stack.frames]
    full = np.max(lit, axis=0) + np.float32(2)
    return (cv2.convertScaleAbs((own + np.float32(2)) / full, alpha=255) for own in lit)


def stages_sheet(stages: ContourStages, settings: ContourSettings) -> np.ndarray:
    """Every step from the frames to the objects' masks."""
    stack, contours, side = stages.stack, stages.contours, 480
    masks = np.zeros((*contours.shape, 3), np.uint8)
    for index, found in enumerate(split_objects(contours)):
        masks[object_mask(found)] = hues(np.array([137 * index]))[0]
    picture = cv2.resize(stack.picture, contours.shape[::-1])
    shadows = zip(stack.flashes[:_MOST_RATIOS], shadow_pictures(stack), strict=False)
    ratios = [(f"shadows of {flash}", own) for flash, own in shadows]
    steps = {
        "ambient": to_8_bits(stack.dark, stack.white),
        "without shadows": stack.picture,
        "confidence": cv2.convertScaleAbs(stages.confidence, alpha=2 * settings.full_drop),
        "candidates": candidates(stages.confidence, settings) * np.uint8(255),
        "contours": contours.mask * np.uint8(255),
        "near sides": overlay(picture, contours, width=math.ceil(max(contours.shape) / side)),
        "distance map": cv2.convertScaleAbs(np.minimum(contours.distance * 2048 / max(contours.shape), 255)),
        "objects": masks,
    }
    return sheet([*ratios, *steps.items()], side=side, columns=4)
