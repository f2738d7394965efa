"""Who may connect to a port that has no login."""

import asyncio
import ipaddress
import logging
import socket
import time
from collections import Counter
from collections.abc import Sequence

from occam.shared.errors import OccamError
from occam.shared.link.endpoints import endpoint_of, is_loopback, listening_socket

log = logging.getLogger(__name__)

MOST_CLIENTS = 64


class Door:
    """Lets in this machine, and the `allowed` addresses or networks.

    When it is full, whoever has the most connections loses the one that has been silent for longest. So neither a flood
    nor a controller that never closes can lock anyone out.
    """

    def __init__(self, allowed: Sequence[str]) -> None:
        try:
            self._networks = [ipaddress.ip_network(each.strip(), strict=False) for each in allowed]
        except ValueError as error:
            raise OccamError(
                f"--allow takes addresses or networks, as in 192.168.1.20 or 10.0.0.0/24: {error}"
            ) from error
        # Each one's address, and when it last spoke.
        self._clients: dict[asyncio.Transport, tuple[str, float]] = {}
        self._refused = ""

    def listen(self, address: str, default_port: int, option: str) -> socket.socket:
        """A listening socket. Beyond loopback, some address must be allowed."""
        endpoint = endpoint_of(f"127.0.0.1:{address}" if address.isdecimal() else address, default_port)
        if not (self._networks or is_loopback(endpoint)):
            raise OccamError(f"{option} has no login, so beyond loopback give each controller's address with --allow")
        try:
            return listening_socket(endpoint)
        except (OSError, ValueError, OverflowError) as error:
            raise OccamError(f"cannot listen at {address} ({error}); choose another {option}") from error

    def admit(self, transport: asyncio.Transport) -> bool:
        """Take a new connection in, or else cut it off."""
        peer = transport.get_extra_info("peername")
        address = ipaddress.ip_address(peer[0]) if isinstance(peer, tuple) else None
        if peer is None or (address and not (address.is_loopback or any(address in each for each in self._networks))):
            if str(address) != self._refused:
                log.warning("%s may not connect; if it is a controller, add it with --allow", address)
            self._refused = str(address)
            transport.abort()
            return False
        if address:
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if len(self._clients) >= MOST_CLIENTS:
            counts = Counter(own for own, _ in self._clients.values())
            idlest = min(self._clients, key=lambda each: (-counts[self._clients[each][0]], self._clients[each][1]))
            self.left(idlest)
            idlest.abort()
        self._clients[transport] = str(address), 0.0
        return True

    def heard(self, transport: asyncio.Transport) -> None:
        """A connection has sent something."""
        if transport in self._clients:
            self._clients[transport] = self._clients[transport][0], time.monotonic()

    def left(self, transport: asyncio.Transport) -> None:
        """A connection has ended."""
        self._clients.pop(transport, None)

    def close(self) -> None:
        """Cut every connection off."""
        for transport in list(self._clients):
            transport.abort()
