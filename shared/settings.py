"""Presets, and the `key=value` changes that users make to them."""

import difflib
import math
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import msgspec

from occam.shared.errors import OccamError


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a TOML file that users write. A misspelt key is an error."""


def flatten(settings: msgspec.Struct) -> dict[str, Any]:
    """Every setting by its dotted key."""
    flat: dict[str, Any] = {}
    for name, value in msgspec.structs.asdict(settings).items():
        if isinstance(value, msgspec.Struct):
            flat |= {f"{name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat


def _changed[Settings: msgspec.Struct](settings: Settings, change: str) -> Settings:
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
        result = msgspec.convert(tree, type(settings), strict=False)
    except msgspec.ValidationError as error:
        raise OccamError(f"the setting {key} cannot be {text!r}: {str(error).split(' - at ')[0]}") from error
    if isinstance(value := flatten(result)[key], float) and math.isnan(value):
        raise OccamError(f"the setting {key} must be a number, not {text!r}")
    return result


def changes_in(table: Mapping[str, Any]) -> list[str]:
    """A TOML table of settings, as `key=value` changes."""
    changes = []
    for key, value in table.items():
        inner = changes_in(value) if isinstance(value, dict) else None
        changes += [f"{key}={value}"] if inner is None else [f"{key}.{change}" for change in inner]
    return changes


def changed[Settings: msgspec.Struct](settings: Settings, changes: Iterable[str]) -> Settings:
    return reduce(_changed, changes, settings)


def choose[Settings: msgspec.Struct](
    presets: Mapping[str, Settings], preset: str | Settings, changes: Iterable[str] = ()
) -> Settings:
    """The named preset, or the given settings, with `key=value` changes applied."""
    if isinstance(preset, str) and preset not in presets:
        raise OccamError(f"there is no preset {preset!r}; choose {' or '.join(presets)}")
    return changed(presets[preset] if isinstance(preset, str) else preset, changes)
