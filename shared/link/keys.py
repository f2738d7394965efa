"""CURVE keys. They are written as 64 hexadecimal digits, which are safe in any shell; ZeroMQ's own Z85 is not."""

import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import zmq
from zmq.utils import z85

from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import read_text, sync_folder, write_durably

DEVICE_KEY, HOST_KEY, ALLOWED_KEYS, WEB_TOKEN = "device.key", "host.key", "allowed_keys", "web.token"


def checked_key(text: str) -> str:
    """A key in lower case, or an error if the text is not one."""
    if not re.fullmatch(r"[0-9a-f]{64}", key := text.strip().lower()):
        raise OccamError("a key is 64 hexadecimal digits; copy all of it")
    return key


@dataclass(frozen=True)
class KeyPair:
    """A CURVE key pair, which its secret half determines. By default a new, random one."""

    secret: str = field(default_factory=lambda: secrets.token_hex(32), repr=False)

    @property
    def public(self) -> str:
        """The public half, as hexadecimal."""
        return bytes(z85.decode(zmq.curve_public(z85.encode(bytes.fromhex(self.secret))))).hex()

    def save(self, path: Path) -> None:
        """Write the secret half to a file that only its owner can read."""
        write_durably(path, f"{self.secret}\n".encode(), mode=0o600)

    @classmethod
    def at(cls, path: Path) -> Self:
        """Load the pair in a file, creating that on first use."""
        if not path.exists():
            cls().save(mine := path.with_name(f".{secrets.token_hex(8)}.key"))
            try:
                # Unlike a rename, a link never replaces: two programs that start together end up with one key.
                with suppress(FileExistsError):
                    path.hardlink_to(mine)
            finally:
                mine.unlink()
            sync_folder(path.parent)
        text = read_text(path)
        with error_context(path):
            return cls(checked_key(text))
