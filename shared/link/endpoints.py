"""Addresses of rigs, as people type them and as ZeroMQ takes them."""

import ipaddress
import re
import socket

from occam.shared.errors import OccamError

DEFAULT_PORT = 5570
DIAL_PORT, PAGE_PORT = 5571, 5580
DEFAULT_ENDPOINT = f"tcp://127.0.0.1:{DEFAULT_PORT}"
_FORM = re.compile(r"(?:tcp://)?(?P<host>[\w.-]+|\*)(?::(?P<port>\d{1,5}|\*))?", re.ASCII)


def endpoint_of(address: str, usual_port: int = DEFAULT_PORT) -> str:
    """An address as people type it, such as `shed.local`, as a ZeroMQ endpoint."""
    if address.startswith("ipc://"):
        return address
    parts = _FORM.fullmatch(address)
    port = (parts and parts["port"]) or str(usual_port)
    if not parts or (port != "*" and int(port) > 65535):
        raise OccamError(f"{address!r} is not an endpoint; write it like {DEFAULT_ENDPOINT}")
    return f"tcp://{'127.0.0.1' if parts['host'] == 'localhost' else parts['host']}:{port}"


def dialled_endpoint(address: str) -> str:
    """The endpoint that a rig dials, given its host's name or address."""
    endpoint = endpoint_of(address, DIAL_PORT)
    if "*" in endpoint or not endpoint.startswith("tcp://") or int(host_and_port(endpoint)[1]) == 0:
        raise OccamError(f"a rig cannot dial {address!r}; give its host's name or address, as in host.example:5571")
    return endpoint


def host_and_port(endpoint: str) -> tuple[str, str]:
    """Split a TCP endpoint."""
    host, _, port = endpoint.removeprefix("tcp://").rpartition(":")
    return host, port


def is_loopback(endpoint: str) -> bool:
    """Whether nothing sent there can leave this machine."""
    try:
        return endpoint.startswith("ipc://") or ipaddress.IPv4Address(host_and_port(endpoint)[0]).is_loopback
    except ValueError:
        return False


def listening_socket(endpoint: str) -> socket.socket:
    """A TCP socket that listens at an endpoint. `*` is any address, or any free port."""
    host, port = host_and_port(endpoint)
    return socket.create_server((host.strip("*"), int(port.replace("*", "0"))))
