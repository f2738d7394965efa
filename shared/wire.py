"""Versioned MessagePack, decoded with errors that say what is wrong."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from occam.shared.errors import OccamError

Message = TypeVar("Message")


class Versioned(msgspec.Struct, frozen=True):
    version: int


def decode(
    content: bytes | msgspec.Raw,
    kind: type[Message],
    version: int,
    what: str,
    build: Callable[[type, Any], Any] | None = None,
) -> Message:
    """Read the version first, so that a newer message is named as such. `build` makes the types that msgspec cannot."""
    try:
        found = msgspec.msgpack.decode(content, type=Versioned).version
        if found != version:
            raise OccamError(f"{what} has version {found}, but this OC-Cam reads {version}; upgrade the older side")
        return msgspec.msgpack.decode(content, type=kind, dec_hook=build)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise OccamError(f"{what} is damaged ({error})") from error
