"""What the host says about a result."""

from typing import Literal

import msgspec

from occam.host.models.findings import Failure, SceneObject, is_blind

type Clock = Literal["rig", "corrected", "uncertain"]


class Answer(msgspec.Struct):
    """A result as the host prints and stores it. `label` and `score` are the largest object's.

    They are None where no model can say, and `passed` is where no job ran. `models` has the hash of each model that
    ran, by its file's name. `corrected` is the label that a person gave the whole, and `corrections` those given to
    objects, numbered from 1. `rig_utc_ns` is the rig's own time, if the host overruled it. `part` is the caller's id.
    `failures` say why it does not pass, by the `job` of that `version` and that `calibration`. One that is `pinned` is
    never deleted. `software` is the version of OC-Cam that gave it.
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
    part: str | None = None
    failures: list[Failure] = []
    job: str | None = None
    version: int | None = None
    calibration: str | None = None
    corrections: dict[int, str] = {}
    pinned: bool = False
    note: str = ""
    software: str | None = None

    @property
    def verdict(self) -> Literal["PASS", "FAIL", "ERROR"]:
        """What a machine is told. It is an error if the part could not be judged."""
        if self.errors or self.passed is None or is_blind(self.quality):
            return "ERROR"
        return "PASS" if self.passed else "FAIL"

    @property
    def labels(self) -> set[str]:
        """Every class that it names, as a person corrected it."""
        if self.corrected:
            return {self.corrected}
        named = {self.corrections.get(number, each.label) for number, each in enumerate(self.objects, 1)}
        return named if self.corrections or not self.label else named | {self.label}

    @classmethod
    def unanswered(cls, rig: str, part: str | None, why: Failure) -> "Answer":
        """For a trigger that got no result."""
        return cls(rig, "", 0, "", passed=False, errors=[why.message], part=part, failures=[why])
