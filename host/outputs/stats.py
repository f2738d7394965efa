"""What the agent has seen of one rig lately, for the web page and the metrics."""

import time
from collections import Counter
from dataclasses import dataclass

from occam.host.job.answer import Answer
from occam.host.link.subscriber import Subscriber
from occam.shared.link.rate import Rate
from occam.shared.observation.observation import Observation


@dataclass(frozen=True)
class Latest:
    """A rig's newest answer, with its id in the store.

    That is negative for a capture for set-up, which is not stored.
    """

    id: int
    answer: Answer
    observation: Observation | None

    @property
    def age_s(self) -> float | None:
        """Since its capture, if that can be told."""
        dated = self.answer.utc_ns and self.answer.clock != "uncertain"
        return max(time.time_ns() - (self.answer.utc_ns or 0), 0) / 1e9 if dated else None


class RigStats:
    """One rig's counts and newest answer. `latency_s` is from a capture's start to its stored answer.

    The agent's thread writes them, and any may read.
    """

    def __init__(self, subscriber: Subscriber) -> None:
        self.subscriber = subscriber
        self.latest: Latest | None = None
        self.latency_s: float | None = None
        self.results = self.failed = self.lost = self.gaps = 0
        self.labels, self.flags = Counter[str](), Counter[str]()
        self.passed = self.rejected = self.unanswered = 0
        self.causes = Counter[str]()
        self.rate = Rate()
        self.viewed_until = 0.0
        self.versions: dict[str, str] = {}

    @property
    def up(self) -> bool:
        """Whether the rig is answering."""
        return self.subscriber.answered and not self.subscriber.complaint

    @property
    def current(self) -> Latest | None:
        """The newest answer, if it is of the rig's present run."""
        return self.latest if self.latest and self.latest.answer.epoch == self.subscriber.epoch else None

    @property
    def quality(self) -> dict[str, str]:
        """What was wrong with the newest capture."""
        return self.current.answer.quality if self.current else {}

    def record(self, number: int, answer: Answer, observation: Observation | None) -> None:
        """Count an answer that was stored under this id."""
        self.latest = Latest(number, answer, observation)
        self.latency_s = self.latest.age_s
        self.results, self.failed = self.results + 1, self.failed + bool(answer.errors)
        self.lost, self.gaps = self.lost + answer.lost, self.gaps + bool(answer.lost or answer.unclean)
        self.labels.update(answer.labels)
        self.flags.update(answer.quality.keys())
        self.passed, self.rejected = self.passed + (answer.passed is True), self.rejected + (answer.passed is False)
        self.causes.update({each.cause for each in answer.failures})
        self.rate.count()

    def show(self, answer: Answer, observation: Observation | None) -> None:
        """Make a capture for set-up the newest, without counting it."""
        self.latest = Latest(-answer.seq, answer, observation)
