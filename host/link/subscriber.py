"""Pulls results from rigs, by cursor, and outlasts their restarts."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import zmq

from occam.host.link.connection import Connection
from occam.host.link.pace import Pace
from occam.host.link.remote import Remote
from occam.host.link.results import Dater, Result, results_in
from occam.host.link.rigs import Address, address_of
from occam.shared.errors import OccamError
from occam.shared.link import protocol
from occam.shared.link.endpoints import DEFAULT_ENDPOINT
from occam.shared.link.protocol import Cursor, Fetch, Verdict

log = logging.getLogger(__name__)
_FAREWELL_MS, _AFTER_REFUSAL_S = 100, 2.0
SILENT = "it is silent; still trying"


class Subscriber:
    """Fetches one rig's results. With an `agent`'s id, the rig keeps them until they are fetched.

    `complaint` says why nothing comes, and `backlog` how many results wait. `epoch` is the rig's present run. `ready`,
    `verdict` and `without` go to the rig. While a thin link is behind, the channels in `spare` are left out too.
    """

    def __init__(
        self, address: Address, *, after: Cursor | None = None, newest: bool = False, agent: str | None = None
    ) -> None:
        self.address, self.name = address, address.name
        self.deadline, self.complaint, self.backlog = math.inf, "", 0
        self.answered = self.ready = False
        self.epoch = ""
        self.verdict: Verdict | None = None
        self.without: tuple[str, ...] = ()
        self.spare: tuple[str, ...] = ()
        self._after, self._newest, self._agent = after, newest, agent
        self.pace, self._refused = Pace(far=address.dials), False
        self._asked_ns, self._gap_told, self._dater = 0, False, Dater()
        self.connection = Connection(address)

    def close(self) -> None:
        """Close its connection."""
        self.connection.close()

    def leave(self, stored: Cursor | None) -> None:
        """Acknowledge the last results too, or the rig would write them to its card and keep them for days."""
        if stored and self._agent and not self.complaint:
            self.connection.send(Fetch(protocol.VERSION, stored, max_bytes=1, wait_ms=0, agent=self._agent))
            self.connection.socket.poll(_FAREWELL_MS)

    @property
    def lost_switchboard(self) -> bool:
        """Whether the program that put it through to a dialling rig has ended, so that no reply will come."""
        return self.address.dials and self.connection.was_cut

    def ask(self) -> None:
        """Send a request, unless one is out. It acknowledges every result so far."""
        if self.deadline == math.inf:
            self._asked_ns = time.time_ns()
            self.connection.send(
                Fetch(
                    protocol.VERSION,
                    self._after,
                    self._newest,
                    self.pace.max_bytes,
                    self.pace.wait_ms if self.answered and not self.complaint else 0,
                    self._agent,
                    self.ready,
                    self.verdict,
                    self.without + self.spare * self.pace.is_thin,
                )
            )
            self.deadline = time.monotonic() + self.pace.wait_ms / 1000 + self.pace.patience_s

    def give_up(self) -> None:
        """Drop a request that got no reply, and connect afresh."""
        rejection = self.connection.rejection()
        if self.connection.greeted and not self._refused:
            self.pace.timed_out()
        else:
            self.pace.unreachable()
        self._complain(rejection or (self.connection.greeted and self.complaint) or SILENT)
        self.reconnect(self.address)

    def reconnect(self, address: Address) -> None:
        """Go on from the same cursor, at this address."""
        self.close()
        self.address, self.connection, self.deadline, self._refused = address, Connection(address), math.inf, False

    def _complain(self, complaint: str) -> None:
        if complaint != self.complaint:
            log.warning("%s: %s", self.name, complaint or "it answers again")
        self.complaint = complaint

    def receive(self) -> list[Result]:
        """The results in the reply that has arrived."""
        try:
            reply = self.connection.receive()
        except OccamError as error:
            # The request stays out, so the next try waits for its deadline and other rigs go on meanwhile.
            self._complain(str(error))
            self.deadline, self._refused = min(self.deadline, time.monotonic() + _AFTER_REFUSAL_S), True
            return []
        received_ns = time.time_ns()
        sizes = [len(each.observation or b"") for each in reply.results]
        self.pace.replied((received_ns - self._asked_ns) / 1e9, sizes, reply.backlog)
        self.deadline, self.backlog, self.answered = math.inf, reply.backlog, True
        self.name = self.address.name if self.address.own_keys else reply.rig
        self._complain("")
        self.epoch = reply.epoch if not reply.backlog else self.epoch
        if (reply.lost or reply.unclean) and not self._gap_told:
            abruptly = ", and perhaps its last ones before it stopped abruptly" * reply.unclean
            log.warning("%s: a gap: it dropped %d results%s", self.name, reply.lost, abruptly)
        self._gap_told = (reply.lost > 0 or reply.unclean) and not reply.results
        if reply.results:
            self._after = Cursor(reply.epoch, reply.results[-1].seq)
        return results_in(reply, self.name, self.address.endpoint, self._dater, self._asked_ns, received_ns)


def poll(subscribers: Sequence[Subscriber], longest_s: float) -> Iterator[tuple[Subscriber, list[Result]]]:
    """Wait once, and give the results of each rig that has replied. They are acknowledged by the next call."""
    poller = zmq.Poller()
    for subscriber in subscribers:
        subscriber.ask()
        poller.register(subscriber.connection.socket, zmq.POLLIN)
    wait_s = min(longest_s, _AFTER_REFUSAL_S, *(subscriber.deadline - time.monotonic() for subscriber in subscribers))
    ready = dict(poller.poll(max(math.ceil(1000 * wait_s), 0)))
    now = time.monotonic()
    for subscriber in subscribers:
        if subscriber.connection.socket in ready:
            yield subscriber, subscriber.receive()
        elif now >= subscriber.deadline or subscriber.lost_switchboard:
            subscriber.give_up()


def follow(subscribers: Sequence[Subscriber], timeout: float | None = None) -> Iterator[Result]:
    """Results as they come, each rig's in order. Nothing more is asked for until the caller has dealt with the last."""
    limit = math.inf if timeout is None else timeout
    until = time.monotonic() + limit
    while True:
        for _, results in poll(subscribers, until - time.monotonic()):
            for result in results:
                yield result
                until = time.monotonic() + limit
        if time.monotonic() >= until:
            reasons = "; ".join(f"{each.name}: {each.complaint or 'nothing new'}" for each in subscribers)
            raise TimeoutError(f"no result in {limit:g} s ({reasons})")


@contextmanager
def subscribe(
    *rigs: str,
    from_now: bool = False,
    newest: bool = False,
    timeout: float | None = None,
    state: str | Path | None = None,
) -> Iterator[Iterator[Result]]:
    """Read rigs' results in order, for the length of a `with` block. By default, from the oldest that they hold.

    Parameters
    ----------
    *rigs : str
        Paired names or loopback endpoints.
    from_now : bool
        Leave out what was captured before the block began.
    newest : bool
        Skip to the latest result each time, as a viewer would.
    timeout : float, optional
        Waiting longer than so many seconds for a result raises `TimeoutError`.
    state : path, optional
        The state folder that holds the pairings.
    """
    with ExitStack() as stack:
        subscribers = []
        for address in (address_of(rig, state) for rig in rigs or [DEFAULT_ENDPOINT]):
            after = Remote(address).cursor() if from_now else None
            subscribers.append(stack.enter_context(closing(Subscriber(address, after=after, newest=newest))))
        yield follow(subscribers, timeout)
