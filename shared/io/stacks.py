"""Stacks as folders of pictures, described by their names or by a `stack.toml`."""

import re
from collections import Counter
from functools import reduce
from itertools import chain
from operator import and_
from pathlib import Path

import msgspec
import numpy as np

from occam.shared.compute.workers import in_parallel
from occam.shared.errors import OccamError, error_context, wrong_type
from occam.shared.io.files import new_folder, read_toml, visible_entries, write_atomically
from occam.shared.io.hints import mention
from occam.shared.io.pictures import decoded_bytes, is_picture, read_grey, write_picture
from occam.shared.limits import MAX_STACK_BYTES
from occam.shared.stack import Flash, Stack, check_flashes

MANIFEST = "stack.toml"
_ANGLES = {"right": 0.0, "up": 90.0, "left": 180.0, "down": 270.0}
_ROLES = {word: word for word in (*_ANGLES, "ambient")} | {"top": "up", "bottom": "down"}
# No flash is in front of the lens or behind it, so such a name is of a view.
_VIEW = "view"
_ROLES |= dict.fromkeys(("front", "back", "rear"), _VIEW)


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    file: str
    angle: float
    baseline_mm: float = 0.0


class _Manifest(msgspec.Struct, forbid_unknown_fields=True):
    flash: list[_Entry]
    ambient: str | None = None
    visible: list[list[str]] = []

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
    views = claims.pop(_VIEW, [])
    if views and len(claims) >= 3 and "ambient" not in claims:
        fix = f"if they are one flash stack, move {views[0].name} and its like away, or write a {MANIFEST}"
        mention(f"{path}: its pictures are named like views of an object, so each is taken as a photograph; {fix}")
        return False
    return len(claims) >= 3 or (len(claims) == 2 and "ambient" in claims)


def _manifest_from_names(folder: Path) -> _Manifest:
    claims = _named_frames(folder)
    if (views := claims.pop(_VIEW, [])) and "ambient" not in claims:
        fix = f"if the rest are one flash stack, move it away or write a {MANIFEST}"
        raise OccamError(f"{folder}: with {views[0].name}, its pictures are named like views of an object; {fix}")
    for role, paths in claims.items():
        if len(paths) > 1:
            raise OccamError(f"{folder}: both {paths[0].name} and {paths[1].name} are named for {role}; keep one")
    if missing := [role for role in _ANGLES if role not in claims]:
        raise OccamError(f"{folder}: no picture has {' or '.join(missing)} in its name; add it, or write a {MANIFEST}")
    entries = [_Entry(claims[role][0].name, angle) for role, angle in _ANGLES.items()]
    return _Manifest(entries, claims["ambient"][0].name if "ambient" in claims else None)


def _read_manifest(path: Path) -> _Manifest:
    manifest = read_toml(path, _Manifest)
    for name, uses in Counter(chain(manifest.files, *manifest.visible)).items():
        if uses > 1:
            raise OccamError(f"{path}: {name} is listed {uses} times; each flash needs its own frame")
        if "\0" in name:
            raise OccamError(f"{path}: {name!r} is not a file's name")
    return manifest


def _manifest(folder: Path) -> _Manifest:
    return _read_manifest(folder / MANIFEST) if (folder / MANIFEST).exists() else _manifest_from_names(folder)


def frame_files(folder: Path) -> list[Path]:
    """The paths of all of a stack's frames."""
    manifest = _manifest(folder)
    return [folder / name for name in chain(manifest.files, *manifest.visible)]


def _describe(frame: np.ndarray) -> str:
    return f"{frame.shape[1]}x{frame.shape[0]} at {8 * frame.itemsize} bits"


def _read_alike(folder: Path, names: list[str]) -> np.ndarray:
    frames = list(in_parallel(read_grey, [folder / name for name in names]))
    usual = Counter(map(_describe, frames)).most_common(1)[0][0]
    for name, frame in zip(names, frames, strict=True):
        if _describe(frame) != usual:
            raise OccamError(f"{folder / name}: is {_describe(frame)}, but the other frames are {usual}")
    return np.stack(frames)


def read_stack(folder: str | Path) -> Stack:
    """Read a folder whose pictures are named left, right, up and down, or are listed in its `stack.toml`."""
    folder = Path(folder)
    manifest = _manifest(folder)
    flashes = tuple(Flash(entry.angle, entry.baseline_mm) for entry in manifest.flash)
    with error_context(folder / MANIFEST):
        check_flashes(flashes)
    size = sum(decoded_bytes(folder / name) for name in chain(manifest.files, *manifest.visible))
    if size > MAX_STACK_BYTES:
        limit = f"the limit of {MAX_STACK_BYTES >> 20} MiB for a stack"
        raise OccamError(f"{folder}: its frames hold {size >> 20} MiB, past {limit}; use fewer, or scale them down")
    frames = _read_alike(folder, manifest.files)
    visible = [_read_alike(folder, names) for names in manifest.visible if names]
    with error_context(folder / MANIFEST):
        return Stack(frames[: len(flashes)], flashes, frames[-1] if manifest.ambient else None, visible=visible)


def write_stack(stack: Stack, folder: str | Path) -> None:
    """Save a stack without loss, into a new or empty folder."""
    if not isinstance(stack, Stack):
        raise wrong_type("a Stack, and then a folder", stack)
    with new_folder(Path(folder)) as partial:

        def saved(name: str, frame: np.ndarray) -> str:
            write_picture(partial / name, frame)
            return name

        lines = [] if stack.ambient is None else [f'ambient = "{saved("ambient.png", stack.ambient)}"\n']
        if stack.visible:
            cameras = enumerate(stack.visible, 1)
            names = [[saved(f"visible{n}/{i:02}.png", frame) for i, frame in enumerate(own)] for n, own in cameras]
            lines.append(f"visible = {names}\n")
        for index, (flash, frame) in enumerate(zip(stack.flashes, stack.frames, strict=True)):
            name = saved(f"flash{index:02}.png", frame)
            lines.append(f'[[flash]]\nfile = "{name}"\nangle = {flash.angle}\nbaseline_mm = {flash.baseline_mm}\n')
        write_atomically(partial / MANIFEST, "\n".join(lines).encode())
