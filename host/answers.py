"""What the host says about a result."""

import msgspec

from occam.host.findings import SceneObject
from occam.host.link.results import Clock, Result


class Answer(msgspec.Struct):
    """A result as the host prints and stores it. `label` and `score` are the largest object's.

    They are None where no model can say, and `passed` is where no job ran. `models` has the hash of each model that
    ran, by its file's name. `corrected` is the label that a person gave.
    """

    rig: str
    epoch: str
    seq: int
    source: str
    utc_ns: int | None = None
    label: str | None = None
    score: float | None = None
    passed: bool | None = msgspec.field(default=None, name="pass")
    objects: list[SceneObject] = []
    quality: dict[str, str] = {}
    errors: list[str] = []
    lost: int = 0
    unclean: bool = False
    clock: Clock = "uncertain"
    models: dict[str, str] = {}
    corrected: str | None = None

    @classmethod
    def to(cls, result: Result) -> "Answer":
        """Before any model has run."""
        answer = cls(result.rig, result.epoch, result.seq, result.source, result.utc_ns, clock=result.clock)
        answer.lost, answer.unclean = result.lost, result.unclean
        if result.observation is None:
            answer.errors.append(str(result.error))
        else:
            answer.quality = result.observation.quality
        return answer

    @property
    def labels(self) -> set[str]:
        """Everything that it names, or the person's word alone."""
        if self.corrected:
            return {self.corrected}
        return set(filter(None, [self.label, *(each.label for each in self.objects)]))
