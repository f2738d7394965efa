"""What a host keeps of each paired rig, so that a new card can take its place."""

from pathlib import Path
from typing import Any

import msgspec

from occam.host.link.remote import Remote
from occam.shared.errors import OccamError
from occam.shared.io.files import private_folder, read_bytes, write_durably
from occam.shared.limits import MAX_TOML_BYTES
from occam.shared.link.card import Network
from occam.shared.link.protocol import VERSION, AskConfig, Status
from occam.shared.settings import key_of

RECORDS = "rigs"


class Provisioned(msgspec.Struct, frozen=True):
    """What a card was given besides its configuration: a network, and whether this host may upgrade it."""

    network: Network = Network()
    upgrades: bool = False


def _with_changes(text: str, status: Status) -> str:
    import tomlkit  # Few commands need it.

    document = tomlkit.parse(text.replace("\r\n", "\n"))
    for key in map(key_of, status.changes):
        *tables, leaf = (key if key.startswith("capture.") else f"observe.{key}").split(".")
        table: Any = document
        for name in tables:
            table = table.setdefault(name, {})
        table[leaf] = status.settings[key]
    return document.as_string()


class RigRecord:
    """One rig's files in a state folder. `config` is its rig.toml, with the settings that were changed by command."""

    def __init__(self, state: Path, name: str) -> None:
        self.config, self._provisioned = (state / RECORDS / f"{name}{ending}" for ending in (".toml", ".json"))
        self._kept: tuple[str, list[str]] | None = None

    def _write(self, path: Path, content: bytes) -> None:
        private_folder(path.parent)
        write_durably(path, content, mode=0o600)

    def update(self, remote: Remote, status: Status) -> None:
        """Keep the configuration that the rig runs. One that it cannot run never replaces the last that it could."""
        if not (status.config and status.settings) or self._kept == (status.config, status.changes):
            return
        try:
            text = _with_changes(remote.ask(AskConfig(VERSION)).chunk[:MAX_TOML_BYTES].decode(), status)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise OccamError(f"{remote.address.name}: its configuration cannot be read ({error})") from error
        if text:
            self._write(self.config, text.encode())
            self._kept = status.config, status.changes

    def provisioned(self) -> Provisioned:
        """How its last card was."""
        if not self._provisioned.exists():
            return Provisioned()
        try:
            return msgspec.json.decode(read_bytes(self._provisioned, MAX_TOML_BYTES), type=Provisioned)
        except msgspec.DecodeError as error:
            raise OccamError(
                f"{self._provisioned}: is damaged ({error}); remove it, and give the network again"
            ) from error

    def start(self, config: str, provisioned: Provisioned) -> None:
        """Keep what a new card was given."""
        self._write(self.config, config.encode())
        self._write(self._provisioned, msgspec.json.encode(provisioned))


def update_record(remote: Remote) -> None:
    """Ask a rig for its configuration and settings, and keep them if it is paired."""
    if state := remote.address.state:
        RigRecord(state, remote.address.name).update(remote, remote.status())
