"""A trained detector, and its search of a sample."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, ClassVar

import msgspec
import numpy as np
from msgspec import Meta

from occam.host.detection.boosting import Ensemble
from occam.host.detection.edges import Field, edges_of
from occam.host.detection.peaks import find_peaks, suppress
from occam.host.detection.settings import DetectorSettings
from occam.shared.contours.objects import Box
from occam.shared.errors import OccamError
from occam.shared.samples import Sample

DEFAULT_THRESHOLD = 0.5
MAX_DETECTIONS = 1000
_SCALE_STEP = 1.12
_SCALE_RANGE = (0.125, 16.0)


class Detection(msgspec.Struct, frozen=True):
    """`centre` is the object's centroid, and `scale` its size relative to the trained one."""

    label: str
    score: float
    box: Box
    centre: tuple[float, float]
    scale: float
    mirrored: bool


def _scale_steps(low: float, high: float) -> list[float]:
    if not _SCALE_RANGE[0] <= low <= high <= _SCALE_RANGE[1]:
        raise OccamError(
            f"scales {low:g}:{high:g} must run from low to high, within {_SCALE_RANGE[0]}:{_SCALE_RANGE[1]}"
        )
    steps: list[float] = np.geomspace(low, high, math.ceil(math.log(high / low, _SCALE_STEP)) + 1).tolist()
    return steps


class Detector(msgspec.Struct, frozen=True, tag="detector"):
    """Pictures are enlarged by `zoom` before matching. `box` is the mean object's, about its centroid, after that.

    A peak of height `level` scores one half, and one `spread` higher scores three quarters.
    """

    channels: ClassVar[tuple[str, ...]] = ("contours",)

    label: str
    settings: DetectorSettings
    ensemble: Ensemble
    mirror: bool
    zoom: Annotated[float, Meta(gt=0, le=1)]
    box: Box
    level: float
    spread: Annotated[float, Meta(gt=0)]
    training: dict[str, int]

    def _field(self, sample: Sample, scale: float) -> Field:
        return Field.of(edges_of(sample, self.zoom / scale, self.settings.observe.canny), self.settings.tau)

    def classification_map(self, sample: Sample) -> np.ndarray:
        """Confidence in a centroid, every `settings.grid / zoom` pixels from the top left corner."""
        return self.ensemble.classification_map(self._field(sample, 1), self.settings.grid)

    def detect(
        self, sample: Sample, *, threshold: float = DEFAULT_THRESHOLD, scales: tuple[float, float] = (1, 1)
    ) -> list[Detection]:
        """The objects in an observation or a grey uint8 photograph, the surest first. Scores run from 0 to 1."""
        return self.search(threshold=threshold, scales=scales)(sample)

    def search(self, *, threshold: float, scales: tuple[float, float]) -> Callable[[Sample], list[Detection]]:
        """`detect` with these options, checked once for a whole batch."""
        if not 0 <= threshold <= 1:
            raise OccamError(f"the threshold is a score from 0 to 1, not {threshold:g}")
        return partial(self._detect, threshold, _scale_steps(*scales))

    def _detect(self, threshold: float, scales: list[float], sample: Sample) -> list[Detection]:
        found = []
        for scale in scales:
            field = self._field(sample, scale)
            to_input = np.divide(sample.shape, field.distance.shape)[::-1]
            for mirrored in (False, True)[: 1 + self.mirror]:
                confidence = self.ensemble.classification_map(field, self.settings.grid, mirrored=mirrored)
                places, heights = find_peaks(confidence, self.settings.grid, self.settings.smoothing)
                left, top, width, height = np.array(self.box) * scale / self.zoom
                centres = (places + 0.5) * to_input
                corners = centres + np.array([-left - width if mirrored else left, top])
                same_for_all = np.tile([width, height, scale, mirrored], (len(places), 1))
                found.append(np.column_stack([heights, centres, corners, same_for_all]))
        peaks = np.concatenate(found)
        # Unlike a logistic, this curve does not round high peaks into ties.
        above = (peaks[:, 0] - self.level) / self.spread
        peaks[:, 0] = 0.5 + 0.5 * above / (1 + np.abs(above))
        peaks = peaks[peaks[:, 0] >= threshold]
        kept = suppress(peaks[:, 3:7], peaks[:, 0], self.settings.overlap, MAX_DETECTIONS)
        return [self._detection(*peak) for peak in peaks[kept].tolist()]

    def _detection(self, score: float, *measures: float) -> Detection:
        x, y, left, top, width, height, scale, mirrored = (round(measure, 2) for measure in measures)
        return Detection(self.label, score, (left, top, width, height), (x, y), scale, bool(mirrored))
