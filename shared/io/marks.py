"""Reads what people mark on a photograph: a mask, or a line drawing."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from occam.shared.errors import OccamError, error_context
from occam.shared.io.pictures import opened

_VOID, _MOST_INDICES = 255, 32
_ORIENTATION = 0x0112


def _pixels(path: Path, orientation: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Upright: the colours as (H, W, channels) float32, and the values as they are stored, which may be indices."""
    from PIL import ImageOps

    with opened(path) as image:
        if orientation:
            image.getexif()[_ORIENTATION] = orientation
        upright = ImageOps.exif_transpose(image)
        deep = upright.mode.startswith(("I", "F"))
        colours = np.atleast_3d(np.array(upright if deep else upright.convert("RGBA"), np.float32))
    if not deep:
        colours[..., :3] *= colours[..., 3:] / max(float(colours[..., 3].max()), 1)
    return colours, np.asarray(upright)


def _rim(picture: np.ndarray) -> np.ndarray:
    return np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])


def _unlike_the_rim(colours: np.ndarray) -> np.ndarray:
    contrast: np.ndarray = np.abs(colours - np.quantile(_rim(colours), 0.5, axis=0, method="lower")).max(axis=2)
    return contrast > float(contrast.max()) / 3


def _drawing(colours: np.ndarray, _: np.ndarray) -> np.ndarray:
    return _unlike_the_rim(colours)


def _mask(colours: np.ndarray, stored: np.ndarray) -> np.ndarray:
    def bulk(region: np.ndarray) -> int:
        return cv2.countNonZero(cv2.erode(region.view(np.uint8), np.ones((5, 5), np.uint8)))

    # Segmentation tools number the objects from 1, and mark an uncertain band about them as void.
    if stored.ndim == 3 and (stored == stored[..., :1]).all():
        stored = stored[..., 0]
    if stored.ndim == 2 and (void := stored == _VOID).any() and len(np.unique(stored)) <= _MOST_INDICES:
        numbered = (stored > 0) & ~void
        if bulk(numbered) > bulk(void) and not _rim(numbered).all():
            return np.asarray(numbered)
    marked = _unlike_the_rim(colours)
    # In a close-up the object takes most of the rim. Then what is left is dark, and keeps to the rim.
    is_dark = marked.any() and colours[marked].mean() < colours[~marked].mean()
    return ~marked if is_dark and _rim(marked).mean() > marked.mean() else marked


def _upright(
    interpret: Callable[[np.ndarray, np.ndarray], np.ndarray], path: Path, photograph: Path | None, picture: np.ndarray
) -> np.ndarray:
    """Some tools mark a photograph as it is shown, and others as it is stored. The marks lie on its edges."""
    candidates, turn = [interpret(*_pixels(path, None))], 1
    if photograph:
        with suppress(OccamError), opened(photograph) as image:
            turn = image.getexif().get(_ORIENTATION, 1)
    if turn != 1:
        candidates.append(interpret(*_pixels(path, turn)))
    if not (fitting := [each for each in candidates if each.shape == picture.shape]):
        with error_context(path):
            check_same_size(candidates[0], picture.shape)
    if len(fitting) == 1:
        return fitting[0]
    edges, *borders = (
        cv2.morphologyEx(each.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        for each in (picture, *fitting)
    )
    return fitting[int(np.argmax([cv2.mean(edges, border)[0] for border in borders]))]


def read_drawing(path: Path, photograph: Path | None, picture: np.ndarray) -> np.ndarray:
    """Lines in any colour, on any plain ground or on none, as bool of the size of the (H, W) uint8 `picture`."""
    return _upright(_drawing, path, photograph, picture)


def read_mask(path: Path, photograph: Path | None, picture: np.ndarray) -> np.ndarray:
    """As `read_drawing`, for a painted object or for a map of indices."""
    return _upright(_mask, path, photograph, picture)


def check_same_size(marks: np.ndarray, shape: tuple[int, ...]) -> None:
    """Refuse a mask or a drawing that is not of its picture's height and width."""
    if marks.shape != shape:
        sizes = f"is {marks.shape[1]}x{marks.shape[0]}, but its picture is {shape[1]}x{shape[0]}"
        raise OccamError(f"{sizes}; save it at the picture's size")
