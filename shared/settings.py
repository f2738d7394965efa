"""Presets, and the changes that users make to them as `key=value` text or as keywords."""

import difflib
import math
import operator
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import msgspec

from occam.shared.errors import OccamError, wrong_type


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a TOML file that users write. A misspelt key is an error."""


def _method_of(settings: msgspec.Struct) -> dict[str, Any]:
    """Where each method has its own class of settings, the key that chooses between them and its value."""
    config = settings.__struct_config__
    return {config.tag_field: config.tag} if config.tag_field else {}


def flatten(settings: msgspec.Struct) -> dict[str, Any]:
    """Every setting by its dotted key, as in `{"contours.threshold": 13}`."""
    flat = _method_of(settings)
    for name, value in msgspec.structs.asdict(settings).items():
        if isinstance(value, msgspec.Struct):
            flat |= {f"{name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat


def key_of(change: str) -> str:
    """The key of a `key=value` change."""
    return change.partition("=")[0].strip()


def _check_key(key: str, settings: msgspec.Struct, presets: Mapping[str, msgspec.Struct]) -> None:
    if key in (known := flatten(settings)):
        return
    for name, other in presets.items():
        if key in flatten(other):
            own, needed = (" ".join(changes_in(_method_of(each))) for each in (settings, other))
            raise OccamError(f"the setting {key} does nothing with {own}; it needs {needed}, as in the {name} preset")
    nearest = difflib.get_close_matches(key, known, n=1, cutoff=0)[0]
    raise OccamError(f"there is no setting {key!r}; did you mean {nearest}?")


def _changed[Settings: msgspec.Struct](settings: Settings, change: str, presets: Mapping[str, Settings]) -> Settings:
    key, equals, text = (part.strip() for part in change.partition("="))
    _check_key(key, settings, presets)
    if not equals:
        raise OccamError(f"the setting {key} needs a value, as in {key}=VALUE")
    tree = branch = msgspec.to_builtins(settings)
    *parents, leaf = key.split(".")
    for parent in parents:
        branch = branch[parent]
    branch[leaf] = [part.strip() for part in text.split(",")] if isinstance(flatten(settings)[key], tuple) else text
    methods = {type(each) for each in (settings, *presets.values())} if _method_of(settings) else {type(settings)}
    try:
        result: Settings = msgspec.convert(tree, reduce(operator.or_, methods), strict=False)
    except msgspec.ValidationError as error:
        raise OccamError(f"the setting {key} cannot be {text!r}: {str(error).split(' - at ')[0]}") from error
    if isinstance(value := flatten(result)[key], float) and math.isnan(value):
        raise OccamError(f"the setting {key} must be a number, not {text!r}")
    return result


def changes_in(table: Mapping[str, Any]) -> list[str]:
    """Keywords or a TOML table as `key=value` changes. `{"canny": {"low": 7}}` gives `["canny.low=7"]`."""
    changes = []
    for key, value in table.items():
        if isinstance(value, Mapping):
            changes += [f"{key}.{change}" for change in changes_in(value)]
        else:
            changes.append(f"{key}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}")
    return changes


def changed[Settings: msgspec.Struct](
    settings: Settings, changes: Iterable[str], presets: Mapping[str, Settings] | None = None
) -> Settings:
    """Apply `key=value` changes, each of which is checked. A change may pick the method of another of the `presets`."""
    # The method decides which other keys there are, so it goes first.
    for change in sorted(changes, key=lambda change: key_of(change) not in _method_of(settings)):
        settings = _changed(settings, change, presets or {})
    return settings


def choose[Settings: msgspec.Struct](
    presets: Mapping[str, Settings], preset: str | Settings, changes: Iterable[str] | Mapping[str, Any] = ()
) -> Settings:
    """The named preset, or the given settings, with changes applied: `key=value` texts, or keywords."""
    if isinstance(preset, str):
        if preset not in presets:
            raise OccamError(f"there is no preset {preset!r}; choose {' or '.join(presets)}")
        preset = presets[preset]
    elif not isinstance(preset, tuple(map(type, presets.values()))):
        raise wrong_type(f"a preset's name ({' or '.join(presets)})", preset)
    return changed(preset, changes_in(changes) if isinstance(changes, Mapping) else changes, presets)
