"""The host agent: follows rigs, answers each result, and stores the answer."""

import logging
import math
import sqlite3
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from occam.host.agent.config import FollowedRig, HostConfig
from occam.host.agent.registry import ModelRegistry, Stamp, stamp_of
from occam.host.agent.station import AgentStation, Turns
from occam.host.job.answer import Answer
from occam.host.link.remote import Remote
from occam.host.link.results import Result
from occam.host.link.rigs import PAIRINGS, Address, address_of, paired
from occam.host.link.subscriber import Subscriber, poll
from occam.host.outputs.alarms.lookout import Lookout
from occam.host.outputs.alarms.outlets import MqttAlarms, Outlet, Webhook
from occam.host.outputs.evidence import Evidence
from occam.host.outputs.feed import Feed
from occam.host.outputs.sinks import JsonLines, Mqtt, Sink
from occam.host.outputs.stats import Latest, RigStats
from occam.host.plc.service import serving_controllers
from occam.host.store.keeper import StoreKeeper
from occam.host.store.space import DiskSpace
from occam.host.store.store import Store, open_store
from occam.host.teaching.library import JobLibrary
from occam.shared.errors import OccamError
from occam.shared.io.files import make_private, printable
from occam.shared.io.lock import sole
from occam.shared.link.keys import HOST_KEY, KeyPair
from occam.shared.link.protocol import Cursor, Verdict
from occam.shared.observation.channels import CropChannel, FeatureChannel, PreviewChannel
from occam.shared.observation.observation import Observation

log = logging.getLogger(__name__)

_HOUSEKEEPING_EVERY_S, _PICTURE_WITHIN_S = 0.5, 2.0
# Results that arrive together share one write to the disk, but none waits longer than this for the others.
_LONGEST_GROUP_S = 0.05
_PICTURES = FeatureChannel.NAME, PreviewChannel.NAME, CropChannel.NAME


class Agent:
    """Fetches each rig's results, runs its models and stores the answers.

    `stats` and `stations` are by paired name or endpoint. If one of the `threads` dies, so does the agent.
    """

    def __init__(
        self,
        keeper: StoreKeeper,
        registry: ModelRegistry,
        stats: dict[str, RigStats],
        feeds: list[Feed],
        lookout: Lookout,
        deadline_s: float,
    ) -> None:
        self.stats, self.registry, self.lookout, self._turns = stats, registry, lookout, Turns()
        self.threads = [*(feed.thread for feed in feeds), *lookout.threads]
        self.stations = {rig: AgentStation(own, registry, self._turns, deadline_s) for rig, own in self.stats.items()}
        self._keeper, self._subscribers, self._feeds = keeper, [each.subscriber for each in stats.values()], feeds
        self._pairings_stamp: Stamp = ()
        self._paired = set(paired(registry.library.state))
        self._housekeeping_at, self._changed = 0.0, ""
        # A capture for set-up is not stored, so the next answer tells of any gap before it.
        self._gaps: dict[str, tuple[int, bool]] = {}
        self._watched: dict[Path, Stamp] = {}

    @property
    def problems(self) -> list[str]:
        """What is wrong with the store, the outputs and the configuration."""
        outputs = [*(feed.problem for feed in self._feeds), *self.lookout.problems.values()]
        return list(filter(None, [self._keeper.problem, *outputs, self._changed]))

    def watch(self, *files: Path) -> None:
        """Say so if one of these files changes, as they are read only at the start."""
        self._watched |= {file: stamp_of(file) for file in files}

    def rig_stats(self, rig: str) -> RigStats:
        """The figures of one followed rig."""
        if rig not in self.stats:
            raise OccamError(f"this agent follows no rig {rig!r}, only {', '.join(self.stats)}")
        return self.stats[rig]

    def station(self, rig: str) -> AgentStation:
        """One followed rig and its job."""
        return self.stations[self.rig_stats(rig).subscriber.address.name]

    def remote(self, rig: str) -> Remote:
        """For commands to one followed rig."""
        return Remote(self.rig_stats(rig).subscriber.address)

    def _needs_restart(self, file: Path) -> None:
        if not self._changed:
            self._changed = f"{printable(file)} has changed; restart the agent for that to take effect"
            log.warning("%s", self._changed)

    def _follow_pairings(self) -> None:
        """A rig that was replaced, or has moved, is followed at once. More rigs or fewer need a restart."""
        state = self.registry.library.state
        if self._pairings_stamp == (stamp := stamp_of(state / PAIRINGS)):
            return
        self._pairings_stamp = stamp
        try:
            for subscriber in self._subscribers:
                if (
                    subscriber.address.state
                    and (address := address_of(subscriber.address.name, state)) != subscriber.address
                ):
                    subscriber.reconnect(address)
            if set(paired(state)) == self._paired:
                return
        except OccamError as error:
            log.warning("%s", error)
        self._needs_restart(state / PAIRINGS)

    def _housekeeping(self) -> None:
        if time.monotonic() < self._housekeeping_at:
            return
        for subscriber in self._subscribers:
            models = self.registry.model_set(subscriber.address.name)
            subscriber.ready = bool(models.jobs and not models.errors)
            # Features are most of an observation. With no model, they are stored for whichever may come.
            is_viewed = time.monotonic() < self.stats[subscriber.address.name].viewed_until
            read = {channel for each in models.bindings for channel in each.loaded.model.channels}
            needed = is_viewed or not models.bindings or FeatureChannel.NAME in read
            subscriber.without = () if needed else (FeatureChannel.NAME,)
            subscriber.spare = tuple(each for each in _PICTURES if models.bindings and each not in read)
        self._follow_pairings()
        self._keeper.expire()
        for thread in self.threads:
            thread.check()
        for file, was in self._watched.items():
            if stamp_of(file) != was:
                self._needs_restart(file)
        self._housekeeping_at = time.monotonic() + _HOUSEKEEPING_EVERY_S

    def _answer_group(self, waiting: deque[tuple[str, Result]], most: float) -> list[Answer]:
        """Answer and store some of the waiting results. Gives the new answers."""
        group: list[tuple[RigStats, Result, Answer]] = []
        cursors, until = dict[str, Cursor](), time.monotonic() + _LONGEST_GROUP_S
        # A file that was replaced before a capture must answer it.
        model_set = cache(self.registry.model_set)
        while waiting and len(group) < most and not (cursors and time.monotonic() > until):
            self._turns.stand_aside()
            rig, result = waiting.popleft()
            answer = self.stations[rig].claim(result) or model_set(rig).answer(
                result.blank_answer(), result.observation
            )
            cursors[rig] = Cursor(result.epoch, result.seq)
            lost, unclean = self._gaps.pop(rig, (0, False))
            answer.lost, answer.unclean = answer.lost + lost, answer.unclean or unclean
            if result.setup:
                self._gaps[rig] = answer.lost, answer.unclean
                self.stats[rig].show(answer, result.observation)
            else:
                group.append((self.stats[rig], result, answer))
        numbers, new = self._keeper.add([(answer, result.encoded) for _, result, answer in group], cursors), []
        for number, (rig_stats, result, answer) in zip(numbers, group, strict=True):
            if number:
                rig_stats.record(number, answer, result.observation)
                self.lookout.watches[rig_stats.subscriber.address.name].see(answer, result.observation)
                new.append(answer)
            if answer.passed is not None:
                rig_stats.subscriber.verdict = Verdict(Cursor(result.epoch, result.seq), answer.passed)
        for feed in self._feeds:
            feed.wake()
        return new

    def answers(self, count: int | None = None) -> Iterator[Answer]:
        """Give each answer once it is stored, from where this state folder's last agent stopped.

        It ends after `count` answers, or never. Nothing is acknowledged until the next round, by when it is stored.
        """
        left = math.inf if count is None else count
        while left:
            self._housekeeping()
            replies = poll(self._subscribers, _HOUSEKEEPING_EVERY_S)
            waiting = deque((subscriber.address.name, result) for subscriber, results in replies for result in results)
            while waiting and left:
                with self._turns.stream:
                    new = self._answer_group(waiting, left)
                yield from new
                left -= len(new)


def _merged(rigs: Sequence[FollowedRig], addresses: Sequence[Address]) -> list[FollowedRig]:
    """One entry for each rig, under its address's name, however often it was listed."""
    merged: dict[str, FollowedRig] = {}
    for rig, address in zip(rigs, addresses, strict=True):
        own = merged.get(address.name, rig)
        merged[address.name] = FollowedRig(
            address.name, list(dict.fromkeys(own.model + rig.model)), own.calibration or rig.calibration
        )
    return list(merged.values())


def _last_stored(store: Store, rig: str) -> Latest | None:
    with suppress(OccamError, sqlite3.DatabaseError):
        if (cursor := store.cursor(rig)) and (stored := store.at(cursor)):
            content = store.observation(stored.id)
            return Latest(stored.id, stored.answer, Observation.from_bytes(content) if content else None)
    return None


def _sinks(config: HostConfig, subscribers: Sequence[Subscriber]) -> list[Sink]:
    def remote_of(answer: Answer) -> Remote | None:
        """A whole picture weighs as much as ten results, so none is asked for over a thin link."""
        for each in subscribers:
            if each.name == answer.rig and not (each.complaint or each.address.dials or each.pace.is_thin):
                return Remote(each.address, timeout=_PICTURE_WITHIN_S)
        return None

    sinks: list[Sink] = [Evidence(remote_of, config.evidence_mb)] if config.evidence_mb else []
    sinks += [JsonLines(Path(config.jsonl))] if config.jsonl else []
    return sinks + ([Mqtt(config.mqtt)] if config.mqtt else [])


def _outlets(config: HostConfig) -> list[Outlet]:
    outlets: list[Outlet] = [Webhook(config.webhook)] if config.webhook else []
    return outlets + ([MqttAlarms(config.mqtt)] if config.mqtt else [])


@contextmanager
def open_agent(config: HostConfig, state: Path) -> Iterator[Agent]:
    """Load the models, open the store, connect to the rigs and serve the controllers, for the length of a block."""
    addresses = [address_of(rig.name, state) for rig in config.rig]
    with ExitStack() as stack:
        stack.enter_context(sole("agent", state))
        registry = ModelRegistry(
            _merged(config.rig, addresses), JobLibrary(state, Path(config.data) if config.data else None)
        )
        space = DiskSpace(state)
        space.spare()
        store, key = stack.enter_context(open_store(state, create=True)), KeyPair.at(state / HOST_KEY).public
        for folder in ("models", "data"):
            make_private(state / folder)
        subscribers = [
            stack.enter_context(closing(Subscriber(address, after=store.cursor(name), agent=key)))
            for name, address in {address.name: address for address in addresses}.items()
        ]
        feeds = [stack.enter_context(closing(Feed(sink, store, state))) for sink in _sinks(config, subscribers)]
        keeper = StoreKeeper(store, space, config.observations_mb, config.answers_days)
        stats = {each.address.name: RigStats(each) for each in subscribers}
        lookout = Lookout(state, stats, _outlets(config), config.alarm_after_s, lambda: keeper.problem)
        stack.callback(lookout.close)
        agent = Agent(keeper, registry, stats, feeds, lookout, config.deadline_ms / 1000)
        for rig, rig_stats in agent.stats.items():
            rig_stats.latest = _last_stored(store, rig)
        stations = [stack.enter_context(closing(each)) for each in agent.stations.values()]
        ports = serving_controllers(
            stations, state, text_address=config.text, modbus_address=config.modbus, allowed=config.allow
        )
        agent.threads.append(stack.enter_context(ports))
        try:
            yield agent
        finally:
            for subscriber in subscribers:
                subscriber.leave(store.cursor(subscriber.address.name))
