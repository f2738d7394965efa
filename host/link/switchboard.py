"""Where rigs that dial are answered, and this host's programs are put through to them.

The first program that needs such a rig opens the switchboard. The rest use that one, and take over when it ends.
"""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import zmq

from occam.host.link.rigs import paired
from occam.shared.errors import OccamError
from occam.shared.link import protocol
from occam.shared.link.keys import KeyPair
from occam.shared.link.sockets import ZAP_ENDPOINT, authenticate, drop_when_dead, sender_of, serve_with_keys

NOT_CONNECTED = "it has not dialled in; check that it is on, its network, and that it can reach this host's port"
_IDLE_S, _MOST_CALLERS = 60, 1024
_opening = threading.Lock()
_open: dict[str, "_Switchboard"] = {}


@dataclass
class _Lane:
    """One of a rig's connections, and the callers who wait for a reply over it, the oldest first."""

    id: bytes
    callers: dict[bytes, None] = field(default_factory=dict)


class _Switchboard:
    """Callers have the host's own key, and send a rig's key, a lane and a request."""

    def __init__(self, endpoint: str, keys: KeyPair, state: Path) -> None:
        self._own, self._state = keys.public, state
        self._lanes: dict[tuple[str, bytes], _Lane] = {}
        self._context = zmq.Context()
        self._context.linger = 0
        self._zap, self._socket = self._context.socket(zmq.REP), (socket := self._context.socket(zmq.ROUTER))
        self._zap.bind(ZAP_ENDPOINT)
        socket.maxmsgsize, socket.sndhwm, socket.rcvhwm = protocol.MAX_REPLY_BYTES, 16, 4
        # A rig that comes back from another address takes the place of its dead connection.
        socket.router_handover = socket.router_mandatory = 1
        drop_when_dead(socket, _IDLE_S)
        serve_with_keys(socket, keys)
        try:
            socket.bind(endpoint)
        except zmq.ZMQError:
            self._context.destroy()
            raise
        self.thread = threading.Thread(target=self._serve, name="switchboard", daemon=True)
        self.thread.start()

    def _admits(self, key: str) -> bool:
        with suppress(OccamError):
            return key == self._own or any(each.dials and each.key == key for each in paired(self._state).values())
        return False

    def _serve(self) -> None:
        poller = zmq.Poller()
        for source in (self._socket, self._zap):
            poller.register(source, zmq.POLLIN)
        try:
            while True:
                ready = dict(poller.poll())
                if self._zap in ready:
                    authenticate(self._zap, self._admits)
                if self._socket in ready:
                    sender, *frames = self._socket.recv_multipart(copy=False)
                    self._put_through(sender_of(frames[-1]), sender.bytes, [each.bytes for each in frames])
        finally:
            self._context.destroy()

    def _put_through(self, key: str, sender: bytes, frames: list[bytes]) -> None:
        own = key, sender[:1]
        match frames:
            case [rig, kind, request] if key == self._own:
                lane = self._lanes.get((rig.hex(), kind))
                # A request is never held for later, as by then its caller may have given up.
                if not (lane and self._send(lane.id, sender, request)):
                    self._refuse(sender)
                    return
                lane.callers[sender] = None
                if len(lane.callers) > _MOST_CALLERS:
                    del lane.callers[next(iter(lane.callers))]
            case [b""]:
                for caller in self._lanes.get(own, _Lane(b"")).callers:
                    self._refuse(caller)
                self._lanes[own] = _Lane(sender)
            # A rig may answer only those who asked it.
            case [caller, reply] if own in self._lanes and caller in self._lanes[own].callers:
                del self._lanes[own].callers[caller]
                self._send(caller, reply)

    def _send(self, *frames: bytes) -> bool:
        with suppress(zmq.ZMQError):
            self._socket.send_multipart(frames, zmq.NOBLOCK)
            return True
        return False

    def _refuse(self, caller: bytes) -> None:
        self._send(caller, msgspec.msgpack.encode(protocol.Reply(protocol.VERSION, "", "", [], NOT_CONNECTED)))


def open_switchboard(endpoint: str, keys: KeyPair, state: Path) -> None:
    """Answer the rigs that dial a port from now on, unless another program does."""
    with _opening:
        if endpoint in _open and _open[endpoint].thread.is_alive():
            return
        try:
            _open[endpoint] = _Switchboard(endpoint, keys, state)
        except zmq.ZMQError as error:
            if error.errno != zmq.EADDRINUSE:
                reason = zmq.strerror(error.errno or 0)
                raise OccamError(f"cannot listen for rigs on {endpoint} ({reason}); choose another port") from error
