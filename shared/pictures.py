"""Picture files to and from arrays."""

from pathlib import Path

import cv2
import numpy as np

from occam.shared.errors import OccamError, about
from occam.shared.files import read_bytes, write_atomically
from occam.shared.limits import MAX_PIXELS, MAX_SIDE

_SUFFIXES = {".avif", ".bmp", ".gif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm"}
_SUFFIXES |= {".hdr", ".pfm", ".tif", ".tiff", ".webp"}
_SIZE_LIMIT = f"the limit of {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} px a side; scale it down"


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


def check_size(shape: tuple[int, ...]) -> None:
    height, width = shape[:2]
    if min(height, width) < 1:
        raise OccamError("the picture has no pixels")
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise OccamError(f"{width}x{height} is past {_SIZE_LIMIT}")


def check_grey(picture: np.ndarray) -> None:
    if picture.ndim != 2 or picture.dtype != np.uint8:
        raise OccamError(f"expected a grey uint8 array, height x width, not {picture.dtype} of shape {picture.shape}")
    check_size(picture.shape)


def _decode(path: Path, flags: int) -> np.ndarray:
    content = np.frombuffer(read_bytes(path, 16 * MAX_PIXELS), np.uint8)
    try:
        picture = cv2.imdecode(content, flags) if content.size else None
    except cv2.error as error:
        raise OccamError(f"{path}: damaged, or past {_SIZE_LIMIT}") from error
    if picture is None:
        raise OccamError(f"{path}: not a picture, or cut short; save it again as PNG, JPEG or TIFF")
    with about(path):
        check_size(picture.shape)
    return picture


def read_grey(path: Path) -> np.ndarray:
    """The upright picture as uint8 or uint16. Floating-point files are taken to run from 0 to 1."""
    # Each codec has its own rule for grey; converting here makes all formats read alike.
    picture = _decode(path, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if picture.dtype not in (np.uint8, np.uint16):
        scaled = np.nan_to_num(picture) * 65535.0 if picture.dtype.kind == "f" else picture
        if scaled.max() > 65535:
            raise OccamError(f"{path}: values run past white (1.0, or 65535); save it with 8 or 16 bits a sample")
        picture = np.rint(np.maximum(scaled, 0)).astype(np.uint16)
    return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)


def white_level(pixels: np.ndarray) -> int:
    """The value of a full pixel. Cameras put 10, 12 or 14 bits into 16 and no file says so, so the data must."""
    if pixels.dtype == np.uint8:
        return 255
    brightest = int(pixels.max())
    return next(level for level in (255, 1023, 4095, 16383, 65535) if brightest <= level)


def to_8_bits(picture: np.ndarray, white: int) -> np.ndarray:
    return picture if picture.dtype == np.uint8 else cv2.convertScaleAbs(picture, alpha=255 / white)


def read_photograph(path: Path) -> np.ndarray:
    picture = read_grey(path)
    return to_8_bits(picture, white_level(picture))


def read_marks(path: Path) -> np.ndarray:
    """What was drawn on a plain ground, as bool: lines or a mask, in any colour, on any colour or on none."""
    picture = np.atleast_3d(_decode(path, cv2.IMREAD_UNCHANGED)).astype(np.float32)
    if picture.shape[2] == 4:
        picture[..., :3] *= picture[..., 3:] / max(float(picture[..., 3].max()), 1)
    rim = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    contrast: np.ndarray = np.abs(picture - np.median(rim, axis=0)).max(axis=2)
    return contrast > float(contrast.max()) / 3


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


def check_writable(path: Path) -> None:
    if not cv2.haveImageWriter(f"picture{path.suffix}"):
        raise OccamError(f"{path}: no picture format has that ending; use .png")


def write_picture(path: Path, picture: np.ndarray) -> None:
    check_writable(path)
    write_atomically(path, cv2.imencode(path.suffix, picture)[1].tobytes())
