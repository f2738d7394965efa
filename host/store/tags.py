"""The tags by which answers are found, and the filters that ask for them.

A tag is a label, or begins with a control character, as no label does.
"""

from dataclasses import dataclass
from typing import Any

from occam.host.job.answer import Answer

ANY_LABEL, CAUSE, PINNED = "", "\x02", "\x03"
_LATEST_NS = 2**63 - 1


def _verdict(passed: bool | None) -> str:
    return "" if passed is None else f"\x01{passed:d}"


def tags_of(answer: Answer) -> set[str]:
    """Each of its labels and `ANY_LABEL`, alone and after its verdict; each cause of its failure; and its pin."""
    labels = {verdict + label for label in {ANY_LABEL, *answer.labels} for verdict in ("", _verdict(answer.passed))}
    return labels | {CAUSE + each.cause for each in answer.failures} | ({PINNED} if answer.pinned else set())


@dataclass(frozen=True)
class Filter:
    """Which answers to read. `since_ns` is included and `until_ns` is not. A label is a model's or a person's."""

    rig: str | None = None
    label: str | None = None
    since_ns: int = -_LATEST_NS
    until_ns: int = _LATEST_NS
    passed: bool | None = None
    cause: str | None = None
    pinned: bool = False

    @property
    def _tags(self) -> list[str]:
        """The rarest first."""
        named = _verdict(self.passed) + (self.label or ANY_LABEL)
        return [*[PINNED] * self.pinned, *([CAUSE + self.cause] if self.cause else ()), named]

    def where(self) -> tuple[str, list[Any]]:
        """SQL that follows FROM, on the table of tags, and its parameters. The last two are the times."""
        (first, *others), by_rig = self._tags, self.rig is not None
        also = " AND EXISTS (SELECT 1 FROM tags t WHERE (t.label, t.utc_ns, t.id) = (?, tags.utc_ns, tags.id))"
        query = f"tags {'INDEXED BY tags_by_rig ' * by_rig}WHERE label = ?{also * len(others)}{' AND rig = ?' * by_rig}"
        times = [max(min(each, _LATEST_NS), -_LATEST_NS) for each in (self.since_ns, self.until_ns)]
        return f"{query} AND utc_ns >= ? AND utc_ns < ?", [first, *others, *[self.rig] * by_rig, *times]

    def admits(self, answer: Answer) -> bool:
        """Whether it chooses this answer."""
        in_time = self.since_ns <= (answer.utc_ns or 0) < self.until_ns
        return in_time and self.rig in (None, answer.rig) and tags_of(answer).issuperset(self._tags)
