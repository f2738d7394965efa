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
    """A rig's newest answer, with its id in the store."""

    id: int
    answer: Answer
    observation: Observation | None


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
        self.rate = Rate()

    @property
    def up(self) -> bool:
        """Whether the rig is answering."""
        return self.subscriber.answered and not self.subscriber.complaint

    @property
    def quality(self) -> dict[str, str]:
        """What was wrong with the newest capture."""
        return self.latest.answer.quality if self.latest else {}

    def record(self, number: int, answer: Answer, observation: Observation | None) -> None:
        """Count an answer that was stored under this id."""
        dated = answer.utc_ns and answer.clock != "uncertain"
        self.latency_s = max(time.time_ns() - (answer.utc_ns or 0), 0) / 1e9 if dated else None
        self.latest = Latest(number, answer, observation)
        self.results, self.failed = self.results + 1, self.failed + bool(answer.errors)
        self.lost, self.gaps = self.lost + answer.lost, self.gaps + bool(answer.lost or answer.unclean)
        self.labels.update(answer.labels)
        self.flags.update(answer.quality.keys())
        self.rate.count()
