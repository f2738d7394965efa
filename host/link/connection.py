"""One socket to one rig, with one request out at a time."""

import secrets
from contextlib import suppress
from functools import cache
from typing import Self

import msgspec
import zmq
from zmq.utils.monitor import recv_monitor_message

from occam.host.link.rigs import Address
from occam.host.link.switchboard import NOT_CONNECTED, open_switchboard
from occam.shared import wire
from occam.shared.errors import OccamError
from occam.shared.link import protocol
from occam.shared.link.endpoints import host_and_port
from occam.shared.link.protocol import Reply, Request
from occam.shared.link.sockets import connect_with_keys

_REFUSED = zmq.EVENT_HANDSHAKE_FAILED_AUTH
_NOT_UNDERSTOOD = zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
_OTHER_MECHANISM = zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
_GREETED = zmq.EVENT_HANDSHAKE_SUCCEEDED
_CUT = zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED
_MOST_SOCKETS = 8192


@cache
def _context(host_name: str) -> zmq.Context[zmq.Socket[bytes]]:
    """A context looks names up on its one network thread, so a rig that is off would stall all others that share it."""
    context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
    context.set(zmq.MAX_SOCKETS, _MOST_SOCKETS)
    return context


def _name_in(endpoint: str) -> str:
    host = host_and_port(endpoint)[0] if endpoint.startswith("tcp://") else ""
    return "" if host.replace(".", "").isdigit() else host


class NotConnectedError(OccamError):
    """A rig that dials has no connection just now, or has lost the one that a request went over."""


class Connection:
    """A socket to a rig. Close it to drop an unanswered request, so that a late reply is not taken for the next."""

    def __init__(self, address: Address) -> None:
        self.address, endpoint, keys = address, address.endpoint, address.own_keys
        if address.dials and keys and address.state:
            open_switchboard(endpoint, keys, address.state)
            endpoint = endpoint.replace("//*:", "//127.0.0.1:")
        self.socket = socket = _context(_name_in(endpoint)).socket(zmq.DEALER)
        socket.linger, socket.maxmsgsize, socket.rcvhwm = 0, protocol.MAX_REPLY_BYTES, 4
        if keys:
            connect_with_keys(socket, keys, keys.public if address.dials else address.rig_key)
        # A refused socket just hangs; only its monitor says why.
        events = _REFUSED | _NOT_UNDERSTOOD | _OTHER_MECHANISM | _GREETED | _CUT * address.dials
        self._monitor = socket.get_monitor_socket(events, f"inproc://monitor-{secrets.token_hex(8)}")
        self._last_event, self._was_cut = 0, False
        try:
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise OccamError(
                f"cannot connect to {address.endpoint} ({error}); give the rig's address and port"
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the socket, and drop what it has not sent."""
        if not self.socket.closed:
            self.socket.disable_monitor()
        self._monitor.close(0)
        self.socket.close()

    def send(self, request: Request) -> None:
        """Send a request, without waiting."""
        content = msgspec.msgpack.encode(request)
        if len(content) > protocol.MAX_REQUEST_BYTES and not isinstance(request, protocol.WheelPiece):
            raise OccamError(f"the request is past the limit of {protocol.MAX_REQUEST_BYTES} bytes; send less at once")
        is_bulk = isinstance(request, protocol.Fetch | protocol.AskPicture | protocol.AskChunk)
        route = [bytes.fromhex(self.address.rig_key), protocol.FOR_RESULTS if is_bulk else protocol.FOR_COMMANDS]
        # A refused socket has nowhere to queue it, and the wait for a reply reports that.
        with suppress(zmq.Again):
            self.socket.send_multipart([*route, content] if self.address.dials else [content], zmq.NOBLOCK)

    def receive(self) -> Reply:
        """Wait for a reply and decode it. A refusal is raised as `OccamError`."""
        reply = wire.decode(self.socket.recv_multipart()[-1], Reply, protocol.VERSION, "its protocol")
        if reply.refusal is not None:
            raise (NotConnectedError if reply.refusal == NOT_CONNECTED else OccamError)(reply.refusal)
        return reply

    def _latest_handshake(self) -> int:
        while self._monitor.poll(0):
            if (event := int(recv_monitor_message(self._monitor)["event"])) & _CUT:
                self._was_cut = True
            else:
                self._last_event = event
        return self._last_event

    @property
    def greeted(self) -> bool:
        """Whether the handshake with the rig has succeeded."""
        return self._latest_handshake() == _GREETED

    @property
    def was_cut(self) -> bool:
        """Whether its switchboard has gone. Only a new connection opens another."""
        self._latest_handshake()
        return self._was_cut

    def rejection(self) -> str:
        """Why the rig refuses the connection, or an empty text if it has not."""
        keys = self.address.own_keys
        if self._latest_handshake() in (0, _GREETED):
            return ""
        if self.address.dials:
            return f"another program has the port that it dials, {host_and_port(self.address.endpoint)[1]}"
        if keys is None:
            return "it takes only paired hosts, or is no OC-Cam rig; pair with it by `occam host pair`"
        if self._last_event == _REFUSED:
            return f"it refuses this host's key; on the rig, run: occam device allow {keys.public}"
        return "its key has changed, or it listens without keys; if it was reflashed, pair again by `occam host pair`"
