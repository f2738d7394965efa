"""Oriented chamfer matching within a Gaussian window: equations 3 to 7 of the detection paper.

One kernel serves detection and training. It works on runs of `LANES` neighbouring bytes. In detection those are
neighbouring pixels of one picture; in training they are the same pixel of `LANES` interleaved patches.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from occam.host.models.detection.matching.fragments import Fragments
from occam.shared.compute.intrinsics import unpacked
from occam.shared.compute.jit import kernel

HALF_TURN = 256
"""Orientations are uint8 with this many steps to half a turn, so that their differences wrap by themselves."""
LANES = 64
UNITS_PER_PIXEL = 256
"""Responses are whole numbers of these."""
EPSILON = 1e-3
WINDOW_REACH = 10
"""No sigma gives a Gaussian that is above `EPSILON` further out than this."""

# A key is a windowed cost above a plain one, so that one minimum finds the best place and its plain cost together.
_COST_BITS = 15
_NO_KEY = np.iinfo(np.int32).max


def to_orientation(degrees: np.ndarray) -> np.ndarray:
    """Degrees as uint8 orientations, with `HALF_TURN` steps to 180."""
    return np.asarray(np.rint(degrees * (HALF_TURN / 180)), np.int64).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class DistanceField:
    """For each pixel, as uint8: the distance to the nearest edge, with 255 for `tau` or more, and its orientation."""

    distance: np.ndarray
    orientation: np.ndarray
    tau: float

    def padded(self, margin_x: int, margin_y: int) -> "DistanceField":
        """The field with margins in px. They hold no edges, so what cannot be seen is never taken as evidence."""
        border = margin_y, margin_y, margin_x, margin_x, cv2.BORDER_REPLICATE
        distance, orientation = (cv2.copyMakeBorder(plane, *border) for plane in (self.distance, self.orientation))
        beyond_x, beyond_y = (
            np.pad(np.zeros(size, np.float32), margin, "linear_ramp", end_values=margin * 255 / self.tau) ** 2
            for size, margin in zip(self.distance.shape[::-1], (margin_x, margin_y), strict=True)
        )
        squared = np.square(distance, dtype=np.float32) + beyond_x + beyond_y[:, None]
        return DistanceField(cv2.convertScaleAbs(np.sqrt(squared)), orientation, self.tau)


def _sum_run_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    *arrays, source, target = unpacked(context, builder, signature, arguments)
    distance, orientation, offsets, angles, distance_sums, angle_sums = arrays
    narrow, wide = ir.VectorType(ir.IntType(8), LANES), ir.VectorType(ir.IntType(16), LANES)

    def run_at(array: Any, index: Any, vector: Any) -> Any:
        return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())

    totals = [cgutils.alloca_once_value(builder, wide(None)) for _ in range(2)]
    with cgutils.for_range(builder, offsets.nitems) as loop:
        offset, angle = (builder.load(builder.gep(array.data, [loop.index])) for array in (offsets, angles))
        place = builder.add(source, offset)
        far, seen = (builder.load(run_at(plane, place, narrow), align=1) for plane in (distance, orientation))
        first_lane = builder.insert_element(narrow(None), angle, ir.IntType(32)(0))
        wanted = builder.shuffle_vector(first_lane, first_lane, ir.VectorType(ir.IntType(32), LANES)(None))
        one_way, other_way = builder.sub(seen, wanted), builder.sub(wanted, seen)
        turn = builder.select(builder.icmp_unsigned("<", one_way, other_way), one_way, other_way)
        for total, term in zip(totals, (far, turn), strict=True):
            builder.store(builder.add(builder.load(total), builder.zext(term, wide)), total)
    for total, sums in zip(totals, (distance_sums, angle_sums), strict=True):
        builder.store(builder.load(total), run_at(sums, target, wide), align=2)


def _sum_run_typing(
    context: Any, distance: Any, orientation: Any, offsets: Any, angles: Any, far: Any, turn: Any, at: Any, to: Any
) -> Any:
    return types.void(distance, orientation, offsets, angles, far, turn, types.intp, types.intp), _sum_run_ir


# Sums a fragment's distances and angle differences for one run, from `at` in the planes to `to` in the sums. Written
# as portable vectors because a plain loop keeps the sums in memory, and this keeps them in registers.
_sum_run = intrinsic(_sum_run_typing)


@kernel
def window_radius(sigma: float) -> float:
    """How far a Gaussian stays above `EPSILON`."""
    return sigma * math.sqrt(max(-2 * math.log(2 * math.pi * sigma**2 * EPSILON), 0))


@kernel
def _penalty(offset: int, sigma: float) -> np.int32:
    return np.int32(round(UNITS_PER_PIXEL * offset**2 / (2 * sigma**2)) << _COST_BITS)


@kernel
def _window_minima(keys: np.ndarray, margin: int, sigma: float, step: int, depth: int, out: np.ndarray) -> None:
    """For each point of a grid, the plain cost at the place in its disc where the windowed cost is least."""
    radius = window_radius(sigma)
    reach, width = int(radius), keys.shape[1]
    column, best = np.empty(width, np.int32), np.empty(out.shape[1], np.int32)
    for row in range(len(out)):
        column[:], best[:] = _NO_KEY, _NO_KEY
        # From the disc's sides to its middle, each column is as tall as the last or taller, so they share the work.
        height = -1
        for dx in range(reach, -1, -1):
            while (height + 1) ** 2 + dx**2 <= radius**2:
                height += 1
                above, below = keys[margin + row * step - height], keys[margin + row * step + height]
                penalty = _penalty(height, sigma)
                for x in range(width):
                    column[x] = min(column[x], np.int32(min(above[x], below[x]) + penalty))
            left, right, penalty = column[(margin - dx) * depth :], column[(margin + dx) * depth :], _penalty(dx, sigma)
            if step == 1:
                for x in range(len(best)):
                    best[x] = min(best[x], np.int32(min(left[x], right[x]) + penalty))
            else:
                for x in range(len(best)):
                    at = np.uint64(x * step)
                    best[x] = min(best[x], np.int32(min(left[at], right[at]) + penalty))
        for x in range(len(best)):
            out[row, x] = best[x] & ((1 << _COST_BITS) - 1)


@kernel
def _respond(
    distance: np.ndarray,
    orientation: np.ndarray,
    tau: float,
    origin: tuple[int, int],
    step: int,
    edgels: np.ndarray,
    angles: np.ndarray,
    starts: np.ndarray,
    lambdas: np.ndarray,
    sigmas: np.ndarray,
    out: np.ndarray,
) -> None:
    depth, stride = distance.shape[2], distance.shape[1] * distance.shape[2]
    rows, columns = out.shape[3], out.shape[4] // depth
    offsets = edgels[:, 1] * stride + edgels[:, 0] * depth
    most = ((rows - 1) * step + 2 * WINDOW_REACH + 1) * (((columns - 1) * step + 2 * WINDOW_REACH + 1) * depth + LANES)
    far, turn, keys = np.empty(most, np.uint16), np.empty(most, np.uint16), np.empty(most, np.int32)
    for fragment in range(len(out)):
        margin = 0
        for sigma in sigmas[fragment]:
            margin = max(margin, int(window_radius(sigma)))
        height = (rows - 1) * step + 2 * margin + 1
        width = -(-((columns - 1) * step + 2 * margin + 1) * depth // LANES) * LANES
        own = slice(starts[fragment], starts[fragment + 1])
        own_offsets, own_angles = offsets[own], angles[own]
        for y in range(height):
            at = (origin[1] - margin + y) * stride + (origin[0] - margin) * depth
            for x in range(0, width, LANES):
                _sum_run(distance, orientation, own_offsets, own_angles, far, turn, at + x, y * width + x)
        unit = UNITS_PER_PIXEL / len(own_offsets)
        for which, weight in enumerate(lambdas[fragment]):
            per_far, per_turn = np.float32(unit * tau / 255), np.float32(unit * weight * math.pi / HALF_TURN)
            for x in range(height * width):
                cost = np.int32(np.float32(far[x]) * per_far + np.float32(turn[x]) * per_turn + np.float32(0.5))
                keys[x] = cost << _COST_BITS | cost
            plane = keys[: height * width].reshape(height, width)
            for other, sigma in enumerate(sigmas[fragment]):
                _window_minima(plane, margin, sigma, step, depth, out[fragment, which, other])


def margins(fragments: Fragments) -> tuple[int, int]:
    """How far from a centroid, along x and along y, matching these fragments looks."""
    reach_x, reach_y = (np.abs(np.rint(fragments.edgels)).max(axis=0).astype(int) + WINDOW_REACH).tolist()
    return reach_x, reach_y


def _run(
    field: DistanceField,
    origin: tuple[int, int],
    step: int,
    grid: tuple[int, int],
    fragments: Fragments,
    lambdas: np.ndarray,
    sigmas: np.ndarray,
) -> np.ndarray:
    out = np.empty((len(fragments), lambdas.shape[1], sigmas.shape[1], *grid), np.uint16)
    distance, orientation = (plane.reshape(*plane.shape[:2], -1) for plane in (field.distance, field.orientation))
    edgels, angles, starts = np.rint(fragments.edgels).astype(int), to_orientation(fragments.normals), fragments.starts
    _respond(distance, orientation, float(field.tau), origin, step, edgels, angles, starts, lambdas, sigmas, out)
    return out


def respond_on_grid(
    field: DistanceField, step: int, fragments: Fragments, lambdas: np.ndarray, sigmas: np.ndarray
) -> np.ndarray:
    """Responses, each with its own lambda and sigma, to centroids `step` apart: fragments x rows x columns."""
    height, width = field.distance.shape
    margin_x, margin_y = margins(fragments)
    # The last run of a row reads on past the places that are wanted, so the last row needs others below it.
    origin = margin_x, margin_y + math.ceil(LANES / (width + 2 * margin_x))
    grid = math.ceil(height / step), math.ceil(width / step)
    return _run(field.padded(*origin), origin, step, grid, fragments, lambdas[:, None], sigmas[:, None])[:, 0, 0]


def respond_on_patches(
    patches: DistanceField, fragments: Fragments, lambdas: np.ndarray, sigmas: np.ndarray
) -> np.ndarray:
    """Responses to the centres of height x width x `LANES` patches: fragments x lambdas x sigmas x `LANES`."""
    height, width, depth = patches.distance.shape
    origin = width // 2, height // 2
    if depth != LANES or (np.array(margins(fragments)) > (np.array([width, height]) - 1) // 2).any():
        raise ValueError("the patches are too small for these fragments")
    each = len(fragments), 1
    return _run(patches, origin, 1, (1, LANES), fragments, np.tile(lambdas, each), np.tile(sigmas, each))[..., 0, :]
