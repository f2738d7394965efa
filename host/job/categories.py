"""Names objects that vary too much for any view to fit, by the words on their contours."""

from collections.abc import Sequence

import msgspec
import numpy as np

from occam.host.classification.bags import Bag
from occam.host.classification.portrait import SIDE, Portrait
from occam.host.classification.settings import ClassifierSettings
from occam.host.classification.shape_words import ShapeWords
from occam.host.classification.verdicts import Calibration, Verdict
from occam.host.findings import UNKNOWN
from occam.shared.contours.chains import Contours
from occam.shared.errors import OccamError
from occam.shared.observation import Observation
from occam.shared.pictures import from_jpeg

# An object may be this many times larger or smaller than any that was shown.
_SIZE_LEEWAY = 1.35


class Example(msgspec.Struct, frozen=True):
    """One sample as the words see it, framed both ways. Samples of one `member` show the same object."""

    upright: Portrait
    any_way_up: Portrait
    member: str

    def __post_init__(self) -> None:
        planes = [plane for each in (self.upright, self.any_way_up) for plane in (each.silhouette, each.picture)]
        if any(plane.shape != (SIDE, SIDE) or plane.dtype != np.uint8 for plane in planes):
            raise ValueError("a portrait is not one")

    @classmethod
    def of(cls, contours: Contours, observation: Observation, member: str) -> "Example":
        scene = picture_of(observation)
        return cls(Portrait.of(contours, scene, any_way_up=False), Portrait.of(contours, scene, any_way_up=True), member)


def picture_of(observation: Observation) -> np.ndarray:
    if observation.preview is None:
        raise OccamError("objects that vary need the preview channel; run the rig with --set preview=320")
    return from_jpeg(observation.preview)


class Words(msgspec.Struct, frozen=True):
    """`sizes` has the least and the greatest of each label's, as shares of the picture."""

    labels: list[str]
    method: ShapeWords
    calibration: Calibration
    sizes: list[tuple[float, float]]
    any_way_up: bool

    def __post_init__(self) -> None:
        if not len(self.labels) == len(self.sizes) == self.method.classes:
            raise ValueError("the words' parts do not agree")

    @classmethod
    def fit(cls, examples: Sequence[tuple[str, Example]], *, any_way_up: bool, seed: int) -> tuple["Words", list[str]]:
        """Also gives what each example was called when its member was held out."""
        labels, classes = np.unique([label for label, _ in examples], return_inverse=True)
        portraits = [each.any_way_up if any_way_up else each.upright for _, each in examples]
        members = np.array([f"{label}/{each.member}" for label, each in examples])
        settings, random = ClassifierSettings(rotation=any_way_up), np.random.default_rng(seed)
        method, held_out = ShapeWords.fit([Bag(None, each) for each in portraits], classes, members, settings, random)
        verdicts, sizes = list(held_out.values()), np.array([each.size for each in portraits])
        calibration = Calibration.fit(verdicts, classes == [verdict.winner for verdict in verdicts])
        spans = [(float(sizes[classes == own].min()), float(sizes[classes == own].max())) for own in range(len(labels))]
        words = cls(labels.tolist(), method, calibration, spans, any_way_up)
        return words, [words._named(verdict, size)[0] for verdict, size in zip(verdicts, sizes, strict=True)]

    def _named(self, verdict: Verdict, size: float) -> tuple[str, float]:
        least, most = self.sizes[verdict.winner]
        if verdict.familiarity < self.calibration.least_familiarity or not least / _SIZE_LEEWAY < size < most * _SIZE_LEEWAY:
            return UNKNOWN, self.calibration.strangeness(verdict)
        return self.labels[verdict.winner], self.calibration.probability(verdict)

    def name(self, contours: Contours, scene: np.ndarray) -> tuple[str, float]:
        """The label and score of the one object that has these contours, in the picture `scene`."""
        portrait = Portrait.of(contours, scene, any_way_up=self.any_way_up)
        return self._named(self.method.judge(Bag(None, portrait)), portrait.size)
