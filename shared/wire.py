"""Versioned MessagePack, decoded with errors that say what is wrong."""

from typing import Any, TypeVar

import msgspec

from occam.shared.errors import OccamError

Message = TypeVar("Message")


class Versioned(msgspec.Struct, frozen=True):
    version: int


def decode(content: bytes | msgspec.Raw, kind: type[Message] | Any, version: int, what: str) -> Message:
    """Read the version first, so that a newer message is named as such and not as a damaged one."""
    try:
        found = msgspec.msgpack.decode(content, type=Versioned).version
        if found != version:
            raise OccamError(f"{what} has version {found}, but this OC-Cam reads {version}; upgrade the older side")
        message: Message = msgspec.msgpack.decode(content, type=kind)
    except (ValueError, RecursionError) as error:
        raise OccamError(f"{what} is damaged ({error})") from error
    return message
