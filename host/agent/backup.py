"""One consistent, private copy of a host's state, taken while its agent runs; and putting it back."""

import os
import secrets
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import Literal

import msgspec

from occam.host.link.records import RECORDS
from occam.host.link.rigs import PAIRINGS
from occam.host.outputs.alarms.book import BOOK
from occam.host.store import store
from occam.host.teaching.library import JobLibrary
from occam.shared.errors import OccamError
from occam.shared.io.archives import reading_zip
from occam.shared.io.files import printable, private_folder, replacing, sync_folder, write_atomically
from occam.shared.io.lock import sole
from occam.shared.link.keys import HOST_KEY, WEB_TOKEN

OUTSIDE = "restored"
"""The folder, in the state folder, that gets what the agent used from elsewhere."""

_MANIFEST, _IN_USE = "backup.json", "in_use.json"
# A device on the same machine keeps its own files in the same folder.
_OF_THE_HOST = (
    HOST_KEY,
    WEB_TOKEN,
    PAIRINGS,
    "jobs.toml",
    "jobs",
    "models",
    "data",
    "calibrations",
    RECORDS,
    BOOK,
    OUTSIDE,
)
_OF_THE_STORE = tuple(store.FILE + ending for ending in ("", "-wal", "-shm"))
_MOST_MANIFEST_BYTES = 256 << 20


class _Manifest(msgspec.Struct):
    """`origins` say where each file or folder from outside the state folder was."""

    version: Literal[1]
    files: list[str]
    origins: dict[str, str]


def note_files_in_use(state: Path, paths: Iterable[str | Path]) -> None:
    """Record the configuration, models and samples that an agent reads from elsewhere, for backups."""
    with suppress(OccamError):  # An agent must start on a full disk.
        write_atomically(
            state / _IN_USE, msgspec.json.encode([printable(Path(each).absolute()) for each in paths if each])
        )


def _files_at(path: Path, name: str) -> Iterator[tuple[Path, str]]:
    """Each file at or under a path, with its name in the backup. Links are followed, but not in circles."""
    yield from [(path, name)] * path.is_file()
    seen = set()
    for folder, folders, files in path.walk(follow_symlinks=True):
        seen.add(folder.resolve())
        folders[:] = [each for each in folders if (folder / each).resolve() not in seen]
        yield from ((folder / each, printable(Path(name, folder.relative_to(path), each).as_posix())) for each in files)


def _copy_store(state: Path, folder: Path, *, pictures: bool) -> None:
    """One transaction reads every table, so answers and cursors agree. A reader never holds the agent up."""
    with store.open_store(state, create=False), store.open_store(folder, create=True):
        pass
    with closing(sqlite3.connect(folder / store.FILE, isolation_level=None)) as copy:
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        copy.execute("ATTACH ? AS live", (os.fspath(state / store.FILE),))
        copy.execute("BEGIN")
        for (table,) in copy.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'").fetchall():
            only = "" if pictures or table not in ("observations", "evidence") else "WHERE id IN live.pins"
            copy.execute(f"INSERT INTO main.{table} SELECT * FROM live.{table} {only}")
        copy.execute("COMMIT")
        copy.execute("PRAGMA main.journal_mode = WAL")


def back_up(state: Path, path: Path, *, observations: bool = False) -> None:
    """Write a backup. Without `observations`, only pinned answers keep their pictures."""
    if not any((state / name).exists() for name in (*_OF_THE_HOST, store.FILE)):
        raise OccamError(f"{state}: no host keeps its state here; give the --state folder of `occam host run`")
    in_use = msgspec.json.decode((state / _IN_USE).read_bytes()) if (state / _IN_USE).exists() else []
    token = secrets.token_hex(3)
    origins = {
        f"{OUTSIDE}/{token}-{number}/{Path(each).name}": each
        for number, each in enumerate(dict.fromkeys(in_use), 1)
        if not any(Path(each).is_relative_to(state.absolute() / name) for name in _OF_THE_HOST)
    }
    places = {name: state / name for name in _OF_THE_HOST} | {name: Path(each) for name, each in origins.items()}
    if any(path.resolve().is_relative_to(each.resolve()) for each in (*places.values(), state / store.FILE)):
        raise OccamError(f"{path}: is among what is to be copied; choose another place")
    with (
        replacing(path, mode=0o600) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
        tempfile.TemporaryDirectory(dir=path.absolute().parent, prefix=".") as scratch,
    ):
        if (state / store.FILE).exists():
            try:
                _copy_store(state, Path(scratch), pictures=observations)
            except sqlite3.Error as error:
                raise OccamError(f"{state / store.FILE}: cannot be copied ({error}); check both disks") from error
            archive.write(Path(scratch, store.FILE), store.FILE)
        # The list of jobs is copied first, so that it names none that is not there.
        for source, name in (each for top, place in places.items() for each in _files_at(place, top)):
            with suppress(FileNotFoundError):
                archive.write(source, name)
        archive.writestr(_MANIFEST, msgspec.json.encode(_Manifest(1, archive.namelist(), origins)))


def _unpack(path: Path, folder: Path) -> _Manifest:
    """Reading each file to its end checks its CRC."""
    with reading_zip(path, f"{path}: is damaged or cut short, or is not a backup; nothing was restored") as archive:
        if archive.getinfo(_MANIFEST).file_size > _MOST_MANIFEST_BYTES:
            raise ValueError("its list of files is too long")
        manifest = msgspec.json.decode(archive.read(_MANIFEST), type=_Manifest)
        for parts in (PurePosixPath(name).parts for name in manifest.files):
            if not parts or parts[0] not in (*_OF_THE_HOST, store.FILE) or ".." in parts:
                raise ValueError(f"it holds {'/'.join(parts)!r}")
        if (size := sum(each.file_size for each in archive.infolist())) > shutil.disk_usage(folder).free:
            raise OccamError(f"{path}: needs {size / 1e9:.1f} GB, which this disk does not have")
        archive.extractall(folder, manifest.files)
    for each in (folder / name for name in manifest.files):
        each.chmod(0o600)
        with each.open("r+b") as file:
            os.fsync(file.fileno())
    if store.FILE in manifest.files:
        with store.open_store(folder, create=False):
            JobLibrary(folder).catalogue()
    return manifest


def restore(path: Path, state: Path, *, replace: bool = False) -> list[str]:
    """Put a backup's files in a state folder, and give notes on where things went.

    With `replace`, a host's files that are there already are moved aside, within that folder.
    """
    with sole("agent", state), tempfile.TemporaryDirectory(dir=state, prefix=".") as scratch:
        present = [state / name for name in (*_OF_THE_HOST, *_OF_THE_STORE, _IN_USE) if os.path.lexists(state / name)]
        if present and not replace:
            raise OccamError(f"{state}: holds a host's state already; choose an empty folder, or give --replace")
        manifest, aside = _unpack(path, Path(scratch)), state / f"replaced-{secrets.token_hex(4)}"
        for each in present:
            each.rename(private_folder(aside) / each.name)
        for each in list(Path(scratch).iterdir()):
            each.rename(state / each.name)
        sync_folder(state)
    notes = [f"{origin} is now {state / name}" for name, origin in manifest.origins.items() if (state / name).exists()]
    return notes + [f"what was here before is in {aside}"] * bool(present)
