"""Operations on picture arrays: size limits, bit depth, resizing and JPEG."""

import cv2
import numpy as np

from occam.shared.errors import OccamError
from occam.shared.limits import MAX_PIXELS, MAX_SIDE

SIZE_LIMIT = f"the limit of {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} px a side; scale it down"


def check_size(shape: tuple[int, ...]) -> None:
    height, width = shape[:2]
    if min(height, width) < 1:
        raise OccamError("the picture has no pixels")
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise OccamError(f"{width}x{height} is past {SIZE_LIMIT}")


def check_grey(picture: np.ndarray) -> None:
    if picture.ndim != 2 or picture.dtype != np.uint8:
        raise OccamError(f"expected a grey uint8 array, height x width, not {picture.dtype} of shape {picture.shape}")
    check_size(picture.shape)


def white_level(pixels: np.ndarray) -> int:
    """The value of a full pixel. Cameras put 10, 12 or 14 bits into 16 and no file says so, so the data must."""
    if pixels.dtype == np.uint8:
        return 255
    brightest = int(pixels.max())
    return next(level for level in (255, 1023, 4095, 16383, 65535) if brightest <= level)


def to_8_bits(picture: np.ndarray, white: int) -> np.ndarray:
    return picture if picture.dtype == np.uint8 else cv2.convertScaleAbs(picture, alpha=255 / white)


def resize(picture: np.ndarray, factor: float, *, blurred_later: bool = False) -> np.ndarray:
    shape = scaled_shape(picture.shape, factor)
    # OpenCV halves many times faster than it averages over any other area.
    while picture.shape[0] >= 2 * shape[0] and picture.shape[1] >= 2 * shape[1]:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    averaged = factor < 1 and not blurred_later
    return cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_AREA if averaged else cv2.INTER_LINEAR)


def scaled_shape(shape: tuple[int, ...], factor: float) -> tuple[int, int]:
    scaled = max(round(shape[0] * factor), 1), max(round(shape[1] * factor), 1)
    check_size(scaled)
    return scaled


def to_jpeg(picture: np.ndarray, *, longest_side: int, quality: int) -> bytes:
    small = resize(picture, min(longest_side / max(picture.shape), 1))
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def from_jpeg(content: bytes) -> np.ndarray:
    picture = cv2.imdecode(np.frombuffer(content or b"?", np.uint8), cv2.IMREAD_GRAYSCALE)
    if picture is None:
        raise OccamError("the observation is damaged (one of its pictures cannot be read)")
    return picture
