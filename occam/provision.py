"""Prepares a flashed card, and pairs it with this host. It needs both the rig's configuration and the host's keys."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from occam.device.config import DialConfig, RigConfig, example_text, read_config
from occam.device.link.authorized_keys import AuthorizedKeys
from occam.host.link import rigs
from occam.host.link.records import Provisioned, RigRecord
from occam.host.plc.door import Door
from occam.shared.errors import OccamError
from occam.shared.io.files import parse_toml, read_text, write_durably
from occam.shared.link import card
from occam.shared.link.endpoints import PAGE_PORT, dialled_endpoint, endpoint_of, host_and_port
from occam.shared.link.keys import HOST_KEY, WEB_TOKEN, KeyPair
from occam.shared.link.signing import upgrade_token

_AGENT_CONFIG = """# The agent on this rig's own board, as docs/host.md describes. Remove this file to turn it off.
web = "0.0.0.0"
observations_mb = 500
evidence_mb = 500
"""


def _write_for_any_editor(path: Path, document: tomlkit.TOMLDocument) -> None:
    # Old Notepads show a file with Unix line ends as one line.
    write_durably(path, document.as_string().replace("\n", "\r\n").encode())


def _provision_agent(partition: Path, allow: Sequence[str]) -> str:
    """Write the agent's configuration, keeping any that the card has, and its page's new token, which is returned."""
    path, token = partition / card.AGENT_CONFIG, secrets.token_hex(16)
    document = tomlkit.parse(read_text(path).replace("\r\n", "\n") if path.exists() else _AGENT_CONFIG)
    if allow:
        document.update(text="0.0.0.0", modbus="0.0.0.0", allow=list(allow))
    _write_for_any_editor(path, document)
    write_durably(partition / card.AGENT_TOKEN, token.encode(), mode=0o600)
    return token


def _is_its_own(partition: Path, name: str) -> bool:
    """Whether the card was provisioned for this rig before."""
    with suppress(OccamError):
        return read_config(partition / card.CONFIG).name == name
    return False


def _configuration(partition: Path, kept: Path | None) -> Path | None:
    """What the host has `kept` of the rig that is replaced, unless somebody has edited a new card's own."""
    own = partition / card.CONFIG
    if not (kept and kept.exists()):
        return own if own.exists() else None
    if not own.exists():
        return kept
    found, example = read_config(own), parse_toml(example_text(), RigConfig)
    # Provisioning names a card, so one with a name was another rig's.
    return kept if found.name or msgspec.structs.replace(found, listen=example.listen) == example else own


def _network(given: card.Network, before: card.Network) -> card.Network:
    """An address belongs to its network, so neither is carried over to a new one."""
    joined = given if given.wifi or given.address else before
    return msgspec.structs.replace(joined, ssh_key=given.ssh_key or before.ssh_key)


def _document(config: Path | None, name: str, port: str, dial: list[DialConfig], *, simulate: bool) -> Any:
    """The card's configuration: the file's or else the example's, with its comments."""
    document: Any = tomlkit.parse((read_text(config) if config else example_text()).replace("\r\n", "\n"))
    document.update(name=name, listen=f"tcp://*:{port}")
    for camera in [document.setdefault("camera", {}), *document.get("visible", [])] if simulate else ():
        camera["backend"] = "simulated"
    if dial:
        document["dial"] = msgspec.to_builtins(dial)
    return document


def provision_card(
    partition: Path,
    name: str,
    config: Path | None,
    network: card.Network,
    state: Path,
    *,
    simulate: bool = False,
    replace: bool = False,
    dial: str = "",
    upgrades: bool | None = None,
    agent: bool = False,
    allow: Sequence[str] = (),
) -> tuple[Path | None, str | None]:
    """Write a configuration and new keys to a card's boot partition, and pair this host with that rig.

    A new card that is to `replace` a rig inherits whatever is not given. With `agent`, the rig also runs the host
    agent, for the controllers in `allow`. Gives the file that the configuration came from, and that agent's page.
    """
    rigs.check_name(name)
    if allow and not agent:
        raise OccamError("--allow is for a rig that runs the agent itself; add --agent")
    Door(allow)
    if not (partition / "config.txt").is_file():
        raise OccamError(
            f"{partition}: has no config.txt, so is not a card's boot partition; give where that is mounted"
        )
    record, keys, dial = RigRecord(state, name), KeyPair(), dial and dialled_endpoint(dial)
    inherits = replace and not _is_its_own(partition, name)
    before = record.provisioned() if inherits else Provisioned()
    network = _network(network, before.network)
    upgrades = before.upgrades if upgrades is None else upgrades
    config = config or _configuration(partition, record.config if inherits else None)
    parsed = read_config(config) if config else RigConfig()
    _, port = host_and_port(endpoint_of(parsed.listen))
    if not port.isdigit():
        raise OccamError(f"{config}: listen needs a port, as in tcp://*:5570")
    rigs.check_free(state, name, keys.public, replace=replace)

    own_keys = KeyPair.at(state / HOST_KEY)
    # A router may forward the dialled port under another number, which only the pairing knows.
    earlier = None if dial else rigs.paired(state).get(name)
    dial = dial or next((each.address for each in parsed.dial if each.key == own_keys.public), "")
    others = [each for each in parsed.dial if each.key != own_keys.public]
    dialled = [*others, DialConfig(dial, own_keys.public)] if dial else []
    document = _document(config, name, port, dialled, simulate=simulate)
    token = upgrade_token(own_keys, keys.public) if upgrades else None
    hidden = card.Secrets(name, keys.secret, own_keys.public, network, token)
    _write_for_any_editor(partition / card.CONFIG, document)
    write_durably(partition / card.SECRETS, tomlkit.dumps(msgspec.to_builtins(hidden)).encode(), mode=0o600)
    host = network.address.partition("/")[0] or f"{name}.local"
    listen = earlier.endpoint.replace("*", "0.0.0.0") if dial and earlier and earlier.dials else dial
    rigs.pair(state, name, listen or f"{host}:{port}", keys.public, dials=bool(dial))
    record.start(document.as_string(), Provisioned(network, upgrades))
    return config, f"http://{host}:{PAGE_PORT}/?token={_provision_agent(partition, allow)}" if agent else None


def pair_with_own_agent(partition: Path, rig_state: Path, agent_state: Path, name: str) -> None:
    """At boot, if the card has an agent's configuration: check it, and pair that agent with the rig on its board."""
    if not (partition / card.AGENT_CONFIG).exists():
        return
    with card.taking(partition / card.AGENT_TOKEN) as present:
        if present:
            write_durably(agent_state / WEB_TOKEN, read_text(partition / card.AGENT_TOKEN).encode(), mode=0o600)
    from occam.host.agent.config import read_host_config  # A rig with no agent starts without the host's libraries.

    read_host_config(partition / card.AGENT_CONFIG)
    listen = endpoint_of(read_config(partition / card.CONFIG).listen)
    if host_and_port(listen)[0] not in ("*", "0.0.0.0"):
        raise OccamError(f"{partition / card.CONFIG}: the rig's own agent needs listen to be like tcp://*:5570")
    authorized_keys = AuthorizedKeys(rig_state)
    if not authorized_keys.admits(key := KeyPair.at(agent_state / HOST_KEY).public):
        authorized_keys.allow(key, "own agent")
    endpoint = f"tcp://127.0.0.1:{host_and_port(listen)[1]}"
    # Jobs and history are kept by the rig's name, so the first one stays.
    name = next((own for own, each in rigs.paired(agent_state).items() if each.endpoint == endpoint), name)
    rigs.pair(agent_state, name if rigs.is_name(name) else "rig", endpoint, authorized_keys.keys.public)
