"""A job's answer, drawn over its scene."""

from collections.abc import Sequence

import cv2
import numpy as np

from occam.host.drawing import in_colour
from occam.host.models.findings import UNCOVERED, UNKNOWN, SceneObject
from occam.shared.image import from_jpeg
from occam.shared.observation.observation import Observation

_CONTOUR, _CLEAR, _COVERED, _STRANGE = (170, 130, 60), (90, 255, 90), (60, 220, 255), (80, 80, 255)
_SUBPIXEL_BITS = 3


def answer_picture(observation: Observation, objects: Sequence[SceneObject]) -> np.ndarray:
    """BGR uint8. Objects are numbered in the order for picking: green if uncovered, else yellow, and red if unknown."""
    grey = from_jpeg(observation.preview) if observation.preview else np.zeros((1, 1), np.uint8)
    page = in_colour(cv2.convertScaleAbs(cv2.resize(grey, observation.shape[::-1]), alpha=0.8))
    page[observation.contours.mask] = _CONTOUR
    size = max(max(observation.shape) / 1280, 0.45)
    colours = [
        _STRANGE if each.label == UNKNOWN else _CLEAR if (each.visible or 0) >= UNCOVERED else _COVERED
        for each in objects
    ]
    for each, colour in zip(objects, colours, strict=True):
        outline = np.rint(np.array(each.outline) * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(page, [outline], True, colour, round(2 * size), cv2.LINE_AA, _SUBPIXEL_BITS)
    for number, (each, colour) in enumerate(zip(objects, colours, strict=True), 1):
        text = f"{number} {each.label}" + ("" if each.label == UNKNOWN else f" {each.score:.2f}")
        (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
        x, y = max(min(round(each.centre[0] - width / 2), page.shape[1] - width), 0), max(round(each.centre[1]), height)
        page[y - height : y + below, x : x + width] //= 3
        cv2.putText(page, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)
    return page
