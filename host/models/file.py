"""The `.occam` file: a signature, a checksum, and the model as MessagePack. It holds data only, never code."""

import hashlib
import pkgutil
import zlib
from pathlib import Path
from typing import Any, override

import msgspec

from occam.host.models.model import Model
from occam.shared import wire
from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import read_bytes, write_atomically
from occam.shared.limits import MAX_MODEL_BYTES

VERSION = 1
MODEL_KINDS = {
    "job": "occam.host.job.job:Job",
    "classifier": "occam.host.models.classification.classifier:Classifier",
    "detector": "occam.host.models.detection.detector:Detector",
}
"""Each kind's class, by the tag in its file. Only the code of the kind that a file holds is imported."""

_SIGNATURE = b"OCCAM\r\n\x1a"


class _Contents[Held](wire.Versioned, frozen=True):
    model: Held


class _Tag(msgspec.Struct):
    type: str


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")


def model_bytes(model: object) -> bytes:
    """The contents of a model's file."""
    body = wire.encode(_Contents(VERSION, model))
    return _SIGNATURE + _checksum(body) + body


class StoredModel(msgspec.Struct, frozen=True):
    """The base of every kind of model. Its fields are what the file holds, and its tag names the kind."""

    def save(self, path: str | Path) -> None:
        """Write it to a `.occam` file. After a crash the file holds the old model or the new, never part of one."""
        write_atomically(Path(path), model_bytes(self))

    @override
    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {', '.join(getattr(self, 'labels', ()))}>"


def decode_model(content: bytes) -> Model:
    """The model in a file's contents, after checking them."""
    signature, checksum, body = content[:8], content[8:12], content[12:]
    if signature != _SIGNATURE:
        raise OccamError("not an OC-Cam model; make one with `occam train`")
    if checksum != _checksum(body):
        raise OccamError("the model is damaged or cut short; copy or train it again")
    tag = wire.decode(body, _Contents[_Tag], VERSION, "the model").model.type
    if tag not in MODEL_KINDS:
        raise OccamError(f"this OC-Cam knows no kind of model called {tag!r}; upgrade it")
    generic: Any = _Contents
    model: Model = wire.decode(body, generic[pkgutil.resolve_name(MODEL_KINDS[tag])], VERSION, "the model").model
    return model


def read_model(path: str | Path) -> tuple[Model, bytes]:
    """The model in a file, and the bytes that it was decoded from."""
    content = read_bytes(Path(path), MAX_MODEL_BYTES)
    with error_context(path):
        return decode_model(content), content


def load_model(path: str | Path) -> Model:
    """Load a job, which has `run`; a classifier, which has `classify`; or a detector, which has `detect`."""
    return read_model(path)[0]


def as_model[Kind](model: object, kind: type[Kind]) -> Kind:
    """A model of this kind, given either itself or its file's path."""
    loaded = load_model(model) if isinstance(model, str | Path) else model
    if not isinstance(loaded, kind):
        given = f"{model}: is" if isinstance(model, str | Path) else "this is"
        raise OccamError(f"{given} a {type(loaded).__name__.lower()}; this needs a {kind.__name__.lower()}")
    return loaded


def digest_of(content: bytes) -> str:
    """What answers name a model's file by: the start of its SHA-256."""
    return hashlib.sha256(content).hexdigest()[:16]
