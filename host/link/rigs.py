"""The rigs that this host has paired with, by name."""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from occam.shared.errors import OccamError
from occam.shared.io.files import private_folder, read_toml, state_folder, write_durably
from occam.shared.link.endpoints import DEFAULT_ENDPOINT, dialled_endpoint, endpoint_of, host_and_port, is_loopback
from occam.shared.link.keys import HOST_KEY, KeyPair, checked_key

PAIRINGS = "rigs.toml"
_NAME = re.compile(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", re.ASCII | re.IGNORECASE)


class Pairing(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where a paired rig is, and its public key. If it `dials`, the endpoint is where this host listens for it."""

    endpoint: str
    key: str
    dials: bool = False


@dataclass(frozen=True)
class Address:
    """How to reach a rig. `name` is its paired name, or else its endpoint, which then needs no keys.

    A paired one has the `state` folder that holds its pairing.
    """

    name: str
    endpoint: str
    rig_key: str = ""
    own_keys: KeyPair | None = None
    dials: bool = False
    state: Path | None = None


def is_name(name: str) -> bool:
    """Whether a rig's name could be a host name."""
    return bool(_NAME.fullmatch(name)) and name != "localhost"


def check_name(name: str) -> None:
    """Refuse a rig's name that could not be a host name."""
    if not is_name(name):
        raise OccamError(
            f"a rig cannot be called {name!r}; start with a letter, and use up to 63 letters, digits and -"
        )


def paired(state: Path) -> dict[str, Pairing]:
    """The rigs that a state folder has paired with, by name."""
    return read_toml(state / PAIRINGS, dict[str, Pairing]) if (state / PAIRINGS).exists() else {}


def _save(state: Path, rigs: dict[str, Pairing]) -> None:
    import tomlkit  # Few commands write this file, and all read it.

    write_durably(private_folder(state) / PAIRINGS, tomlkit.dumps(msgspec.to_builtins(rigs)).encode())


def check_free(state: Path, name: str, key: str, *, replace: bool) -> None:
    """Refuse a name that a rig with another key has, unless that is to be replaced. Networks ignore a name's case."""
    for taken, pairing in paired(state).items():
        if taken.lower() == name.lower() and pairing.key != key and not (replace and taken == name):
            raise OccamError(
                f"a rig is paired as {taken} already; choose another name, or cut that one off with --replace"
            )


def pair(state: Path, name: str, endpoint: str, key: str, *, dials: bool = False) -> None:
    """Remember a rig's endpoint and public key under a name. If it `dials`, the endpoint is the one that it dials."""
    check_name(name)
    endpoint = dialled_endpoint(endpoint) if dials else endpoint_of(endpoint)
    if dials and not is_loopback(endpoint):
        # What it dials may be a router's address, which forwards the port.
        endpoint = f"tcp://*:{host_and_port(endpoint)[1]}"
    _save(state, paired(state) | {name: Pairing(endpoint, checked_key(key), dials)})


def forget(state: Path, name: str) -> None:
    """Remove a rig's pairing."""
    rigs = paired(state)
    if rigs.pop(name, None) is None:
        raise OccamError(f"no rig is paired as {name!r}; the paired ones are: {', '.join(rigs) or 'none'}")
    _save(state, rigs)


def only_rig(state: Path) -> str:
    """The one paired rig, or with none the one on this machine."""
    if len(known := list(paired(state))) > 1:
        raise OccamError(f"choose a rig with --rig: {', '.join(known)}")
    return known[0] if known else DEFAULT_ENDPOINT


def address_of(rig: str, state: str | Path | None = None) -> Address:
    """How to reach a rig, given a paired rig's name or endpoint, or any endpoint on this machine."""
    folder = state_folder(state)
    rigs = paired(folder)
    listening = (name for name, each in rigs.items() if not each.dials and each.endpoint == endpoint_of(rig))
    if name := rig if rig in rigs else next(listening, None):
        own, keys = rigs[name], KeyPair.at(folder / HOST_KEY)
        return Address(name, endpoint_of(own.endpoint), checked_key(own.key), keys, own.dials, folder)
    if not is_loopback(endpoint := endpoint_of(rig)):
        raise OccamError(f"{rig} is not loopback, and is not a paired rig; pair with it by `occam host pair`")
    return Address(endpoint, endpoint)
