"""Tells when bad parts have become more common than is usual on a rig."""

import math
from collections import deque

from occam.host.outputs.alarms.book import Finding, Tally

_WINDOW, _FEWEST_USUAL, _MEMORY = 100, 100, 20_000
# The likelihood ratio is some seven standard deviations' worth, as the test is made at every part for years.
_LEAST_RISE, _LEAST_EVIDENCE = 0.1, 25.0


def _log_likelihood(bad: float, parts: float) -> float:
    return sum(count * math.log(count / parts) for count in (bad, parts - bad) if count > 0)


class RisingRate:
    """Sets the latest 100 parts against the `usual`, which learns from those before them while all is well."""

    def __init__(self, usual: Tally, *, has_risen: bool = False) -> None:
        self.usual, self.has_risen = usual, has_risen
        self._latest: deque[bool] = deque()
        self._bad = 0

    def count(self, *, bad: bool) -> None:
        """Take in one part."""
        self._latest.append(bad)
        self._bad += bad
        if len(self._latest) <= _WINDOW:
            return
        usual, oldest = self.usual, self._latest.popleft()
        self._bad -= oldest
        if not self.has_risen:
            kept = 1 - (usual.parts >= _MEMORY) / _MEMORY
            usual.parts, usual.bad = kept * usual.parts + 1, kept * usual.bad + oldest
        if usual.parts < _FEWEST_USUAL:
            return
        rise = self._bad / _WINDOW - usual.bad / usual.parts
        apart = _log_likelihood(self._bad, _WINDOW) + _log_likelihood(usual.bad, usual.parts)
        evidence = apart - _log_likelihood(self._bad + usual.bad, _WINDOW + usual.parts)
        self.has_risen = (
            rise > _LEAST_RISE / 2 if self.has_risen else rise >= _LEAST_RISE and evidence > _LEAST_EVIDENCE
        )

    def finding(self, what: str) -> Finding:
        """The rise in words; empty if there is none, and None until that can be told."""
        if len(self._latest) < _WINDOW or self.usual.parts < _FEWEST_USUAL:
            return None
        usual = self.usual.bad / self.usual.parts
        return f"{self._bad} of the last {_WINDOW} parts {what}, where {usual:.0%} is usual" * self.has_risen
