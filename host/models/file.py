"""The `.occam` file: a signature, a checksum, and the model as MessagePack. It holds data only, never code."""

import zlib
from pathlib import Path

from occam.host.job.job import Job
from occam.host.models.classification.classifier import Classifier
from occam.host.models.detection.detector import Detector
from occam.shared import wire
from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import read_bytes, write_atomically
from occam.shared.limits import MAX_MODEL_BYTES

type Model = Job | Classifier | Detector
VERSION = 1
_SIGNATURE = b"OCCAM\r\n\x1a"


class _Contents(wire.Versioned, frozen=True):
    model: Model


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")


def model_bytes(model: Model) -> bytes:
    body = wire.encode(_Contents(VERSION, model))
    return _SIGNATURE + _checksum(body) + body


def save_model(model: Model, path: str | Path) -> None:
    write_atomically(Path(path), model_bytes(model))


def model_from(content: bytes) -> Model:
    signature, checksum, body = content[:8], content[8:12], content[12:]
    if signature != _SIGNATURE:
        raise OccamError("not an OC-Cam model; make one with `occam train`")
    if checksum != _checksum(body):
        raise OccamError("the model is damaged or cut short; copy or train it again")
    return wire.decode(body, _Contents, VERSION, "the model").model


def load_model(path: str | Path) -> Model:
    """A job, which has `run`; a classifier, which has `classify`; or a detector, which has `detect`."""
    content = read_bytes(Path(path), MAX_MODEL_BYTES)
    with error_context(path):
        return model_from(content)
