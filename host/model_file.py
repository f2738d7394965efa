"""The `.occam` file: a signature, a checksum, and the model as MessagePack. It holds data only, never code."""

import zlib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from occam.host.classification.classifier import Classifier
from occam.host.detection.detector import Detector
from occam.shared import wire
from occam.shared.errors import OccamError, about
from occam.shared.files import read_bytes, write_atomically
from occam.shared.limits import MAX_MODEL_BYTES

Model = Classifier | Detector
VERSION = 1
_SIGNATURE = b"OCCAM\r\n\x1a"


class _Contents(wire.Versioned, frozen=True):
    model: Model


class _Array(msgspec.Struct):
    dtype: Literal["|u1", "<i4", "<i8", "<f4", "<f8"]
    shape: list[Annotated[int, msgspec.Meta(ge=0)]]
    data: bytes


def _from_array(array: np.ndarray) -> Any:
    return {"dtype": array.dtype.str, "shape": array.shape, "data": array.tobytes()}


def _to_array(_: type, fields: Any) -> np.ndarray:
    stored = msgspec.convert(fields, _Array)
    return np.frombuffer(stored.data, stored.dtype).reshape(stored.shape).copy()


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")


def save_model(model: Model, path: str | Path) -> None:
    body = msgspec.msgpack.encode(_Contents(VERSION, model), enc_hook=_from_array)
    write_atomically(Path(path), _SIGNATURE + _checksum(body) + body)


def load_model(path: str | Path) -> Model:
    """A classifier, which has `classify`, or a detector, which has `detect`."""
    content = read_bytes(Path(path), MAX_MODEL_BYTES)
    signature, checksum, body = content[:8], content[8:12], content[12:]
    with about(path):
        if signature != _SIGNATURE:
            raise OccamError("not an OC-Cam model; make one with `occam train`")
        if checksum != _checksum(body):
            raise OccamError("the model is damaged or cut short; copy or train it again")
        return wire.decode(body, _Contents, VERSION, "the model", _to_array).model
