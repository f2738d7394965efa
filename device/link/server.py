"""Answers readers' long polls and commands, on a thread of its own. Beyond loopback, only allowed keys get in."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from socket import socketpair
from typing import Any, Protocol, Self, cast

import msgspec
import zmq
from msgspec.structs import replace

from occam.device.config import DialConfig
from occam.device.link.authorized_keys import AuthorizedKeys
from occam.device.link.dialling import DialledLine
from occam.device.link.spool import Spool
from occam.shared import wire
from occam.shared.compute.threads import SupervisedThread
from occam.shared.errors import OccamError
from occam.shared.io.files import printable
from occam.shared.link import protocol
from occam.shared.link.endpoints import is_loopback
from occam.shared.link.protocol import Command, Entry, Fetch, Reply, Request, Trigger
from occam.shared.link.sockets import ZAP_ENDPOINT, authenticate, drop_when_dead, sender_of, serve_with_keys
from occam.shared.observation.observation import without_channels

log = logging.getLogger(__name__)
_MOST_WAITING = 1024
_KEEP_EVERY_S = 0.5
_LONGEST_COMMAND_S = 120


class Commands(Protocol):
    """What carries out the requests that are not fetches. No fetch waits for longer than `longest_wait_s`."""

    longest_wait_s: float

    def answer(self, command: Command, key: str) -> Reply | None:
        """The reply to a command from the host with this key, or None while it is still being carried out."""

    def hear(self, request: Fetch) -> None:
        """Take in an agent's request for results."""


type _WayBack = tuple[zmq.Socket[bytes], tuple[bytes, ...]]


@dataclass(frozen=True)
class _Waiting:
    request: Request
    key: str
    deadline: float


def _as_asked(results: list[Entry], request: Request) -> list[Entry]:
    if not (isinstance(request, Fetch | Trigger) and request.without):
        return results
    return [
        replace(each, observation=each.observation and without_channels(each.observation, request.without))
        for each in results
    ]


class Server:
    """Serves at `endpoint`, with a `*` port filled in, and the `dialled` hosts, for the length of a `with` block."""

    def __init__(
        self,
        spool: Spool,
        endpoint: str,
        name: str,
        authorized_keys: AuthorizedKeys,
        commands: Commands,
        dialled: Sequence[DialConfig] = (),
    ) -> None:
        self._spool, self._name, self._authorized_keys, self._commands = spool, name, authorized_keys, commands
        self._secure = not is_loopback(endpoint)
        # A context has one authenticator, so sharing it would let one rig's list stand in for another's. It also looks
        # names up on its one network thread, so each dialled host has its own.
        self._contexts = [zmq.Context() for _ in range(1 + len(dialled))]
        for context in self._contexts:
            context.linger = 0
        self._zap, self._socket = self._contexts[0].socket(zmq.REP), self._contexts[0].socket(zmq.ROUTER)
        try:
            self._zap.bind(ZAP_ENDPOINT)
            self._listen(endpoint)
            self._lines = [
                DialledLine(context, host, authorized_keys.keys, lane)
                for context, host in zip(self._contexts[1:], dialled, strict=True)
                for lane in (protocol.FOR_RESULTS, protocol.FOR_COMMANDS)
            ]
        except BaseException:
            self._hang_up()
            raise
        self._dialled = {line.socket: line.key for line in self._lines}
        self.endpoint: str = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._waiting: dict[_WayBack, _Waiting] = {}
        self._wake_read, self._wake_write = socketpair()
        self._wake_write.setblocking(False)
        self._closing = False

    def _hang_up(self) -> None:
        for context in self._contexts:
            context.destroy()

    def _listen(self, endpoint: str) -> None:
        socket = self._socket
        socket.maxmsgsize = protocol.MAX_REQUEST_BYTES + protocol.WHEEL_PIECE_BYTES
        # A reader has one request out at a time. One that asks and never listens must not fill the memory.
        socket.sndhwm, socket.rcvhwm = 2, 16
        drop_when_dead(socket)
        if self._secure:
            serve_with_keys(socket, self._authorized_keys.keys)
        try:
            socket.bind(endpoint)
        except zmq.ZMQError as error:
            raise OccamError(
                f"cannot listen on {endpoint} ({zmq.strerror(error.errno or 0)}); choose another"
            ) from error

    def __enter__(self) -> Self:
        self._spool.on_append = self._wake
        self.thread = SupervisedThread("server", self._serve)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._wake()
        self.thread.join()
        self._spool.on_append = lambda: None
        self._wake_read.close()
        self._wake_write.close()

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            self._wake_write.send(b"!")

    def _serve(self) -> None:
        poller, keep_at = zmq.Poller(), 0.0
        for source in (self._socket, *self._dialled, self._zap, self._wake_read.fileno()):
            poller.register(source, zmq.POLLIN)
        try:
            while not self._closing:
                soonest = min([keep_at, *(waiting.deadline for waiting in self._waiting.values())])
                ready = dict(poller.poll(max(int((soonest - time.monotonic()) * 1e3), 1)))
                if self._wake_read.fileno() in ready:
                    self._wake_read.recv(4096)
                if self._zap in ready:
                    authenticate(self._zap, self._admits)
                # Acknowledgements first, or results that an agent has would be written to the card.
                for socket in (self._socket, *self._dialled):
                    for _ in range(_MOST_WAITING):
                        if not socket.poll(0):
                            break
                        self._take_request(socket)
                self._answer_those_due()
                if time.monotonic() >= keep_at:
                    self._keep()
                    keep_at = time.monotonic() + _KEEP_EVERY_S
        finally:
            self._hang_up()

    def _keep(self) -> None:
        # An unreadable list admits nobody, but is no reason to throw their results away.
        with suppress(OccamError, OSError):
            by_key = {each for each in self._spool.backlogs() if self._secure or each in self._dialled.values()}
            for agent in by_key and by_key - self._authorized_keys.hosts().keys():
                self._spool.dismiss(agent)
        self._spool.keep()
        for line in self._lines:
            line.keep()

    def _admits(self, key: str) -> bool:
        try:
            return not (key or self._secure) or self._authorized_keys.admits(key)
        except Exception:  # Whatever goes wrong, the answer is no.
            log.exception("a key could not be checked")
            return False

    def _take_request(self, socket: zmq.Socket[bytes]) -> None:
        # All but the last frame is the way back, which lets REQ sockets in as well as DEALER.
        *frames, content = socket.recv_multipart(copy=False)
        envelope = socket, tuple(frame.bytes for frame in frames)
        key = self._dialled.get(socket) or (sender_of(content) if self._secure else "")
        try:
            self._check_key(key)
            request: Request = wire.decode(content.bytes, cast(Any, Request), protocol.VERSION, "the request")
            if len(self._waiting) >= _MOST_WAITING:
                raise OccamError(f"the rig already has {_MOST_WAITING} readers")
        except OccamError as error:
            self._refuse(envelope, error)
            return
        if isinstance(request, Fetch) and request.agent and not request.newest:
            # The key is who an agent is, whatever it calls itself.
            request = replace(request, agent=key or request.agent)
            self._spool.acknowledge(key or str(request.agent), request.after)
            self._commands.hear(request)
        patience: float = _LONGEST_COMMAND_S
        if isinstance(request, Fetch):
            patience = min(request.wait_ms / 1000, self._commands.longest_wait_s if request.ready else patience)
        self._waiting[envelope] = _Waiting(request, key, time.monotonic() + patience)

    def _check_key(self, key: str) -> None:
        """A connection stays open after its key is revoked."""
        if not self._admits(key):
            raise OccamError("this host's key was revoked; on the rig, run `occam device allow` with it")

    def _answer_those_due(self) -> None:
        for envelope, waiting in list(self._waiting.items()):
            request, overdue = waiting.request, time.monotonic() >= waiting.deadline
            try:
                if isinstance(request, Fetch):
                    reply: Reply | None = self._spool.read(request)
                else:
                    reply = self._commands.answer(request, waiting.key)
                if reply is None and overdue:
                    raise OccamError(f"the rig did not get to the command in {_LONGEST_COMMAND_S} s")
                if reply is None or (isinstance(request, Fetch) and not (reply.results or overdue)):
                    continue
                self._check_key(waiting.key)
                self._send(envelope, replace(reply, rig=self._name, results=_as_asked(reply.results, request)))
            except OccamError as error:
                self._refuse(envelope, error)
            del self._waiting[envelope]

    def _refuse(self, envelope: _WayBack, error: OccamError) -> None:
        self._send(envelope, Reply(protocol.VERSION, "", "", [], printable(str(error))[: protocol.MAX_TEXT]))

    def _send(self, envelope: _WayBack, reply: Reply) -> None:
        socket, frames = envelope
        # If a dialled connection has broken, its host asks again.
        with suppress(zmq.Again):
            socket.send_multipart([*frames, msgspec.msgpack.encode(reply)], zmq.NOBLOCK)
