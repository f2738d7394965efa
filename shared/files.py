"""Reading and writing users' files: bounded, atomic, and with errors that name the file."""

import os
import secrets
from pathlib import Path

from occam.shared.errors import OccamError
from occam.shared.limits import MAX_TEXT_BYTES


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise OccamError(f"{path}: larger than the limit of {limit >> 20} MiB for this kind of file")
        return path.read_bytes()
    except OSError as error:
        raise OccamError(f"{path}: cannot be read ({error.strerror}); check the path") from error


def read_text(path: Path) -> str:
    try:
        return read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise OccamError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash or Ctrl-C, `path` holds either what it held before or all of `content`."""
    partial = path.parent / f".{secrets.token_hex(8)}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise OccamError(f"{path}: cannot be written ({error.strerror}); choose another path") from error


def visible_entries(folder: Path) -> list[Path]:
    """A folder's contents in sorted order, less what file managers and archivers leave behind."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX", "@eaDir")))
    except OSError as error:
        raise OccamError(f"{folder}: cannot be opened as a folder ({error.strerror}); check the path") from error


def printable(name: str | Path) -> str:
    """A file's name as valid Unicode, which names from old archives and FAT cards need not be."""
    return os.fsencode(name).decode(errors="backslashreplace")
