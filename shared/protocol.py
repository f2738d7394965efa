"""The messages between a rig and its readers. docs/protocol.md explains them step by step."""

import ipaddress
import re
from typing import Annotated

import msgspec
from msgspec import Meta

from occam.shared.errors import OccamError
from occam.shared.limits import MAX_OBSERVATION_BYTES
from occam.shared.wire import Versioned

VERSION = 1
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5570"
MAX_WAIT_MS = 10_000
MAX_BATCH_BYTES = 1 << 20
MAX_REQUEST_BYTES = 4096
MAX_REPLY_BYTES = MAX_OBSERVATION_BYTES + MAX_BATCH_BYTES

Seq = Annotated[int, Meta(ge=0, le=2**62)]


class Cursor(msgspec.Struct, frozen=True):
    """The last result that a reader has. An epoch is one run of the device, and `seq` counts from 1 within it."""

    epoch: str
    seq: Seq


class Fetch(Versioned, frozen=True, tag="fetch"):
    """Asks for what follows `after`, or with `newest` for the last of it alone."""

    after: Cursor | None = None
    newest: bool = False
    max_bytes: Annotated[int, Meta(ge=1, le=MAX_BATCH_BYTES)] = MAX_BATCH_BYTES
    wait_ms: Annotated[int, Meta(ge=0, le=MAX_WAIT_MS)] = 1000


class Entry(msgspec.Struct, frozen=True):
    """One capture: its encoded observation, or else why there is none."""

    seq: Seq
    source: str
    observation: bytes | None = None
    error: str | None = None


class Reply(Versioned, frozen=True):
    """`refusal` says why a request was not served."""

    rig: str
    epoch: str
    results: list[Entry]
    refusal: str | None = None


def local_endpoint(endpoint: str) -> str:
    """The endpoint as ZeroMQ takes it. The link is not encrypted, so one that leaves this machine is refused."""
    if endpoint.startswith("ipc://"):
        return endpoint
    parts = re.fullmatch(r"(?:tcp://)?([^/;]+):(\d{1,5}|\*)", endpoint)
    if not parts or (parts[2] != "*" and int(parts[2]) > 65535):
        raise OccamError(f"{endpoint!r} is not an endpoint; write it like {DEFAULT_ENDPOINT}")
    host = "127.0.0.1" if parts[1] == "localhost" else parts[1]
    try:
        loopback = ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        loopback = False
    if not loopback:
        raise OccamError(f"{endpoint} is not loopback, and the link has no keys yet; use 127.0.0.1 and an SSH tunnel")
    return f"tcp://{host}:{parts[2]}"
