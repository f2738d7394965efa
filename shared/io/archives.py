"""Reads ZIP files that users hand in."""

import errno
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from occam.shared.errors import OccamError

# Each of these is what some kind of damage raises.
_DAMAGE = zipfile.BadZipFile, KeyError, EOFError, RuntimeError, ValueError, OSError, zlib.error, msgspec.MsgspecError


@contextmanager
def reading_zip(file: Path | BinaryIO, complaint: str) -> Iterator[zipfile.ZipFile]:
    """Open an archive. Damage that the block meets, and a missing or invalid entry, raise the `complaint`."""
    try:
        with zipfile.ZipFile(file) as archive:
            # Other methods are unpacked with no limit on memory.
            if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in archive.infolist()):
                raise zipfile.BadZipFile("it is compressed in another way")
            yield archive
    except _DAMAGE as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise OccamError(f"{complaint} ({error})") from error
