"""Feeds an output from the store, by cursor, so that each answer arrives at least once and in order."""

import logging
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path

from occam.host.outputs.sinks import Sink
from occam.host.store.store import Store, open_store
from occam.shared.compute.threads import SupervisedThread

log = logging.getLogger(__name__)

_RETRY_S, _TO_DRAIN_S = 0.5, 5.0


class Feed:
    """Feeds one sink on a thread of its own. A new one starts with the next answer. `problem` says why it waits."""

    def __init__(self, sink: Sink, store: Store, state: Path) -> None:
        self.problem = ""
        self._sink, self._state, self._wanted, self._closing = sink, state, threading.Event(), False
        if (sent := store.mark(sink.name)) is None:
            store.set_mark(sink.name, sent := store.newest)
        self._sent = sent
        self.wake = self._wanted.set
        self.thread = SupervisedThread(sink.name, self._run)

    def _say(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("%s", problem or f"{self._sink.name}: is up to date again")
        self.problem = problem

    def _catch_up(self, store: Store) -> None:
        while True:
            answers, reached = store.following(self._sent)
            if reached == self._sent:
                return
            self._sink.send(answers, store)
            self._sent = reached
            # If the place cannot be kept, the next agent only sends some again.
            with suppress(sqlite3.OperationalError):
                store.set_mark(self._sink.name, reached)

    def _run(self) -> None:
        with open_store(self._state, create=False, durable=False) as store:
            while True:
                self._wanted.clear()
                last_round = self._closing
                try:
                    self._catch_up(store)
                    self._say("")
                except OSError as error:
                    self._say(f"{self._sink.name}: {error}; its answers wait in the store")
                if last_round:
                    return
                self._wanted.wait(_RETRY_S)

    def close(self) -> None:
        """Send what waits, for a few seconds at most. The next agent sends the rest."""
        self._closing = True
        self.wake()
        self.thread.join(_TO_DRAIN_S)
        self._sink.close()
