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
def _probes(rows: np.ndarray) -> np.ndarray:
    """For each edge, as (3 N, 2) px: its place, a step along it, and its shadow's end."""
    pixels = np.empty((3 * len(rows), 2))
    for at, (x, y, to_x, to_y, shadow_x, shadow_y, _) in enumerate(rows):
        pixels[3 * at, 0], pixels[3 * at + 1, 0], pixels[3 * at + 2, 0] = x, x - to_y, x + shadow_x
        pixels[3 * at, 1], pixels[3 * at + 1, 1], pixels[3 * at + 2, 1] = y, y + to_x, y + shadow_y
    return pixels


@fastmath_kernel
def _laid(baselines: np.ndarray, rays: np.ndarray, unit_mm: float, lens_height: float) -> np.ndarray:
    """`rays` are those of the `_probes`."""
    edges = np.full((len(baselines), 5), -1, np.float32)
    for at in range(len(edges)):
        own, along, end = rays[3 * at], rays[3 * at + 1], rays[3 * at + 2]
        run_x, run_y = along[0] - own[0], along[1] - own[1]
        length = math.sqrt(run_x**2 + run_y**2) + 1e-9
        edges[at, 0], edges[at, 1], edges[at, 2], edges[at, 3] = (
            own[0] / unit_mm,
            own[1] / unit_mm,
            -run_y / length,
            run_x / length,
        )
        if baselines[at]:
            # A shadow's width is the baseline times the step in inverse depth, here down to the table where it ends.
            step = math.sqrt((end[3] - own[3]) ** 2 + (end[4] - own[4]) ** 2) / baselines[at]
            edges[at, HEIGHT] = max(1 - 1 / ((1 / end[2] + step) * own[2]), 0) * lens_height / unit_mm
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
        return _laid(self.rows[:, 6].copy(), camera.rays(_probes(self.rows)), unit_mm, camera.position[2])
