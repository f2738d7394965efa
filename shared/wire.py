"""Versioned MessagePack, decoded with errors that say what is wrong."""

from typing import Annotated, Any, Literal

import msgspec

from occam.shared.errors import OccamError


class Versioned(msgspec.Struct, frozen=True):
    """A message that starts with the version of its format."""

    version: int


class _Array(msgspec.Struct):
    dtype: Literal["|u1", "<u2", "<i4", "<i8", "<f4", "<f8"]
    shape: list[Annotated[int, msgspec.Meta(ge=0)]]
    data: bytes


def _from_array(array: Any) -> Any:
    return {"dtype": array.dtype.str, "shape": array.shape, "data": array.tobytes()}


def _to_array(_: type, fields: Any) -> Any:
    import numpy as np  # Commands that only talk to a rig start sooner without it.

    stored = msgspec.convert(fields, _Array)
    return np.frombuffer(stored.data, stored.dtype).reshape(stored.shape).copy()


def encode(message: object) -> bytes:
    """Encode a message, which may hold NumPy arrays, as MessagePack."""
    return msgspec.msgpack.encode(message, enc_hook=_from_array)


def decode[Message](content: bytes | msgspec.Raw, kind: type[Message], version: int, what: str) -> Message:
    """Decode and check a message of this `kind` and `version`. Errors call it `what`.

    The version is read first, so that a newer message is named as such.
    """
    try:
        found = msgspec.msgpack.decode(content, type=Versioned).version
        if found != version:
            raise OccamError(f"{what} has version {found}, but this OC-Cam reads {version}; upgrade the older side")
        return msgspec.msgpack.decode(content, type=kind, dec_hook=_to_array)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise OccamError(f"{what} is damaged ({error})") from error
