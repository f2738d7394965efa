"""What the agent, the command line and the model file need of every kind of model."""

from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from occam.host.models.findings import Findings
from occam.shared.errors import OccamError
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import ObserveSettings

type Span = tuple[float, float]
"""From low to high."""


class Role(IntEnum):
    """How much a model says of a scene. Each role says all that the ones before it do."""

    DETECT = 1
    """It finds its own classes, and is silent on the rest."""
    CLASSIFY = 2
    """It accounts for everything in view, so it can say `unknown` and `empty`."""
    INSPECT = 3
    """It also says whether the scene passes."""


class FindOptions(NamedTuple):
    """How a model is to search. None is the model's own default; scales are relative, and angles degrees."""

    threshold: float | None = None
    scales: Span | None = None
    angles: Span | None = None

    def check(self, *, sweeps: bool) -> None:
        """Refuse a threshold that is no score, and scales or angles unless the model `sweeps` them."""
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise OccamError(f"the threshold is a score from 0 to 1, not {self.threshold:g}")
        if (self.scales or self.angles) and not sweeps:
            raise OccamError("only a detector has scales or angles; leave them out")


class Model(Protocol):
    """Anything trained. A new kind is a `StoredModel` with these members, and a line in `file.MODEL_KINDS`."""

    role: ClassVar[Role]

    @property
    def labels(self) -> list[str]:
        """The classes that it can name."""

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the observation's channels that it reads."""

    @property
    def observe_settings(self) -> ObserveSettings:
        """The settings of the observations that it was trained on."""

    def check_options(self, options: FindOptions) -> None:
        """Raise `OccamError` for options that it cannot search with."""

    def prepare(self) -> None:
        """Do now whatever would slow its first answer."""

    def find_objects(self, observation: Observation, options: FindOptions) -> Findings:
        """What it sees, in the observation's pixels."""

    def summary(self) -> dict[str, Any]:
        """What it is, what it was trained on and how it scored, as `occam inspect` prints it."""

    def save(self, path: str | Path) -> None:
        """Write it to a `.occam` file."""
