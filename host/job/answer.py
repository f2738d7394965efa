"""What the host says about a result."""

from typing import Literal

import msgspec

from occam.host.models.findings import SceneObject

type Clock = Literal["rig", "corrected", "uncertain"]


class Answer(msgspec.Struct):
    """A result as the host prints and stores it. `label` and `score` are the largest object's.

    They are None where no model can say, and `passed` is where no job ran. `models` has the hash of each model that
    ran, by its file's name. `corrected` is the label that a person gave. `rig_utc_ns` is the rig's own time, if the
    host overruled it.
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
    rig_utc_ns: int | None = None

    @property
    def labels(self) -> set[str]:
        """Every class that it names; or if a person corrected it, that label alone."""
        if self.corrected:
            return {self.corrected}
        return set(filter(None, [self.label, *(each.label for each in self.objects)]))
