"""Reading and writing users' files: bounded, atomic, and with errors that name the file."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from occam.shared.errors import OccamError, error_context
from occam.shared.limits import MAX_TEXT_BYTES, MAX_TOML_BYTES

HIDDEN = (".", "__MACOSX", "@eaDir")


def read_bytes(path: Path, limit: int) -> bytes:
    """A file's contents. One of more than `limit` bytes is refused unread."""
    try:
        if path.stat().st_size > limit:
            raise OccamError(f"{path}: larger than the limit of {limit >> 20} MiB for this kind of file")
        return path.read_bytes()
    except OSError as error:
        raise OccamError(f"{path}: cannot be read ({error.strerror}); check the path") from error


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file's text, less any byte-order mark."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise OccamError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def parse_toml[Contents](text: str, kind: type[Contents]) -> Contents:
    """A TOML text, checked against the type `kind`."""
    try:
        return msgspec.toml.decode(text, type=kind)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise OccamError(str(error).replace("`$.", "`")) from error


def read_toml[Contents](path: Path, kind: type[Contents]) -> Contents:
    """A TOML file, checked against the type `kind`."""
    text = read_text(path, MAX_TOML_BYTES)
    with error_context(path):
        return parse_toml(text, kind)


def _partial_beside(path: Path) -> Path:
    return path.parent / f".{secrets.token_hex(8)}.partial"


@contextmanager
def replacing(path: Path, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file to write, which takes the path's place only if the block ends well."""
    partial = _partial_beside(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise OccamError(f"{path}: cannot be written ({error.strerror}); choose another path") from error


def write_atomically(path: Path, content: bytes, *, mode: int = 0o666) -> None:
    """Write a file so that after a crash or Ctrl-C it holds either its old contents or all of the new."""
    with replacing(path, mode=mode) as file:
        file.write(content)


def sync_folder(folder: Path) -> None:
    """Flush a folder's list of files to the disk, so that a rename in it survives a power cut."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_durably(path: Path, content: bytes, *, mode: int = 0o666) -> None:
    """As `write_atomically`, and a power cut afterwards cannot bring back what was there before."""
    write_atomically(path, content, mode=mode)
    # A key that root adds with sudo must be readable by the service whose folder this is.
    if sys.platform != "win32" and (owner := path.parent.stat()).st_uid and os.geteuid() == 0:
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
    sync_folder(path.parent)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Fill a folder atomically: the block writes to a hidden one, whose contents appear only if it ends well.

    `folder` must be new or empty.
    """
    if folder.exists() and visible_entries(folder):
        raise OccamError(f"{folder}: already holds files; choose a new folder")
    partial = _partial_beside(folder / "inside" if folder.exists() else folder)
    try:
        yield partial
        if partial.parent == folder:
            for path in list(partial.iterdir()):
                path.rename(folder / path.name)
        else:
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def visible_entries(folder: Path) -> list[Path]:
    """A folder's contents in sorted order, less what file managers and archivers leave behind."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith(HIDDEN))
    except OSError as error:
        raise OccamError(f"{folder}: cannot be opened as a folder ({error.strerror}); check the path") from error


def printable(name: str | Path) -> str:
    """A file's name as valid Unicode, which names from old archives and FAT cards need not be."""
    return os.fsencode(name).decode(errors="backslashreplace")


def state_folder(given: str | Path | None) -> Path:
    """The given state folder, or else `$OCCAM_STATE`, `$XDG_STATE_HOME/occam` or `~/.local/state/occam`."""
    if given := given or os.environ.get("OCCAM_STATE"):
        return Path(given)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "occam"


def make_private(path: Path) -> None:
    """Take away other users' access to a file or folder of ours. A shared folder, such as /tmp, is left as it is."""
    with suppress(FileNotFoundError, PermissionError):
        if (mode := path.stat().st_mode) & 0o077 and not mode & stat.S_ISVTX:
            path.chmod(mode & 0o700)


def private_folder(folder: Path) -> Path:
    """Make a folder that only its owner can enter, or make an existing one so."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise OccamError(f"{folder}: cannot be made a folder ({error.strerror}); choose another") from error
    make_private(folder)
    return folder
