"""Prepares a flashed card, and pairs it with this host. It needs both the rig's configuration and the host's keys."""

from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from occam.device.config import example_text, read_config
from occam.host.link import rigs
from occam.shared.errors import OccamError
from occam.shared.io.files import read_text, write_durably
from occam.shared.link import card
from occam.shared.link.endpoints import DEFAULT_ENDPOINT, endpoint_of, host_and_port
from occam.shared.link.keys import HOST_KEY, KeyPair


def provision_card(
    partition: Path,
    name: str,
    config: Path | None,
    network: card.Network,
    state: Path,
    *,
    simulate: bool = False,
    replace: bool = False,
) -> None:
    """Write a configuration and new keys to a card's boot partition, and pair this host with that rig."""
    rigs.check_name(name)
    if not (partition / "config.txt").is_file():
        raise OccamError(
            f"{partition}: has no config.txt, so is not a card's boot partition; give where that is mounted"
        )
    config = config or (partition / card.CONFIG if (partition / card.CONFIG).exists() else None)
    _, port = host_and_port(endpoint_of(read_config(config).listen if config else DEFAULT_ENDPOINT))
    if not port.isdigit():
        raise OccamError(f"{config}: listen needs a port, as in tcp://*:5570")
    document: Any = tomlkit.parse((read_text(config) if config else example_text()).replace("\r\n", "\n"))
    document.update(name=name, listen=f"tcp://*:{port}")
    for camera in [document.setdefault("camera", {}), *document.get("visible", [])] if simulate else ():
        camera["backend"] = "simulated"
    keys = KeyPair()
    rigs.check_free(state, name, keys.public, replace=replace)
    secrets = card.Secrets(name, keys.secret, KeyPair.at(state / HOST_KEY).public, network)
    # Old Notepads show a file with Unix line ends as one line.
    write_durably(partition / card.CONFIG, document.as_string().replace("\n", "\r\n").encode())
    write_durably(partition / card.SECRETS, tomlkit.dumps(msgspec.to_builtins(secrets)).encode(), mode=0o600)
    rigs.pair(state, name, f"{network.address.partition('/')[0] or f'{name}.local'}:{port}", keys.public)
