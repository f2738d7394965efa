"""Presets, and the `key=value` changes that users make to them."""

import difflib
import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec

from occam.shared.errors import OccamError

Settings = TypeVar("Settings", bound=msgspec.Struct)


def flatten(settings: msgspec.Struct) -> dict[str, Any]:
    """Every setting by its dotted key."""
    flat: dict[str, Any] = {}
    for name, value in msgspec.structs.asdict(settings).items():
        if isinstance(value, msgspec.Struct):
            flat |= {f"{name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat


def _changed(settings: Settings, change: str) -> Settings:
    key, equals, text = (part.strip() for part in change.partition("="))
    known = flatten(settings)
    if key not in known:
        nearest = difflib.get_close_matches(key, known, n=1, cutoff=0)[0]
        raise OccamError(f"there is no setting {key!r}; did you mean {nearest}?")
    if not equals:
        raise OccamError(f"the setting {key} needs a value, as in {key}=VALUE")
    tree = branch = msgspec.to_builtins(settings)
    *parents, leaf = key.split(".")
    for parent in parents:
        branch = branch[parent]
    branch[leaf] = [part.strip() for part in text.split(",")] if isinstance(known[key], tuple) else text
    try:
        changed = msgspec.convert(tree, type(settings), strict=False)
    except msgspec.ValidationError as error:
        raise OccamError(f"the setting {key} cannot be {text!r}: {str(error).split(' - at ')[0]}") from error
    if isinstance(value := flatten(changed)[key], float) and math.isnan(value):
        raise OccamError(f"the setting {key} must be a number, not {text!r}")
    return changed


def choose(presets: Mapping[str, Settings], preset: str | Settings, changes: Iterable[str] = ()) -> Settings:
    """The named preset, or the given settings, with `key=value` changes applied."""
    if isinstance(preset, str) and preset not in presets:
        raise OccamError(f"there is no preset {preset!r}; choose {' or '.join(presets)}")
    settings = presets[preset] if isinstance(preset, str) else preset
    for change in changes:
        settings = _changed(settings, change)
    return settings
