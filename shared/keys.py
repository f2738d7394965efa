"""CURVE keys. They are written as 64 hexadecimal digits, which are safe in any shell; ZeroMQ's own Z85 is not."""

import fcntl
import os
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import zmq
from zmq.utils import z85

from occam.shared.errors import OccamError, about
from occam.shared.files import read_text, write_durably

DEVICE_KEY, HOST_KEY, ALLOWED_KEYS = "device.key", "host.key", "allowed_keys"


def checked_key(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", key := text.strip().lower()):
        raise OccamError("a key is 64 hexadecimal digits; copy all of it")
    return key


@dataclass(frozen=True)
class KeyPair:
    secret: str = field(default_factory=lambda: secrets.token_hex(32), repr=False)

    @property
    def public(self) -> str:
        return bytes(z85.decode(zmq.curve_public(z85.encode(bytes.fromhex(self.secret))))).hex()

    def save(self, path: Path) -> None:
        write_durably(path, f"{self.secret}\n".encode(), mode=0o600)

    @classmethod
    def at(cls, path: Path) -> Self:
        """Made on first use, readable by its owner alone."""
        path.parent.mkdir(parents=True, exist_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            # Two programs that start together must end up with one key.
            fcntl.flock(folder, fcntl.LOCK_EX)
            if not path.exists():
                cls().save(path)
        finally:
            os.close(folder)
        text = read_text(path)
        with about(path):
            return cls(checked_key(text))
