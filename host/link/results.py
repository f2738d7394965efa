"""A rig's reply as results, each with its gap and its time in UTC."""

from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from occam.host.job.answer import Answer, Clock
from occam.shared.errors import OccamError
from occam.shared.link.protocol import Entry, Reply

if TYPE_CHECKING:
    from occam.shared.observation.observation import Observation

_CLOCK_LEEWAY_NS, _JUMP_NS = 250_000_000, 600 * 10**9


@cache
def _software() -> str:
    from importlib.metadata import version  # Slow to import.

    return version("occam-rig")


@dataclass(frozen=True)
class Result:
    """One capture. If it failed, or arrived damaged, `observation` is None and `error` says why.

    Just before it, the rig dropped `lost` results; if `unclean`, it also stopped abruptly, and more may be missing.
    `clock` says whether `utc_ns` is the rig's own, corrected by this host, or not to be trusted. If it was
    corrected, `rig_utc_ns` is the rig's own. `part` is the caller's id, and `setup` marks a capture that shows no part.
    """

    rig: str
    epoch: str
    seq: int
    source: str
    observation: "Observation | None"
    error: str | None
    lost: int
    endpoint: str
    unclean: bool = False
    utc_ns: int | None = None
    clock: Clock = "uncertain"
    encoded: bytes | None = field(default=None, repr=False)
    rig_utc_ns: int | None = None
    trigger: str | None = field(default=None, repr=False)
    part: str | None = None
    setup: bool = False

    def blank_answer(self) -> Answer:
        """The answer to this result before any model has run."""
        answer = Answer(self.rig, self.epoch, self.seq, self.source, self.utc_ns, clock=self.clock, part=self.part)
        answer.lost, answer.unclean, answer.rig_utc_ns = self.lost, self.unclean, self.rig_utc_ns
        answer.software = _software()
        if self.observation is None:
            answer.errors.append(str(self.error))
        else:
            answer.quality = self.observation.quality
        return answer


class Dater:
    """Gives one rig's captures their times. It overrules only a clock that nothing has confirmed."""

    def __init__(self) -> None:
        # The rig's clock less its monotonic one, when it last agreed with the host's.
        self._confirmed: int | None = None

    def __call__(self, entry: Entry, reply: Reply, asked_ns: int, received_ns: int) -> tuple[int | None, Clock]:
        """A capture's time in UTC nanoseconds, and how far that can be trusted.

        The reply was made between the host's two times, and says how long before that the capture was.
        """
        if entry.synced or reply.monotonic_ns is None or not entry.monotonic_ns:
            return entry.utc_ns or None, "rig" if entry.synced else "uncertain"
        age, offset = reply.monotonic_ns - entry.monotonic_ns, entry.utc_ns - entry.monotonic_ns
        if asked_ns - _CLOCK_LEEWAY_NS <= entry.utc_ns + age <= received_ns + _CLOCK_LEEWAY_NS:
            self._confirmed = offset
        # Two clocks drift apart slowly. If they agreed and the rig's has not jumped since, a jump is the host's.
        elif not (
            self._confirmed is not None
            and abs(offset - self._confirmed) < _CLOCK_LEEWAY_NS
            and abs(received_ns - age - entry.utc_ns) > _JUMP_NS
        ):
            return received_ns - age, "corrected"
        return entry.utc_ns, "rig"


def results_in(reply: Reply, name: str, endpoint: str, dated: Dater, asked_ns: int, received_ns: int) -> list[Result]:
    """Decode a reply's entries. The two times are the host's, in UTC nanoseconds."""
    from occam.shared.observation.observation import (
        Observation,
    )  # Stored answers, status and logs start sooner without Numba.

    results: list[Result] = []
    for entry in reply.results:
        observation, error = None, entry.error
        try:
            observation = Observation.from_bytes(entry.observation or b"") if error is None else None
        except OccamError as damage:
            error = str(damage)
        lost, unclean = (0, False) if results else (reply.lost, reply.unclean)
        when, encoded = dated(entry, reply, asked_ns, received_ns), entry.observation if observation else None
        overruled = entry.utc_ns if when[1] == "corrected" else None
        own = entry.seq, entry.source, observation, error
        results.append(
            Result(
                name,
                reply.epoch,
                *own,
                lost,
                endpoint,
                unclean,
                *when,
                encoded,
                overruled,
                entry.trigger,
                entry.part,
                entry.setup,
            )
        )
    return results
