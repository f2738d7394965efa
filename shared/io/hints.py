"""Tells the user of files that are passed over, or that may not be taken as they were meant."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from occam.shared.errors import OccamError
from occam.shared.io.pictures import is_picture, opened

log = logging.getLogger(__name__)

_MOST_NAMED = 20
_LITTER = {"thumbs.db", "desktop.ini"}
_FEWEST_FRAMES, _MOST_FRAMES, _SAME_SCENE = 4, 9, 0.75
_HOW_TO_NAME = (
    "put them in a folder, named left, right, up and down for where the flash was, or list them in stack.toml"
)


@lru_cache(maxsize=1024)
def mention(message: str) -> None:
    """Log a warning once, however often its folder is listed."""
    log.warning("%s", "".join(each if each.isprintable() else "?" for each in message))


def mention_left_out(files: Sequence[Path], why: str) -> None:
    """Name files of one folder that are not read."""
    if names := [path.name for path in files if path.name.lower() not in _LITTER]:
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        mention(f"{files[0].parent}: left out, {why}: {', '.join(names[:_MOST_NAMED])}{more}")


def _glimpse(path: Path) -> np.ndarray:
    with opened(path) as image:
        image.draft("L", (64, 64))
        small = np.asarray(image.convert("F").resize((64, 48), reducing_gap=2))
    # Without the slope of the light, which differs from flash to flash.
    detail = (small - cv2.blur(small, (9, 9))).ravel()
    return np.asarray(detail / max(float(np.linalg.norm(detail)), 1e-6))


def mention_if_a_stack(samples: Sequence[Path]) -> None:
    """Say how to name a few photographs as a stack, if they all show one scene."""
    if not (_FEWEST_FRAMES <= len(samples) <= _MOST_FRAMES and all(map(is_picture, samples))):
        return
    with suppress(OccamError):
        # The first or the last may be the frame with no flash.
        middle = _glimpse(samples[1])
        if all(middle @ _glimpse(path) > _SAME_SCENE for path in samples[2:_FEWEST_FRAMES]):
            names = f"{samples[0]} to {samples[-1].name}"
            mention(
                f"{names} show one scene, but are taken as separate photographs; if they are one stack, {_HOW_TO_NAME}"
            )
