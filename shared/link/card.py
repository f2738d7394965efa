"""What `occam provision` leaves on a card's boot partition, for the rig to take in at its next boot."""

import hashlib
import ipaddress
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Self

from msgspec import Meta, Struct

from occam.shared.errors import OccamError
from occam.shared.io.files import read_bytes
from occam.shared.limits import MAX_TOML_BYTES

CONFIG, SECRETS, COMPLAINT = "rig.toml", "occam-secrets.toml", "rig-error.txt"
AGENT_CONFIG, AGENT_TOKEN = "host.toml", "occam-token.txt"
type Key = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
_SSH_KEY = re.compile(r"(ssh-|ecdsa-|sk-)\S+ [A-Za-z0-9+/=]+( [^\x00-\x1f]*)?")


class Wifi(Struct, frozen=True, forbid_unknown_fields=True):
    """A wireless network. `psk` is derived from the password, which is never stored; it is empty for an open one."""

    ssid: str
    psk: Annotated[str, Meta(pattern=r"\A([0-9a-f]{64})?\Z")]
    country: Annotated[str, Meta(pattern=r"\A([A-Z]{2})?\Z")]

    @classmethod
    def joining(cls, ssid: str, password: str, country: str) -> Self:
        """Check a network's name, password and country, and derive its WPA2 key."""
        name, secret = ssid.encode(errors="replace"), password.encode(errors="replace")
        if not 1 <= len(name) <= 32 or (secret and not 8 <= len(secret) <= 63):
            raise OccamError("a Wi-Fi network's name is 1 to 32 bytes, and its password 8 to 63")
        if not re.fullmatch(r"([A-Za-z]{2})?", country):
            raise OccamError(f"the country cannot be {country!r}; give two letters, as in GB")
        psk = hashlib.pbkdf2_hmac("sha1", secret, name, 4096, 32).hex() if secret else ""
        return cls(name.decode(), psk, country.upper())


class Network(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How a rig joins the network. A static `address` is the Wi-Fi's if there is one, and otherwise the cable's."""

    address: str = ""
    gateway: str = ""
    wifi: Wifi | None = None
    ssh_key: str = ""

    def __post_init__(self) -> None:
        try:
            if self.address or self.gateway:
                subnet = ipaddress.IPv4Interface(self.address).network
                if subnet.prefixlen == 32 or (self.gateway and ipaddress.IPv4Address(self.gateway) not in subnet):
                    raise ValueError
        except ValueError as error:
            raise OccamError("write the address like 192.168.1.50/24, with any gateway in the same network") from error
        if self.ssh_key and not _SSH_KEY.fullmatch(self.ssh_key):
            raise OccamError("that is not one public SSH key; give the file that ends in .pub")


class Secrets(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The rig's secret key, and the public key of the host that may use it; and upgrade it, if there is a token."""

    name: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9-]{1,63}\Z")]
    rig_key: Key
    host_key: Key
    network: Network
    upgrade_token: Key | None = None


@contextmanager
def taking(path: Path) -> Iterator[bool]:
    """Wipe a file of secrets once the block has stored them, so that after a power cut it starts over.

    It gives whether there is anything to take: the file may be absent, or wiped but not yet removed.
    """
    content = read_bytes(path, MAX_TOML_BYTES) if path.exists() else None
    yield bool(content and content.strip(b"\0"))
    if content is not None:
        # Deleting a file on FAT leaves its contents for any undelete tool.
        with path.open("r+b") as file:
            file.write(bytes(len(content)))
            file.flush()
            os.fsync(file.fileno())
        path.unlink()
