"""Answers readers' long polls and commands, on a thread of its own. Beyond loopback, only allowed keys get in."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from socket import socketpair
from typing import Any, Protocol, Self, cast

import msgspec
import zmq
from msgspec.structs import replace

from occam.device.link.authorized_keys import AuthorizedKeys
from occam.device.link.spool import Spool
from occam.shared import wire
from occam.shared.compute.threads import SupervisedThread
from occam.shared.errors import OccamError
from occam.shared.io.files import printable
from occam.shared.link import protocol
from occam.shared.link.endpoints import is_loopback
from occam.shared.link.protocol import Command, Entry, Fetch, Reply, Request, Trigger
from occam.shared.observation.observation import without_channels

log = logging.getLogger(__name__)
_MOST_WAITING = 1024
_KEEP_EVERY_S = 0.5
_LONGEST_COMMAND_S = 120
_ZAP = "inproc://zeromq.zap.01"


class Commands(Protocol):
    """What carries out the requests that are not fetches."""

    def answer(self, command: Command) -> Reply | None:
        """The reply to a command, or None while it is still being carried out."""

    def hear(self, request: Fetch) -> None:
        """Take in an agent's request for results."""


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
    """Serves from `with` to the end of the block. `endpoint` is where, with a `*` port filled in."""

    def __init__(
        self, spool: Spool, endpoint: str, name: str, authorized_keys: AuthorizedKeys, commands: Commands
    ) -> None:
        self._spool, self._name, self._authorized_keys, self._commands = spool, name, authorized_keys, commands
        self._secure = not is_loopback(endpoint)
        # A context has one authenticator, so sharing it would let one rig's list stand in for another's.
        self._context = zmq.Context()
        self._context.linger = 0
        self._zap, self._socket = self._context.socket(zmq.REP), self._context.socket(zmq.ROUTER)
        try:
            self._zap.bind(_ZAP)
            self._listen(endpoint)
        except BaseException:
            self._context.destroy()
            raise
        self.endpoint: str = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._waiting: dict[tuple[bytes, ...], _Waiting] = {}
        self._wake_read, self._wake_write = socketpair()
        self._wake_write.setblocking(False)
        self._closing = False

    def _listen(self, endpoint: str) -> None:
        socket = self._socket
        socket.maxmsgsize = protocol.MAX_REQUEST_BYTES
        # A reader has one request out at a time. One that asks and never listens must not fill the memory.
        socket.sndhwm, socket.rcvhwm = 2, 16
        # Connections that a partition left behind. ZeroMQ's own heartbeats can abort the process.
        socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 10, 2
        socket.tcp_keepalive_cnt, socket.tcp_maxrt = 5, 20_000
        if self._secure:
            # All before binding, or the socket would let plain text in.
            socket.curve_secretkey, socket.curve_server = bytes.fromhex(self._authorized_keys.keys.secret), True
            socket.zap_domain, socket.zap_enforce_domain = b"occam", 1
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
        for source in (self._socket, self._zap, self._wake_read.fileno()):
            poller.register(source, zmq.POLLIN)
        try:
            while not self._closing:
                soonest = min([keep_at, *(waiting.deadline for waiting in self._waiting.values())])
                ready = dict(poller.poll(max(int((soonest - time.monotonic()) * 1e3), 1)))
                if self._wake_read.fileno() in ready:
                    self._wake_read.recv(4096)
                if self._zap in ready:
                    self._authenticate()
                # Acknowledgements first, or results that an agent has would be written to the card.
                for _ in range(_MOST_WAITING):
                    if not self._socket.poll(0):
                        break
                    self._take_request()
                self._answer_those_due()
                if time.monotonic() >= keep_at:
                    self._keep()
                    keep_at = time.monotonic() + _KEEP_EVERY_S
        finally:
            self._context.destroy()

    def _keep(self) -> None:
        # An unreadable list admits nobody, but is no reason to throw their results away.
        with suppress(OccamError, OSError):
            for agent in self._spool.backlogs().keys() - self._authorized_keys.hosts().keys() if self._secure else ():
                self._spool.dismiss(agent)
        self._spool.keep()

    def _admits(self, key: str) -> bool:
        try:
            return not self._secure or self._authorized_keys.admits(key)
        except Exception:  # Whatever goes wrong, the answer is no.
            log.exception("a key could not be checked")
            return False

    def _authenticate(self) -> None:
        version, request, _domain, _address, _identity, mechanism, *credentials = self._zap.recv_multipart()
        key = credentials[0].hex() if mechanism == b"CURVE" else ""
        status = b"200" if self._admits(key) else b"400"
        self._zap.send_multipart([version, request, status, b"", key.encode(), b""])

    def _take_request(self) -> None:
        # All but the last frame is the way back, which lets REQ sockets in as well as DEALER.
        *way_back, content = self._socket.recv_multipart(copy=False)
        envelope, key = tuple(frame.bytes for frame in way_back), ""
        with suppress(zmq.ZMQError):
            key = str(content.get("User-Id")) if self._secure else ""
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
        patience = request.wait_ms / 1000 if isinstance(request, Fetch) else _LONGEST_COMMAND_S
        self._waiting[envelope] = _Waiting(request, key, time.monotonic() + patience)

    def _check_key(self, key: str) -> None:
        """A connection stays open after its key is revoked."""
        if not self._admits(key):
            raise OccamError("this host's key was revoked; on the rig, run `occam device allow` with it")

    def _answer_those_due(self) -> None:
        for envelope, waiting in list(self._waiting.items()):
            request, overdue = waiting.request, time.monotonic() >= waiting.deadline
            try:
                reply = self._spool.read(request) if isinstance(request, Fetch) else self._commands.answer(request)
                if reply is None and overdue:
                    raise OccamError(f"the rig did not get to the command in {_LONGEST_COMMAND_S} s")
                if reply is None or (isinstance(request, Fetch) and not (reply.results or overdue)):
                    continue
                self._check_key(waiting.key)
                self._send(envelope, replace(reply, rig=self._name, results=_as_asked(reply.results, request)))
            except OccamError as error:
                self._refuse(envelope, error)
            del self._waiting[envelope]

    def _refuse(self, envelope: tuple[bytes, ...], error: OccamError) -> None:
        self._send(envelope, Reply(protocol.VERSION, "", "", [], printable(str(error))[: protocol.MAX_TEXT]))

    def _send(self, envelope: tuple[bytes, ...], reply: Reply) -> None:
        self._socket.send_multipart([*envelope, msgspec.msgpack.encode(reply)])
