"""Pulls results from rigs, by cursor, and outlasts their restarts."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import msgspec
import zmq

from occam.shared import protocol, wire
from occam.shared.errors import OccamError
from occam.shared.observation import Observation
from occam.shared.protocol import Cursor, Entry, Fetch, Reply

log = logging.getLogger(__name__)
_WAIT_MS = 1000
_PATIENCE_S = 2.0


@dataclass(frozen=True)
class Result:
    """One capture. If it failed, or arrived damaged, `observation` is None and `error` says why.

    `lost` counts the results before this one that the rig had dropped by the time that they were asked for.
    """

    rig: str
    epoch: str
    seq: int
    source: str
    observation: Observation | None
    error: str | None
    lost: int
    endpoint: str


class Subscriber:
    """The conversation with one rig: one request at a time, and a new socket when one goes unanswered."""

    def __init__(self, endpoint: str, *, after: Cursor | None = None, newest: bool = False) -> None:
        self.endpoint = protocol.local_endpoint(endpoint)
        self.deadline = math.inf
        self._after, self._newest = after, newest
        self._max_bytes = protocol.MAX_BATCH_BYTES
        self._name, self._complaint = self.endpoint, ""
        self.socket: zmq.Socket[bytes] = self._connect()

    def _connect(self) -> zmq.Socket[bytes]:
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        socket.linger = 0
        socket.maxmsgsize = protocol.MAX_REPLY_BYTES
        try:
            socket.connect(self.endpoint)
        except zmq.ZMQError as error:
            socket.close()
            raise OccamError(f"cannot connect to {self.endpoint} ({error}); give the rig's address and port") from error
        return socket

    def close(self) -> None:
        self.socket.close()

    def ask(self) -> None:
        """Send a request, unless one is out."""
        if self.deadline == math.inf:
            request = Fetch(protocol.VERSION, self._after, self._newest, self._max_bytes, _WAIT_MS)
            self.socket.send(msgspec.msgpack.encode(request))
            self.deadline = time.monotonic() + _WAIT_MS / 1000 + _PATIENCE_S

    def give_up(self) -> None:
        """Drop the socket with its unanswered request, so that a late reply cannot be taken for the next."""
        self.close()
        self.socket, self.deadline = self._connect(), math.inf
        # A slow link may never deliver a large batch in time.
        self._max_bytes = max(self._max_bytes // 2, 1)
        self._complain(self._complaint or f"{self._name} is silent; still trying")

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            log.warning("%s", complaint or f"{self._name} answers")
        self._complaint = complaint

    def receive(self) -> Iterator[Result]:
        """The results in the reply that has arrived."""
        try:
            reply = wire.decode(self.socket.recv_multipart()[-1], Reply, protocol.VERSION, "its reply")
            if reply.refusal is not None:
                raise OccamError(reply.refusal)
        except OccamError as error:
            # The request stays out, so the next try waits for its deadline and other rigs go on meanwhile.
            self._complain(f"{self._name}: {error}")
            return
        self.deadline, self._name = math.inf, f"{reply.rig} at {self.endpoint}"
        self._max_bytes = min(2 * self._max_bytes, protocol.MAX_BATCH_BYTES)
        self._complain("")
        if self._after and self._after.epoch != reply.epoch:
            log.warning("%s has restarted; what it had not yet delivered is lost", self._name)
            self._after = Cursor(reply.epoch, 0)
        for entry in reply.results:
            yield self._result(reply, entry)

    def _result(self, reply: Reply, entry: Entry) -> Result:
        lost = entry.seq - self._after.seq - 1 if self._after and not self._newest else 0
        if lost:
            log.warning("%s dropped %d results before they were fetched", self._name, lost)
        self._after = Cursor(reply.epoch, entry.seq)
        observation, error = None, entry.error
        try:
            observation = Observation.from_bytes(entry.observation or b"") if error is None else None
        except OccamError as damage:
            error = str(damage)
        return Result(reply.rig, reply.epoch, entry.seq, entry.source, observation, error, lost, self.endpoint)


def follow(subscribers: Sequence[Subscriber], timeout: float | None = None) -> Iterator[Result]:
    """Results as they come, each rig's in order. Nothing more is asked for until the caller has dealt with the last."""
    limit = math.inf if timeout is None else timeout
    quiet_since = time.monotonic()
    while True:
        poller = zmq.Poller()
        for subscriber in subscribers:
            subscriber.ask()
            poller.register(subscriber.socket, zmq.POLLIN)
        until = min(quiet_since + limit, *(subscriber.deadline for subscriber in subscribers))
        ready = dict(poller.poll(max(math.ceil(1000 * (until - time.monotonic())), 0)))
        now = time.monotonic()
        for subscriber in subscribers:
            if subscriber.socket in ready:
                for result in subscriber.receive():
                    yield result
                    quiet_since = time.monotonic()
            elif now >= subscriber.deadline:
                subscriber.give_up()
        if now >= quiet_since + limit:
            raise TimeoutError(f"no result from {', '.join(each.endpoint for each in subscribers)} in {limit:g} s")


@contextmanager
def subscribe(*endpoints: str, newest: bool = False, timeout: float | None = None) -> Iterator[Iterator[Result]]:
    """Read rigs' results from the oldest that they hold, or with `newest` skip to the latest each time, for a viewer.

    With `timeout`, waiting longer than that many seconds for a result raises `TimeoutError`.
    """
    with ExitStack() as stack:
        rigs = endpoints or [protocol.DEFAULT_ENDPOINT]
        yield follow([stack.enter_context(closing(Subscriber(rig, newest=newest))) for rig in rigs], timeout)
