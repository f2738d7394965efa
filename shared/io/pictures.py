"""Reads and writes picture files."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from occam.shared.errors import OccamError, error_context
from occam.shared.image import SIZE_LIMIT, as_photograph, check_size
from occam.shared.io.files import read_bytes, write_atomically
from occam.shared.limits import MAX_PIXELS

if TYPE_CHECKING:
    from PIL.Image import Image

_SUFFIXES = {".avif", ".bmp", ".gif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm"}
_HEIF = {".heic", ".heif", ".hif"}
_SUFFIXES |= {".dib", ".hdr", ".jfi", ".jfif", ".jif", ".pfm", ".pjpeg", ".tif", ".tiff", ".webp", *_HEIF}
_UNREADABLE = "not a picture, or cut short; save it again as PNG, JPEG or TIFF"


def is_picture(path: Path) -> bool:
    """Whether a path is named like a picture file."""
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


@contextmanager
def opened(path: Path) -> Iterator["Image"]:
    """The file in Pillow, of which only the header has been read and checked."""
    import PIL.Image

    if path.suffix.lower() in _HEIF:
        import pillow_heif

        pillow_heif.register_heif_opener()
    try:
        with PIL.Image.open(path) as image, error_context(path):
            check_size(image.size[::-1])
            yield image
    except PIL.Image.DecompressionBombError as error:
        raise OccamError(f"{path}: is past {SIZE_LIMIT}") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise OccamError(f"{path}: {getattr(error, 'strerror', None) or _UNREADABLE}") from error


def decoded_bytes(path: Path) -> int:
    """The size of a picture in grey, from its header; 0 if only reading it can tell."""
    with suppress(OccamError), opened(path) as image:
        return image.width * image.height * (2 if image.mode.startswith(("I", "F")) else 1)
    return 0


def _decode(path: Path) -> np.ndarray:
    """Upright, as grey or BGR. OpenCV is the quicker, and keeps 16-bit colour, but has no HEIF."""
    if path.suffix.lower() in _HEIF:
        with opened(path) as image:
            return np.asarray(image.convert("L"))
    content = np.frombuffer(read_bytes(path, 16 * MAX_PIXELS), np.uint8)
    try:
        picture = cv2.imdecode(content, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) if content.size else None
    except cv2.error as error:
        raise OccamError(f"{path}: damaged, or past {SIZE_LIMIT}") from error
    if picture is None:
        raise OccamError(f"{path}: {_UNREADABLE}")
    with error_context(path):
        check_size(picture.shape)
    return picture


def read_grey(path: Path) -> np.ndarray:
    """The upright picture as uint8 or uint16. Floating-point files are taken to run from 0 to 1."""
    # Each codec has its own rule for grey; converting here makes all formats read alike.
    picture = _decode(path)
    if picture.dtype not in (np.uint8, np.uint16):
        scaled = np.nan_to_num(picture) * 65535.0 if picture.dtype.kind == "f" else picture
        if scaled.max() > 65535:
            raise OccamError(f"{path}: values run past white (1.0, or 65535); save it with 8 or 16 bits a sample")
        picture = np.rint(np.maximum(scaled, 0)).astype(np.uint16)
    return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)


def read_photograph(path: Path) -> np.ndarray:
    """The upright picture as height x width, uint8."""
    return as_photograph(read_grey(path))


def check_writable(path: Path) -> None:
    """Refuse a file name whose ending is no picture format."""
    if not cv2.haveImageWriter(f"picture{path.suffix}"):
        raise OccamError(f"{path}: no picture format has that ending; use .png")


def write_picture(path: Path, picture: np.ndarray) -> None:
    """Save a grey or BGR picture atomically, in the format that the name's ending says."""
    check_writable(path)
    write_atomically(path, cv2.imencode(path.suffix, picture)[1].tobytes())
