"""Connections that a rig makes to hosts which cannot reach it. Over them it answers just as it does when it listens."""

import secrets
import time
from contextlib import suppress

import zmq

from occam.device.config import DialConfig
from occam.shared.errors import OccamError
from occam.shared.link import protocol
from occam.shared.link.keys import KeyPair
from occam.shared.link.sockets import connect_with_keys, drop_when_dead

# Shorter than the time after which mobile networks forget an idle connection.
_IDLE_S = 25
_AFRESH_AFTER_S = 30.0


class DialledLine:
    """One connection to the host with this `key`. Its `socket` dials again whenever that breaks."""

    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], host: DialConfig, keys: KeyPair, lane: bytes) -> None:
        self.key, self._address, self.socket = host.key, host.address, (socket := context.socket(zmq.DEALER))
        socket.maxmsgsize = protocol.MAX_REQUEST_BYTES + protocol.WHEEL_PIECE_BYTES
        socket.sndhwm = socket.rcvhwm = 16
        # The id is the same from any address, and no other rig can guess it.
        socket.routing_id = lane + secrets.token_bytes(16)
        # Together these start each connection afresh, with an empty message that tells the host of it.
        socket.immediate = socket.probe_router = 1
        socket.reconnect_ivl, socket.reconnect_ivl_max, socket.connect_timeout = 500, 8000, 10_000
        drop_when_dead(socket, _IDLE_S)
        connect_with_keys(socket, keys, host.key)
        self._dial()

    def _dial(self) -> None:
        self._up_at = time.monotonic()
        try:
            self.socket.connect(self._address)
        except zmq.ZMQError as error:
            raise OccamError(f"cannot dial {self._address} ({error}); give the host's name or address") from error

    def keep(self) -> None:
        """Call it every second or so. ZeroMQ itself gives up for good once a handshake has been refused."""
        if self.socket.poll(0, zmq.POLLOUT):
            self._up_at = time.monotonic()
        elif time.monotonic() > self._up_at + _AFRESH_AFTER_S:
            with suppress(zmq.ZMQError):
                self.socket.disconnect(self._address)
            self._dial()
