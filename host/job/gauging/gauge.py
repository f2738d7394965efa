"""A job's gauge: the faces of its rigid classes, with the samples and the camera that they were learnt from."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from occam.host.job.calibration.camera import Calibration
from occam.host.job.gauging.edges import PixelEdges
from occam.host.job.gauging.face import Face
from occam.shared.compute.workers import in_parallel

MOST_SAMPLES = 24
"""How many of a class's samples its faces are learnt from."""


class GaugeSample(msgspec.Struct, frozen=True):
    """One object's edges as they were taught, and its centroid in px."""

    edges: PixelEdges
    centre: tuple[float, float]


class Gauge(msgspec.Struct, frozen=True, eq=False):
    """Each rigid class's `faces`, in units of `unit_mm`, as learnt from its `samples` through a `camera`.

    Unless that is `calibrated`, it was guessed, and so are its millimetres.
    """

    camera: Calibration
    calibrated: bool
    unit_mm: Annotated[float, Meta(gt=0)]
    samples: dict[str, list[GaugeSample]]
    faces: dict[str, list[Face]]

    @classmethod
    def learn(
        cls, samples: Mapping[str, list[GaugeSample]], camera: Calibration, unit_mm: float, *, calibrated: bool
    ) -> "Gauge":
        """Learn the faces of each class that has samples."""
        from occam.host.job.gauging.learning import Showing, learn_faces

        def faces(own: list[GaugeSample]) -> list[Face]:
            centres = (camera.to_table(np.array([each.centre for each in own])) / unit_mm).tolist()
            edges = [each.edges.on_table(camera, unit_mm).T.copy() for each in own]
            return learn_faces(
                [Showing(each, (x, y)) for each, (x, y) in zip(edges, centres, strict=True)], camera.position / unit_mm
            )

        return cls(
            camera,
            calibrated,
            unit_mm,
            dict(samples),
            dict(zip(samples, in_parallel(faces, samples.values()), strict=True)),
        )

    def suited_to(self, calibration: Calibration | None) -> "Gauge":
        """A gauge that was taught with no calibration is learnt again with the first that it meets."""
        if calibration is None or self.calibrated:
            return self
        calibration.check_shape(self.camera.size[::-1])
        return _learnt_again(self, calibration)

    def camera_for(self, shape: tuple[int, int], factor: float) -> Calibration:
        """Its camera, for a picture of this height and width in which things are `factor` times as large."""
        return self.camera if shape[::-1] == self.camera.size else self.camera.for_picture(shape, factor)


@lru_cache(maxsize=16)
def _learnt_again(gauge: Gauge, camera: Calibration) -> Gauge:
    return Gauge.learn(gauge.samples, camera, gauge.unit_mm * camera.pixel_mm / gauge.camera.pixel_mm, calibrated=True)
