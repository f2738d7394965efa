"""Answers readers' long polls from the spool, on a thread of its own."""

import os
import threading
import time
from typing import Self

import msgspec
import zmq

from occam.device.spool import Spool
from occam.shared import protocol, wire
from occam.shared.errors import OccamError
from occam.shared.protocol import Entry, Fetch, Reply

_MOST_WAITING = 1024


class Server:
    """Serves from `with` to the end of the block. `endpoint` is where, with a `*` port filled in."""

    def __init__(self, spool: Spool, endpoint: str, name: str) -> None:
        endpoint = protocol.local_endpoint(endpoint)
        self._spool, self._name = spool, name
        self._socket: zmq.SyncSocket = zmq.Socket(zmq.Context.instance(), zmq.ROUTER)
        self._socket.linger = 0
        self._socket.maxmsgsize = protocol.MAX_REQUEST_BYTES
        # A reader has one request out at a time. One that asks and never listens must not fill the memory.
        self._socket.sndhwm = 2
        try:
            self._socket.bind(endpoint)
        except zmq.ZMQError as error:
            self._socket.close()
            raise OccamError(
                f"cannot listen on {endpoint} ({zmq.strerror(error.errno or 0)}); choose another"
            ) from error
        self.endpoint: str = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._waiting: dict[tuple[bytes, ...], tuple[Fetch, float]] = {}
        self._bell, self._bell_rope = os.pipe()
        self._closing = False
        self._thread = threading.Thread(target=self._serve, name="server", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self.announce()
        self._thread.join()
        os.close(self._bell)
        os.close(self._bell_rope)

    def announce(self) -> None:
        """Say that the spool has something new."""
        os.write(self._bell_rope, b"!")

    def _serve(self) -> None:
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._bell, zmq.POLLIN)
        with self._socket:
            while not self._closing:
                soonest = min((deadline for _, deadline in self._waiting.values()), default=None)
                ready = dict(poller.poll(None if soonest is None else max(int((soonest - time.monotonic()) * 1e3), 1)))
                if self._bell in ready:
                    os.read(self._bell, 4096)
                if self._socket in ready:
                    self._take_request()
                self._answer_those_due()

    def _take_request(self) -> None:
        # All but the last frame is the way back, which lets REQ sockets in as well as DEALER.
        *envelope, content = self._socket.recv_multipart()
        try:
            request = wire.decode(content, Fetch, protocol.VERSION, "the request")
            if len(self._waiting) >= _MOST_WAITING:
                raise OccamError(f"the rig already has {_MOST_WAITING} readers")
        except OccamError as error:
            self._send(tuple(envelope), [], refusal=str(error))
        else:
            self._waiting[tuple(envelope)] = request, time.monotonic() + request.wait_ms / 1000

    def _answer_those_due(self) -> None:
        for envelope, (request, deadline) in list(self._waiting.items()):
            results = self._spool.read(request)
            if results or time.monotonic() >= deadline:
                del self._waiting[envelope]
                self._send(envelope, results)

    def _send(self, envelope: tuple[bytes, ...], results: list[Entry], refusal: str | None = None) -> None:
        reply = Reply(protocol.VERSION, self._name, self._spool.epoch, results, refusal)
        self._socket.send_multipart([*envelope, msgspec.msgpack.encode(reply)])
