"""Draws what any model found over its scene."""

from collections.abc import Sequence

import cv2
import numpy as np

from occam.host.drawing import Picture
from occam.host.job.answer import Answer
from occam.host.job.job import JobAnswer
from occam.host.models.classification.classifier import Classification
from occam.host.models.findings import UNCOVERED, UNKNOWN, Detection, LabelledObject, SceneObject
from occam.shared.errors import wrong_type
from occam.shared.image import GREEN, in_colour
from occam.shared.io.samples import Sample, SampleSource, as_observation, as_sample
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import OBSERVE_PRESETS
from occam.shared.stack import Stack

_CONTOUR, _COVERED, _UNTAUGHT = (170, 130, 60), (60, 220, 255), (80, 80, 255)
_FAULT = (255, 90, 255)
_SUBPIXEL_BITS = 3

type Found = JobAnswer | Answer | Classification | Sequence[SceneObject | Detection | LabelledObject]


def _colour(found: SceneObject) -> tuple[int, int, int]:
    if found.label == UNKNOWN:
        return _UNTAUGHT
    if found.faults:
        return _FAULT
    return _COVERED if found.visible is not None and found.visible < UNCOVERED else GREEN


def _write(page: np.ndarray, text: str, at: tuple[float, float], size: float, colour: tuple[int, int, int]) -> None:
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    x, y = max(min(round(at[0] - width / 2), page.shape[1] - width), 0), max(round(at[1]), height)
    page[y - height : y + below, x : x + width] //= 3
    cv2.putText(page, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)


def draw_objects(page: np.ndarray, objects: Sequence[SceneObject]) -> None:
    """Draw objects with their faults and pick points on a BGR picture of the scene's size."""
    size = max(max(page.shape) / 1280, 0.45)
    for each in objects:
        x, y, width, height = each.box
        corners = each.outline or [[x, y], [x + width, y], [x + width, y + height], [x, y + height]]
        outline = np.rint(np.array(corners) * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(page, [outline], True, _colour(each), round(2 * size), cv2.LINE_AA, _SUBPIXEL_BITS)
        if each.pick:
            x, y = map(round, each.pick.pixel)
            cv2.drawMarker(
                page,
                (x, y),
                GREEN if each.pick.clear else _UNTAUGHT,
                cv2.MARKER_CROSS,
                round(30 * size),
                round(3 * size),
            )
    for number, each in enumerate(objects, 1):
        _write(
            page,
            f"{number} {each.label}" + ("" if each.label == UNKNOWN else f" {each.score:.2f}"),
            each.centre,
            size,
            _colour(each),
        )
        for fault in each.faults:
            x, y, width, height = (round(side) for side in fault.box)
            cv2.rectangle(page, (x - 4, y - 4), (x + width + 4, y + height + 4), _FAULT, round(4 * size))
            _write(page, str(fault), (fault.centre[0], y - 10), size, _FAULT)


def scene_page(scene: Sample, grey: np.ndarray | None = None) -> np.ndarray:
    """A scene as BGR at its full size, with any contours: from a `grey` picture, or else from its own."""
    grey = (scene.picture if isinstance(scene, Observation) else scene) if grey is None else grey
    page = in_colour(cv2.convertScaleAbs(cv2.resize(grey, scene.shape[::-1]), alpha=0.8))
    if isinstance(scene, Observation):
        page[scene.contours.mask] = _CONTOUR
    return page


def draw(sample: SampleSource, found: Found | None = None) -> Picture:
    """Draw a sample at its full size, with what `run`, `classify` or `detect` found in it.

    Objects are numbered in their order: green if uncovered, yellow if covered, and red if unknown. Faults are
    boxed in magenta. With nothing
    `found`, the contours are coloured by the direction of their near side.
    """
    settings = OBSERVE_PRESETS["default"]
    scene = as_sample(sample, settings)
    grey = sample.picture if isinstance(sample, Stack) else scene.picture if isinstance(scene, Observation) else scene
    if found is None:
        return Picture(as_observation(scene, settings).contours.overlay(grey))
    objects = getattr(found, "objects", found)
    if not (
        isinstance(objects, Sequence)
        and all(isinstance(each, SceneObject | Detection | LabelledObject) for each in objects)
    ):
        raise wrong_type("what run, classify or detect returned", found)
    draw_objects(
        page := scene_page(scene, grey),
        [each if isinstance(each, SceneObject) else SceneObject.of(each) for each in objects],
    )
    return Picture(page)
