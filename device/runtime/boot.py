"""What root does at each boot, before the network starts: takes in a provisioned card, and checks its configuration."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from occam.device.config import read_config
from occam.device.link.authorized_keys import AuthorizedKeys
from occam.device.upgrading.folder import UpgradeFolder
from occam.shared.errors import OccamError
from occam.shared.io.files import read_toml, write_atomically, write_durably
from occam.shared.link import card
from occam.shared.link.keys import DEVICE_KEY, KeyPair

log = logging.getLogger(__name__)
_NETWORK = "network.json"


def _take_in(path: Path, system: Path, state: Path) -> None:
    with card.taking(path) as present:
        if present:
            secrets = read_toml(path, card.Secrets)
            KeyPair(secrets.rig_key).save(state / DEVICE_KEY)
            AuthorizedKeys(state).allow(secrets.host_key, "provisioner")
            if upgrades := UpgradeFolder.installed():
                upgrades.withdraw()
                if secrets.upgrade_token:
                    upgrades.allow(secrets.host_key, secrets.upgrade_token)
            write_durably(state / "name", f"{secrets.name}\n".encode())
            write_durably(system / _NETWORK, msgspec.json.encode(secrets.network), mode=0o600)


def _interface(match: str, network: card.Network | None) -> str:
    """For systemd-networkd. A link-local address reaches a GigE camera, or a laptop, with no DHCP server."""
    lines = ["[Match]", f"Type={match}", "[Network]", "MulticastDNS=yes", "LLMNR=no"]
    lines.append(f"LinkLocalAddressing={'yes' if match == 'ether' else 'ipv6'}")
    if network and network.address:
        lines.append(f"Address={network.address}")
        lines += [f"{key}={network.gateway}" for key in ("Gateway", "DNS") if network.gateway]
    else:
        lines += ["DHCP=ipv4", "[DHCPv4]", "ClientIdentifier=mac"]
    return "\n".join([*lines, ""])


def _supplicant(wifi: card.Wifi) -> str:
    """The name is in hexadecimal, so nothing in it can be read as a setting."""
    secret = f"psk={wifi.psk}" if wifi.psk else "key_mgmt=NONE"
    country = [f"country={wifi.country}"] if wifi.country else []
    return "\n".join([*country, "network={", f"ssid={wifi.ssid.encode().hex()}", "scan_ssid=1", secret, "}", ""])


def _write_runtime_files(network: card.Network, name: str, runtime: Path) -> None:
    files = {"wired.network": _interface("ether", None if network.wifi else network)}
    if network.wifi:
        files["wireless.network"] = _interface("wlan", network)
        write_atomically(runtime / "wifi.conf", _supplicant(network.wifi).encode(), mode=0o600)
    if network.ssh_key:
        files["authorized_keys"] = f"{network.ssh_key}\n"
    if hostname := re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-"):
        files["hostname"] = f"{hostname}\n"
    for file, text in files.items():
        write_atomically(runtime / file, text.encode())


def _complain(path: Path, complaints: list[str]) -> None:
    """The partition is FAT, which a power cut can damage, so it is written only when there is news."""
    text = "".join(f"{complaint}\r\n" for complaint in complaints).encode(errors="backslashreplace")
    if not complaints:
        path.unlink(missing_ok=True)
    elif not path.exists() or path.read_bytes() != text:
        write_durably(path, text)


def prepare(partition: Path, system: Path, runtime: Path, state: Path, then: Callable[[str], None]) -> None:
    """Take in a provisioned card's secrets, check its configuration, and write the network's files.

    `system` is root's lasting folder, and `runtime` gets the files that the network and SSH are set up from.
    `then` is given the rig's name once its keys are in place, and its mistakes are reported with the card's.
    """
    complaints, name = [], ""
    try:
        _take_in(partition / card.SECRETS, system, state)
    except OccamError as error:
        complaints.append(f"{error}; run `occam provision` on this card again")
    try:
        name = read_config(partition / card.CONFIG).name
    except OccamError as error:
        complaints.append(f"{error}. The LEDs stay off until that is mended and the rig is restarted.")
    name = name or ((state / "name").read_text().strip() if (state / "name").exists() else "")
    try:
        then(name)
    except OccamError as error:
        complaints += [] if complaints else [str(error)]
    for complaint in complaints:
        log.error("%s", complaint)
    kept = system / _NETWORK
    network = msgspec.json.decode(kept.read_bytes(), type=card.Network) if kept.exists() else card.Network()
    _write_runtime_files(network, name, runtime)
    _complain(partition / card.COMPLAINT, complaints)
