"""The host agent: follows rigs, answers each result, and stores the answer."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from occam.host.agent.config import HostConfig, ModelConfig
from occam.host.agent.registry import ModelRegistry
from occam.host.job.answer import Answer
from occam.host.link.remote import Remote
from occam.host.link.results import Result
from occam.host.link.rigs import address_of
from occam.host.link.subscriber import Subscriber, poll
from occam.host.outputs.stats import RigStats
from occam.host.store.store import Store, open_store
from occam.host.teaching.model_store import ModelStore
from occam.shared.errors import OccamError
from occam.shared.link.keys import HOST_KEY, KeyPair
from occam.shared.link.protocol import Cursor

_HOUSEKEEPING_EVERY_S = 0.5
# Results that arrive together share one write to the disk, but none waits longer than this for the others.
_LONGEST_GROUP_S = 0.05

type _Answered = tuple[RigStats, Result, Answer]


class Agent:
    """Fetches each rig's results, runs its models and stores the answers. `stats` is by paired name or endpoint."""

    def __init__(
        self, config: HostConfig, store: Store, registry: ModelRegistry, subscribers: list[Subscriber]
    ) -> None:
        self.stats = {each.address.name: RigStats(each) for each in subscribers}
        self.registry = registry
        self._config, self._store, self._subscribers = config, store, subscribers
        self._compared: dict[str, object] = {}
        self._housekeeping_at = 0.0

    def rig_stats(self, rig: str) -> RigStats:
        """The figures of one followed rig."""
        if rig not in self.stats:
            raise OccamError(f"this agent follows no rig {rig!r}, only {', '.join(self.stats)}")
        return self.stats[rig]

    def remote(self, rig: str) -> Remote:
        """For commands to one followed rig."""
        return Remote(self.rig_stats(rig).subscriber.address)

    def _housekeeping(self) -> None:
        if time.monotonic() >= self._housekeeping_at:
            self.registry.refresh()
            if self._config.answers_days:
                self._store.expire(time.time_ns() - round(self._config.answers_days * 86_400e9))
            self._housekeeping_at = time.monotonic() + _HOUSEKEEPING_EVERY_S

    def _answer(self, rig: str, result: Result) -> Answer:
        model_set = self.registry.model_sets[rig]
        if result.observation and self._compared.get(rig) != (model_set, result.observation.settings):
            self._compared[rig] = model_set, result.observation.settings
            model_set.mention_other_settings(result.rig, result.observation.settings)
        return model_set.answer(result.blank_answer(), result.observation)

    def _groups(self) -> Iterator[list[_Answered]]:
        """One round of the rigs. Nothing is acknowledged until the next round, by when it is all stored."""
        group: list[_Answered] = []
        started = math.inf
        for subscriber, results in poll(self._subscribers, _HOUSEKEEPING_EVERY_S):
            for result in results:
                started = min(started, time.monotonic())
                rig = subscriber.address.name
                group.append((self.stats[rig], result, self._answer(rig, result)))
                if time.monotonic() - started > _LONGEST_GROUP_S:
                    yield group
                    group, started = [], math.inf
        if group:
            yield group

    def _store_group(self, group: list[_Answered]) -> list[Answer]:
        cursors = {
            rig_stats.subscriber.address.name: Cursor(result.epoch, result.seq) for rig_stats, result, _ in group
        }
        pairs = [(answer, result.encoded) for _, result, answer in group]
        new = []
        numbers = self._store.add(pairs, cursors, self._config.observations_mb * 1e6)
        for number, (rig_stats, result, answer) in zip(numbers, group, strict=True):
            if number:
                rig_stats.record(number, answer, result.observation)
                new.append(answer)
        return new

    def answers(self, count: int | None = None) -> Iterator[Answer]:
        """Give each answer once it is stored, from where this state folder's last agent stopped.

        It ends after `count` answers, or never.
        """
        left = count
        while True:
            self._housekeeping()
            for group in self._groups():
                while group:
                    taken, group = (group, []) if left is None else (group[:left], group[left:])
                    new = self._store_group(taken)
                    yield from new
                    left = left and left - len(new)
                    if left == 0:
                        return


@contextmanager
def open_agent(config: HostConfig, state: Path) -> Iterator[Agent]:
    """Load the models, open the store and connect to the rigs, for the length of a block."""
    addresses = [address_of(rig.name, state) for rig in config.rig]
    configured: dict[str, dict[ModelConfig, None]] = {address.name: {} for address in addresses}
    for address, rig in zip(addresses, config.rig, strict=True):
        configured[address.name] |= dict.fromkeys(rig.model)
    registry = ModelRegistry({rig: list(models) for rig, models in configured.items()}, ModelStore(state).folder)
    with ExitStack() as stack:
        store, agent = stack.enter_context(open_store(state, create=True)), KeyPair.at(state / HOST_KEY).public
        subscribers = [
            stack.enter_context(closing(Subscriber(address, after=store.cursor(name), agent=agent)))
            for name, address in {address.name: address for address in addresses}.items()
        ]
        try:
            yield Agent(config, store, registry, subscribers)
        finally:
            for subscriber in subscribers:
                subscriber.leave(store.cursor(subscriber.address.name))
