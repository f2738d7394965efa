"""Observations and stacks as the page draws them."""

import base64
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from occam.host.drawing import masked, shadow_pictures
from occam.host.job.answer import Answer
from occam.shared.image import to_8_bits, to_jpeg
from occam.shared.io.samples import as_observation
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import OBSERVE_PRESETS
from occam.shared.stack import Stack

_FRAME_SIDE, _THUMBNAIL_SIDE = 720, 320
_MOST_POINTS = 20_000


class ResultView(msgspec.Struct):
    """A result to draw. Each contour is x, y, x, y and so on, and `preview` is a data URL."""

    id: int
    answer: Answer
    width: int = 0
    height: int = 0
    preview: str | None = None
    contours: list[list[int]] = []
    features: list[list[int]] = []


class RawFrame(msgspec.Struct):
    """One frame of a stack and its ratio image, as data URLs."""

    caption: str
    frame: str
    shadows: str | None


def _data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def result_view(number: int, answer: Answer, observation: Observation | None) -> ResultView:
    """A result as the page draws it. With no observation, it has only the answer."""
    if observation is None:
        return ResultView(number, answer)
    contours, features = observation.contours, observation.features
    step = max(len(contours.points) // _MOST_POINTS, 2)
    chains = [chain for chain in np.split(contours.points, contours.starts[1:-1]) if len(chain)]
    lines = [[*chain[::step].ravel().tolist(), *chain[-1].tolist()] for chain in chains]
    points = features.points[:_MOST_POINTS].round().astype(int).tolist() if features else []
    preview = _data_url(observation.preview) if observation.preview else None
    return ResultView(number, answer, *observation.shape[::-1], preview, lines, points)


def raw_frames(stack: Stack) -> list[RawFrame]:
    """Each of a stack's frames with its shadows, and then the ambient one."""

    def shown(picture: np.ndarray) -> str:
        return _data_url(to_jpeg(picture, longest_side=_FRAME_SIDE, quality=85))

    flashes = zip(stack.flashes, stack.frames, shadow_pictures(stack), strict=True)
    frames = [RawFrame(str(flash), shown(to_8_bits(frame, stack.white)), shown(own)) for flash, frame, own in flashes]
    return [*frames, RawFrame("no flash", shown(to_8_bits(stack.dark, stack.white)), None)]


@lru_cache(maxsize=512)
def _thumbnail(path: Path, _changed_ns: int) -> bytes:
    observation = as_observation(path, OBSERVE_PRESETS["default"])
    return to_jpeg(masked(observation.picture, observation.contours), longest_side=_THUMBNAIL_SIDE, quality=85)


def thumbnail(sample: Path) -> bytes:
    """A JPEG of the sample, with the mask that training will use."""
    return _thumbnail(sample, sample.stat().st_mtime_ns)
