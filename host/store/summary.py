"""Yield over time, and the commonest causes of failure."""

from dataclasses import replace

import msgspec

from occam.host.store.store import Store
from occam.host.store.tags import Filter

_STEPS_S = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400, 365 * 86_400, 2**34)


class Period(msgspec.Struct):
    """How many answers there were from `start_ns` on, and how many of them passed and failed."""

    start_ns: int
    answers: int
    passed: int
    failed: int

    @property
    def share(self) -> float | None:
        """The yield: the share of the judged ones that passed."""
        return self.passed / (self.passed + self.failed) if self.passed + self.failed else None


class Summary(msgspec.Struct):
    """The `total`, the same for each period of `step_s`, and how many answers had each cause, the commonest first."""

    total: Period
    step_s: int
    periods: list[Period]
    causes: dict[str, int]


def summarise(store: Store, chosen: Filter, most_periods: int) -> Summary:
    """Count the chosen answers, in round periods."""

    def period(own: Filter, start_ns: int) -> Period:
        passed, failed = (
            store.count(replace(own, passed=each)) * (own.passed in (None, each)) for each in (True, False)
        )
        return Period(start_ns, store.count(own), passed, failed)

    first, last = store.span(chosen) or (0, -1)
    step = 10**9 * next(each for each in _STEPS_S if (last - first) / 1e9 < each * (most_periods - 1))
    periods = [
        period(replace(chosen, since_ns=max(start, first), until_ns=min(start + step, last + 1)), start)
        for start in range(first // step * step, last + 1, step)
    ]
    return Summary(period(chosen, first), step // 10**9, periods, store.causes(chosen))
