"""Operations on picture arrays: size limits, bit depth, resizing and JPEG."""

import itertools

import cv2
import numpy as np

from occam.shared.errors import OccamError, wrong_type
from occam.shared.limits import MAX_PIXELS, MAX_SIDE

GREEN = (90, 255, 90)
_CHANNELS = (), (1,), (3,), (4,)
# Resampling and noise carry floats a little past their range.
_UNDERSHOOT, _OVERSHOOT = 0.1, 0.5
_INLINE_SIDE = 960
_WHITES, _HOT_SHARE = (65535, 16383, 4095, 1023, 255), 2e-4
SIZE_LIMIT = f"the limit of {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} px a side; scale it down"


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse a picture's height and width if it is empty, or past the limit."""
    height, width = shape[:2]
    if min(height, width) < 1:
        raise OccamError("the picture has no pixels")
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise OccamError(f"{width}x{height} is past {SIZE_LIMIT}")


def is_array(value: object) -> bool:
    """Whether NumPy can read it as pixels, as it can Pillow's images and PyTorch's tensors."""
    return hasattr(value, "__array__") or hasattr(value, "__array_interface__")


def _as_integers(pixels: np.ndarray) -> np.ndarray:
    least, most = float(pixels.min()), float(pixels.max())
    scale = 255 if pixels.dtype.kind in "bf" and most <= 1 + _OVERSHOOT else 1
    if not (least * scale >= -_UNDERSHOOT * 255 and most <= 65535):
        raise OccamError(f"a picture's values run from 0 to 1, 255 or 65535, not from {least:g} to {most:g}; scale it")
    wide = most > 255 * (1 + _OVERSHOOT * (pixels.dtype.kind == "f"))
    scaled = np.rint(np.clip(pixels * np.float32(scale), 0, 65535 if wide else 255))
    return np.asarray(scaled, np.uint16 if wide else np.uint8)


def as_grey(picture: object) -> np.ndarray:
    """Any picture array as height x width, uint8 or uint16.

    Colour is RGB or RGBA along the last axis. Floats run from 0 to 1, or to 255 if any is well past 1. Other integers
    run to 255, or to 65535 if any is past that.
    """
    pixels = np.asarray(picture) if is_array(picture) else None
    if pixels is None or pixels.dtype.kind not in "buif" or pixels.shape[2:] not in _CHANNELS or pixels.ndim < 2:
        raise wrong_type("a picture, as an array of height x width or height x width x 3", picture)
    check_size(pixels.shape)
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = _as_integers(pixels)
    if pixels.shape[2:] in ((3,), (4,)):
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY if pixels.shape[2] == 3 else cv2.COLOR_RGBA2GRAY)
    return np.ascontiguousarray(pixels.reshape(pixels.shape[:2]))


def white_level(pixels: np.ndarray) -> int:
    """The value of a saturated pixel: 255, or for uint16 the top of the least bit depth that holds the data.

    Cameras put 10, 12 or 14 bits into 16, and no file says so. A few hot pixels do not count.
    """
    if pixels.dtype == np.uint8:
        return 255
    rows = pixels[..., :: 1 + 2 * (pixels.shape[-2] > 200), :]
    stray = min(max(_HOT_SHARE * rows.size, 2), rows.size // 50)
    deeper = (top for top, below in itertools.pairwise(_WHITES) if np.count_nonzero(rows > below) > stray)
    return next(deeper, 255)


def to_8_bits(picture: np.ndarray, white: int) -> np.ndarray:
    """Scale a picture whose saturated value is `white` to uint8."""
    return picture if picture.dtype == np.uint8 else cv2.convertScaleAbs(picture, alpha=255 / white)


def resize(picture: np.ndarray, factor: float, *, blurred_later: bool = False) -> np.ndarray:
    """Scale a picture by `factor`. Reducing averages pixels, unless the result will be `blurred_later` anyway."""
    shape = scaled_shape(picture.shape, factor)
    # OpenCV halves many times faster than it averages over any other area.
    while picture.shape[0] >= 2 * shape[0] and picture.shape[1] >= 2 * shape[1]:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    averaged = factor < 1 and not blurred_later
    return cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_AREA if averaged else cv2.INTER_LINEAR)


def scaled_shape(shape: tuple[int, ...], factor: float) -> tuple[int, int]:
    """The height and width of a picture scaled by `factor`, checked against the limit."""
    scaled = max(round(shape[0] * factor), 1), max(round(shape[1] * factor), 1)
    check_size(scaled)
    return scaled


def to_jpeg(picture: np.ndarray, *, longest_side: int, quality: int) -> bytes:
    """Encode a uint8 picture, reduced if need be to `longest_side` px."""
    small = resize(picture, min(longest_side / max(picture.shape), 1))
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()


def from_jpeg(content: bytes) -> np.ndarray:
    """Decode one of an observation's pictures as (H, W) uint8."""
    picture = cv2.imdecode(np.frombuffer(content or b"?", np.uint8), cv2.IMREAD_GRAYSCALE)
    if picture is None:
        raise OccamError("the observation is damaged (one of its pictures cannot be read)")
    return picture


def as_photograph(picture: object) -> np.ndarray:
    """Any picture array, as `as_grey` takes them, as height x width uint8."""
    grey = as_grey(picture)
    return to_8_bits(grey, white_level(grey))


def inline_png(picture: np.ndarray) -> bytes:
    """A grey or BGR uint8 picture as a PNG of a size that suits a notebook."""
    return cv2.imencode(".png", resize(picture, min(_INLINE_SIDE / max(picture.shape), 1)))[1].tobytes()


def in_colour(picture: np.ndarray) -> np.ndarray:
    """A BGR copy of a grey or BGR picture."""
    return picture.copy() if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)


def hues(degrees: np.ndarray) -> np.ndarray:
    """A bright BGR colour for each of (N,) angles in degrees, as (N, 3) uint8."""
    wheel = np.column_stack([np.arange(180), np.full((180, 2), (200, 255))]).astype(np.uint8)
    return np.asarray(cv2.cvtColor(wheel[None], cv2.COLOR_HSV2BGR)[0, degrees.astype(int) % 360 // 2])


def distance_to(marks: np.ndarray) -> np.ndarray:
    """For an (H, W) bool map, each pixel's Euclidean distance to the nearest true one, as float32."""
    return cv2.distanceTransform((~marks).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
