"""Reads and writes picture files."""

from pathlib import Path

import cv2
import numpy as np

from occam.shared.errors import OccamError, error_context
from occam.shared.image import SIZE_LIMIT, as_photograph, check_size
from occam.shared.io.files import read_bytes, write_atomically
from occam.shared.limits import MAX_PIXELS

_SUFFIXES = {".avif", ".bmp", ".gif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm"}
_SUFFIXES |= {".hdr", ".pfm", ".tif", ".tiff", ".webp"}


def is_picture(path: Path) -> bool:
    """Whether a path is named like a picture file."""
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


def _decode(path: Path, flags: int) -> np.ndarray:
    content = np.frombuffer(read_bytes(path, 16 * MAX_PIXELS), np.uint8)
    try:
        picture = cv2.imdecode(content, flags) if content.size else None
    except cv2.error as error:
        raise OccamError(f"{path}: damaged, or past {SIZE_LIMIT}") from error
    if picture is None:
        raise OccamError(f"{path}: not a picture, or cut short; save it again as PNG, JPEG or TIFF")
    with error_context(path):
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


def read_photograph(path: Path) -> np.ndarray:
    """The upright picture as height x width, uint8."""
    return as_photograph(read_grey(path))


def read_marks(path: Path) -> np.ndarray:
    """Read a mask or a line drawing as (H, W) bool. It may be in any colour, on any plain ground or on none."""
    picture = np.atleast_3d(_decode(path, cv2.IMREAD_UNCHANGED)).astype(np.float32)
    if picture.shape[2] == 4:
        picture[..., :3] *= picture[..., 3:] / max(float(picture[..., 3].max()), 1)
    rim = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    contrast: np.ndarray = np.abs(picture - np.median(rim, axis=0)).max(axis=2)
    return contrast > float(contrast.max()) / 3


def check_writable(path: Path) -> None:
    """Refuse a file name whose ending is no picture format."""
    if not cv2.haveImageWriter(f"picture{path.suffix}"):
        raise OccamError(f"{path}: no picture format has that ending; use .png")


def write_picture(path: Path, picture: np.ndarray) -> None:
    """Save a grey or BGR picture atomically, in the format that the name's ending says."""
    check_writable(path)
    write_atomically(path, cv2.imencode(path.suffix, picture)[1].tobytes())
