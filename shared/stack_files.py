"""Stacks as folders of pictures, described by their names or by a `stack.toml`."""

import re
from collections import Counter
from functools import reduce
from operator import and_
from pathlib import Path

import msgspec
import numpy as np

from occam.shared.errors import OccamError, about
from occam.shared.files import read_text, visible_entries, write_atomically
from occam.shared.pictures import is_picture, read_grey, write_picture
from occam.shared.stack import Flash, Stack, check_flashes

MANIFEST = "stack.toml"
_ANGLES = {"right": 0.0, "up": 90.0, "left": 180.0, "down": 270.0}
_ROLES = {word: word for word in (*_ANGLES, "ambient")} | {"top": "up", "bottom": "down"}


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    file: str
    angle: float
    baseline_mm: float = 0.0


class _Manifest(msgspec.Struct, forbid_unknown_fields=True):
    flash: list[_Entry]
    ambient: str | None = None

    @property
    def files(self) -> list[str]:
        """The flashes' frames in order, then the ambient one."""
        return [entry.file for entry in self.flash] + ([self.ambient] if self.ambient else [])


def _named_frames(folder: Path) -> dict[str, list[Path]]:
    """The pictures that claim each role."""
    roles_in = {}
    for path in filter(is_picture, visible_entries(folder)):
        words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path.stem)]
        if roles := Counter(_ROLES[word] for word in words if word in _ROLES):
            roles_in[path] = roles
    # A word in every name, as in close_up_left.png, belongs to the prefix.
    prefix = reduce(and_, roles_in.values()) if len(roles_in) > 1 else Counter()
    claims: dict[str, list[Path]] = {}
    for path, roles in roles_in.items():
        if len(own := roles - prefix) == 1:
            claims.setdefault(next(iter(own)), []).append(path)
    return claims


def is_stack(path: Path) -> bool:
    """Whether `path` is meant as a stack. It may still be an incomplete one, which reading it reports."""
    if not path.is_dir():
        return False
    if (path / MANIFEST).exists():
        return True
    # Photographs are sometimes named for the way that their object faces; they do not also come with an ambient.
    claims = _named_frames(path)
    return len(claims) >= 3 or (len(claims) == 2 and "ambient" in claims)


def _manifest_from_names(folder: Path) -> _Manifest:
    claims = _named_frames(folder)
    for role, paths in claims.items():
        if len(paths) > 1:
            raise OccamError(f"{folder}: both {paths[0].name} and {paths[1].name} are named for {role}; keep one")
    if missing := [role for role in _ANGLES if role not in claims]:
        raise OccamError(f"{folder}: no picture has {' or '.join(missing)} in its name; add it, or write a {MANIFEST}")
    entries = [_Entry(claims[role][0].name, angle) for role, angle in _ANGLES.items()]
    return _Manifest(entries, claims["ambient"][0].name if "ambient" in claims else None)


def _read_manifest(path: Path) -> _Manifest:
    try:
        manifest = msgspec.toml.decode(read_text(path), type=_Manifest)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise OccamError(f"{path}: {error}") from error
    for name, uses in Counter(manifest.files).items():
        if uses > 1:
            raise OccamError(f"{path}: {name} is listed {uses} times; each flash needs its own frame")
        if "\0" in name:
            raise OccamError(f"{path}: {name!r} is not a file's name")
    return manifest


def _manifest(folder: Path) -> _Manifest:
    return _read_manifest(folder / MANIFEST) if (folder / MANIFEST).exists() else _manifest_from_names(folder)


def frame_files(folder: Path) -> list[Path]:
    return [folder / name for name in _manifest(folder).files]


def _describe(frame: np.ndarray) -> str:
    return f"{frame.shape[1]}x{frame.shape[0]} at {8 * frame.itemsize} bits"


def read_stack(folder: str | Path) -> Stack:
    """Read a folder whose pictures are named left, right, up and down, or are listed in its `stack.toml`."""
    folder = Path(folder)
    manifest = _manifest(folder)
    flashes = tuple(Flash(entry.angle, entry.baseline_mm) for entry in manifest.flash)
    with about(folder / MANIFEST):
        check_flashes(flashes)

    frames = [read_grey(folder / name) for name in manifest.files]
    usual = Counter(map(_describe, frames)).most_common(1)[0][0]
    for name, frame in zip(manifest.files, frames, strict=True):
        if _describe(frame) != usual:
            raise OccamError(f"{folder / name}: is {_describe(frame)}, but the other frames are {usual}")
    return Stack(np.stack(frames[: len(flashes)]), flashes, frames[-1] if manifest.ambient else None)


def write_stack(stack: Stack, folder: str | Path) -> None:
    """Save a stack without loss, into a new or empty folder."""
    folder = Path(folder)
    if folder.exists() and visible_entries(folder):
        raise OccamError(f"{folder}: already holds files; choose a new folder")
    lines = []
    if stack.ambient is not None:
        write_picture(folder / "ambient.png", stack.ambient)
        lines.append('ambient = "ambient.png"\n')
    for index, (flash, frame) in enumerate(zip(stack.flashes, stack.frames, strict=True)):
        name = f"flash{index:02}.png"
        write_picture(folder / name, frame)
        lines.append(f'[[flash]]\nfile = "{name}"\nangle = {flash.angle}\nbaseline_mm = {flash.baseline_mm}\n')
    # Last, so that an interrupted write is not taken for a stack.
    write_atomically(folder / MANIFEST, "\n".join(lines).encode())
