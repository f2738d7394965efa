"""Observations and samples as the page draws them."""

import base64
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from occam.host.drawing import masked
from occam.host.job.answer import Answer
from occam.host.outputs.stats import Latest
from occam.shared.image import to_jpeg
from occam.shared.io.samples import as_observation
from occam.shared.observation.settings import OBSERVE_PRESETS

_THUMBNAIL_SIDE = 320
_MOST_POINTS = 20_000


class ResultView(msgspec.Struct):
    """A result to draw. Each contour is x, y, x, y and so on, and `preview` is a data URL."""

    id: int
    answer: Answer
    age_s: float | None = None
    width: int = 0
    height: int = 0
    preview: str | None = None
    contours: list[list[int]] = []
    features: list[list[int]] = []


def data_url(jpeg: bytes) -> str:
    """A JPEG as a picture's address."""
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def result_view(result: Latest) -> ResultView:
    """A result as the page draws it. With no observation, it has only the answer."""
    if (observation := result.observation) is None:
        return ResultView(result.id, result.answer, result.age_s)
    contours, features = observation.contours, observation.features
    step = max(len(contours.points) // _MOST_POINTS, 2)
    chains = [chain for chain in np.split(contours.points, contours.starts[1:-1]) if len(chain)]
    lines = [[*chain[::step].ravel().tolist(), *chain[-1].tolist()] for chain in chains]
    points = features.points[:_MOST_POINTS].round().astype(int).tolist() if features else []
    preview = data_url(observation.preview) if observation.preview else None
    return ResultView(result.id, result.answer, result.age_s, *observation.shape[::-1], preview, lines, points)


@lru_cache(maxsize=512)
def _thumbnail(path: Path, _changed_ns: int) -> bytes:
    observation = as_observation(path, OBSERVE_PRESETS["default"])
    return to_jpeg(masked(observation.picture, observation.contours), longest_side=_THUMBNAIL_SIDE, quality=85)


def thumbnail(sample: Path) -> bytes:
    """A JPEG of the sample, with the mask that training will use."""
    return _thumbnail(sample, sample.stat().st_mtime_ns)
