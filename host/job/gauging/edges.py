"""An observation's contours as finely placed edges, and the same laid on the table."""

import math

import msgspec
import numpy as np

from occam.host.job.calibration.camera import Calibration
from occam.shared.compute.jit import fastmath_kernel
from occam.shared.contours.chains import Contours, unit_vectors
from occam.shared.contours.relief import STRIDE, outward_normals
from occam.shared.observation.observation import Observation

HEIGHT = 4
"""The column of edges on the table that follows x, y and the normal."""


@fastmath_kernel
def _laid(
    rows: np.ndarray, ideal: np.ndarray, depths: np.ndarray, places: np.ndarray, lens_height: float
) -> np.ndarray:
    """`ideal`, `depths` and `places` are of the edges, then of a step along each, and then of their shadows' ends."""
    count = len(rows)
    edges = np.full((count, 5), -1, np.float32)
    for at in range(count):
        run_x, run_y = places[count + at, 0] - places[at, 0], places[count + at, 1] - places[at, 1]
        length, end = math.hypot(run_x, run_y) + 1e-9, 2 * count + at
        edges[at, 0], edges[at, 1], edges[at, 2], edges[at, 3] = (
            places[at, 0],
            places[at, 1],
            -run_y / length,
            run_x / length,
        )
        if rows[at, 6]:
            # A shadow's width is the baseline times the step in inverse depth, here down to the table where it ends.
            step = math.hypot(ideal[end, 0] - ideal[at, 0], ideal[end, 1] - ideal[at, 1]) / rows[at, 6]
            edges[at, HEIGHT] = max(1 - 1 / ((1 / depths[end] + step) * depths[at]), 0) * lens_height
    return edges


class PixelEdges(msgspec.Struct, frozen=True):
    """(N, 7) float32 rows: x and y, the unit normal away from the near side, the shadow's x and y, and its baseline.

    All are px but the baseline, which is mm, and is 0 where there is no shadow to go by.
    """

    rows: np.ndarray

    def __post_init__(self) -> None:
        if self.rows.dtype != np.float32 or self.rows.shape[1:] != (7,) or not np.isfinite(self.rows).all():
            raise ValueError("a sample's edges are not rows of seven numbers")

    @classmethod
    def of(cls, observation: Observation, unit: float, within: Contours | None = None) -> "PixelEdges":
        """An observation's edges: all, or those `within` some of its contours. They are 2 `unit`s of px apart."""
        contours, relief = observation.contours, observation.relief
        stride = relief.stride if relief else STRIDE
        points = contours.points[::stride]
        rows = np.zeros((len(points), 7), np.float32)
        rows[:, :2], rows[:, 2:4] = points, outward_normals(contours, stride)
        if relief:
            angles, baselines = np.array([(each.angle, each.baseline_mm) for each in observation.flashes]).T
            rows[:, :2] += relief.offsets[:, None] * rows[:, 2:4]
            rows[:, 4:6] = -unit_vectors(angles)[relief.flashes] * relief.widths[:, None]
            rows[:, 6] = baselines[relief.flashes] * (relief.widths > 0)
        rows = rows if within is None else rows[within.mask[points[:, 1], points[:, 0]]]
        return cls(np.ascontiguousarray(rows[:: max(int(STRIDE * unit / stride + 0.25), 1)]))

    def on_table(self, camera: Calibration, unit_mm: float) -> np.ndarray:
        """(N, 5) float32 rows: where each is seen against the table, its normal there, and its height or else -1.

        Lengths are in units of `unit_mm`.
        """
        rows = self.rows
        ideal, depths = camera.rays(
            np.vstack([rows[:, :2], rows[:, :2] + rows[:, 3:1:-1] * (-1, 1), rows[:, :2] + rows[:, 4:6]])
        )
        return _laid(rows, ideal, depths, camera.along(ideal, depths) / unit_mm, camera.position[2] / unit_mm)
