"""The host agent: follows rigs, answers each result, and stores the answer."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import filelock

from occam.host.agent.config import HostConfig, ModelConfig
from occam.host.agent.registry import ModelRegistry
from occam.host.job.answer import Answer
from occam.host.link.remote import Remote
from occam.host.link.results import Result
from occam.host.link.rigs import address_of
from occam.host.link.subscriber import Subscriber, poll
from occam.host.outputs.feed import Feed
from occam.host.outputs.sinks import JsonLines, Mqtt, Sink
from occam.host.outputs.stats import RigStats
from occam.host.store.keeper import StoreKeeper
from occam.host.store.space import DiskSpace
from occam.host.store.store import open_store
from occam.host.teaching.model_store import ModelStore
from occam.shared.errors import OccamError
from occam.shared.io.files import make_private, private_folder
from occam.shared.link.keys import HOST_KEY, KeyPair
from occam.shared.link.protocol import Cursor

_HOUSEKEEPING_EVERY_S = 0.5
# Results that arrive together share one write to the disk, but none waits longer than this for the others.
_LONGEST_GROUP_S = 0.05

type _Answered = tuple[RigStats, Result, Answer]


class Agent:
    """Fetches each rig's results, runs its models and stores the answers.

    `stats` is by paired name or endpoint. If one of the `threads` dies, so does the agent.
    """

    def __init__(
        self, keeper: StoreKeeper, registry: ModelRegistry, subscribers: list[Subscriber], feeds: list[Feed]
    ) -> None:
        self.stats = {each.address.name: RigStats(each) for each in subscribers}
        self.registry = registry
        self.threads = [feed.thread for feed in feeds]
        self._keeper, self._subscribers, self._feeds = keeper, subscribers, feeds
        self._housekeeping_at = 0.0

    @property
    def problems(self) -> list[str]:
        """What is wrong with the store and the outputs."""
        return list(filter(None, [self._keeper.problem, *(feed.problem for feed in self._feeds)]))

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
            self._keeper.expire()
            for thread in self.threads:
                thread.check()
            self._housekeeping_at = time.monotonic() + _HOUSEKEEPING_EVERY_S

    def _answer(self, rig: str, result: Result) -> Answer:
        return self.registry.model_sets[rig].answer(result.blank_answer(), result.observation)

    def _groups(self) -> Iterator[list[_Answered]]:
        """One round of the rigs. Nothing is acknowledged until the next round, by when it is all stored."""
        group: list[_Answered] = []
        started = math.inf
        for subscriber, results in poll(self._subscribers, _HOUSEKEEPING_EVERY_S):
            # A file that was replaced before a capture must answer it.
            self.registry.refresh()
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
        numbers = self._keeper.add(pairs, cursors)
        for feed in self._feeds:
            feed.wake()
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
        try:
            stack.enter_context(filelock.FileLock(private_folder(state) / "agent.lock", blocking=False, mode=0o600))
        except filelock.Timeout as error:
            raise OccamError(f"{state}: another agent is running here; give this one its own --state") from error
        space = DiskSpace(state)
        space.spare()
        store, agent = stack.enter_context(open_store(state, create=True)), KeyPair.at(state / HOST_KEY).public
        for folder in ("models", "data"):
            make_private(state / folder)
        keeper = StoreKeeper(store, space, config.observations_mb, config.answers_days)
        sinks: list[Sink] = [JsonLines(Path(config.jsonl))] if config.jsonl else []
        sinks += [Mqtt(config.mqtt)] if config.mqtt else []
        feeds = [stack.enter_context(closing(Feed(sink, store, state))) for sink in sinks]
        subscribers = [
            stack.enter_context(closing(Subscriber(address, after=store.cursor(name), agent=agent)))
            for name, address in {address.name: address for address in addresses}.items()
        ]
        try:
            yield Agent(keeper, registry, subscribers, feeds)
        finally:
            for subscriber in subscribers:
                subscriber.leave(store.cursor(subscriber.address.name))
