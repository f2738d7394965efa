"""Registers a stack's frames, to undo the camera's shake.

Shadows move from frame to frame in a still scene too, and fool any method that matches whole pictures. So small patches
vote, and those with a shadow in them, which match under no motion at all, lose their weight.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from occam.shared.compute.jit import fastmath_kernel, kernel
from occam.shared.contours.chains import unit_vectors
from occam.shared.contours.photometry import Photometry
from occam.shared.stack import Stack

REACH = 7
"""Every shift up to this many px along x and y is tried. Longer ones are found by phase correlation."""
_PATCH, _PATCHES, _FEWEST_PATCHES = 8, 144, 10
_MARGIN = _PATCH + REACH + 2
# How many px of misfit halve a patch's say: when searching, and when settling.
_LOOSE, _TIGHT = 0.7, 0.3
# Gloss alone seems to move a still scene by a tenth of a pixel.
_STILL_PX, _STILL_SUPPORT, _SURE_SUPPORT = 0.2, 0.12, 0.75
_LEAST_GAIN, _DOUBTFUL_SUPPORT, _POOR_SUPPORT = 0.1, 0.4, 0.27
# Where no plain shift fits, these turns are tried too: up to 3 degrees, in px at a picture's width.
_TURNS = [turn for turn in range(-30, 31, 3) if turn]
_DAMPING = np.diag([0.1, 0.1, 0.3])
_MOST_NOISE = (2.0, 0.08)
_SHIFTS = sorted(itertools.product(range(-REACH, REACH + 1), repeat=2), key=lambda shift: math.hypot(*shift))


@kernel
def _corners(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In each part of the picture, the patch (x, y) with the most contrast that is not a shadow's; and how much."""
    height, width = first.shape[0] - 2 * _MARGIN, first.shape[1] - 2 * _MARGIN
    step, rows, columns = max(min(height, width) // 110, 2), 15, 20
    best, corners = np.zeros(rows * columns, np.int64), np.full((rows * columns, 2), _MARGIN)
    column_of = np.arange(width) * columns // width
    for y in range(_MARGIN, _MARGIN + height, step):
        row, one, other = (y - _MARGIN) * rows // height * columns, first[y], second[y]
        for at in range(y // step % step, width, step):
            x, beside = np.uint64(_MARGIN + at), np.uint64(_MARGIN + at + 2)
            own, cell = np.int64(max(one[x], other[x])), np.uint64(row + column_of[np.uint64(at)])
            contrast = abs(own - max(one[beside], other[beside])) + abs(own - max(first[y + 2, x], second[y + 2, x]))
            if contrast > best[cell]:
                best[cell] = contrast
                corners[cell, 0], corners[cell, 1] = _MARGIN + at + 1 - _PATCH // 2, y + 1 - _PATCH // 2
    return corners[best > 0], best[best > 0]


@fastmath_kernel
def _cut(frame: np.ndarray, left: int, top: int, patch: np.ndarray) -> None:
    """A patch's pixels, and their slopes along x and y."""
    for y in range(_PATCH):
        for x in range(_PATCH):
            row, column = np.uint64(top + y), np.uint64(left + x)
            one = np.uint64(1)
            patch[0, y * _PATCH + x] = frame[row, column]
            patch[1, y * _PATCH + x] = np.float32(frame[row, column + one]) - np.float32(frame[row, column - one])
            patch[2, y * _PATCH + x] = np.float32(frame[row + one, column]) - np.float32(frame[row - one, column])


@fastmath_kernel
def _vote(
    fixed: np.ndarray, moved: np.ndarray, corners: np.ndarray, motion: np.ndarray, tolerance: float, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Normal equations for a better `motion`, and the share of the patches that support this one, or -1 if too few.

    Support is counted in the direction that has least, since an edge says nothing of motion along itself.
    """
    height, width = fixed.shape
    normal, wanted, tensors = np.zeros((3, 3)), np.zeros(3), np.zeros((2, 3))
    here, there = np.empty((3, _PATCH**2), np.float32), np.empty((3, _PATCH**2), np.float32)
    useful = 0
    for index in range(len(corners)):
        left, top = corners[index, 0], corners[index, 1]
        turn_x, turn_y = (height / 2 - top) / width, (left - width / 2) / width
        shift_x, shift_y = motion[0] + motion[2] * turn_x, motion[1] + motion[2] * turn_y
        to_x, to_y = round(shift_x), round(shift_y)
        if not (0 < left + to_x < width - _PATCH - 1 and 0 < top + to_y < height - _PATCH - 1):
            continue
        _cut(fixed, left, top, here)
        _cut(moved, left + to_x, top + to_y, there)
        level = other = np.float32(1e-3)
        for at in range(_PATCH**2):
            level, other = level + here[0, at], other + there[0, at]
        gain = level / other
        xx = xy = yy = xr = yr = rr = sx = sy = vx = vy = vv = vr = np.float32(0)
        for at in range(_PATCH**2):
            value, rest = here[0, at], here[0, at] - gain * there[0, at]
            x = (here[1, at] + gain * there[1, at]) * np.float32(0.25)
            y = (here[2, at] + gain * there[2, at]) * np.float32(0.25)
            xx, xy, yy, xr, yr, rr = xx + x * x, xy + x * y, yy + y * y, xr + x * rest, yr + y * rest, rr + rest * rest
            sx, sy, vx, vy, vv, vr = sx + x, sy + y, vx + value * x, vy + value * y, vv + value**2, vr + value * rest
        # The gain has taken up the part of a shift that only changes the patch's mean.
        mx, my = sx / level, sy / level
        xx, xy, yy = (
            xx - 2 * mx * vx + mx * mx * vv,
            xy - mx * vy - my * vx + mx * my * vv,
            yy - 2 * my * vy + my * my * vv,
        )
        xr, yr = xr - mx * vr, yr - my * vr
        expected = (noise[0] * _PATCH**2 + noise[1] * level) + gain**2 * (noise[0] * _PATCH**2 + noise[1] * other)
        if xx + yy < expected:
            continue
        useful += 1
        dx, dy = shift_x - to_x, shift_y - to_y
        misfit = rr - 2 * (dx * xr + dy * yr) + dx * dx * xx + 2 * dx * dy * xy + dy * dy * yy
        say = 1 / (1 + 0.41 * max(misfit - expected, 0) / ((xx + yy) * tolerance**2)) ** 2 / (xx + yy)
        for which, weight in enumerate((say, 1 / (xx + yy))):
            tensors[which, 0] += weight * xx
            tensors[which, 1] += weight * xy
            tensors[which, 2] += weight * yy
        xr, yr = xr - dx * xx - dy * xy, yr - dx * xy - dy * yy
        along = ((1.0, 0.0), (0.0, 1.0), (turn_x, turn_y))
        for row, (ax, ay) in enumerate(along):
            wanted[row] += say * (ax * xr + ay * yr)
            for column, (bx, by) in enumerate(along):
                normal[row, column] += say * (ax * bx * xx + (ax * by + ay * bx) * xy + ay * by * yy)
    least = tensors[:, 0] + tensors[:, 2] - np.sqrt((tensors[:, 0] - tensors[:, 2]) ** 2 + 4 * tensors[:, 1] ** 2)
    return normal, wanted, least[0] / (least[1] + 1e-9) if useful >= _FEWEST_PATCHES else -1.0


class _Pair:
    """Motions are (x, y, turn): where `fixed`'s centre is in `moved`, and px of turn at a picture's width from it."""

    def __init__(self, fixed: np.ndarray, moved: np.ndarray, corners: np.ndarray, noise: np.ndarray) -> None:
        self._frames, self._noise = (fixed, moved, corners), noise

    def _step(self, motion: np.ndarray, tolerance: float) -> tuple[np.ndarray, float]:
        """A better motion, and the support for the given one."""
        normal, wanted, support = _vote(*self._frames, motion, tolerance, self._noise)
        return motion + cv2.solve(normal + _DAMPING, wanted[:, None])[1][:, 0], support

    def support(self) -> float:
        """The share of the patches that match with no motion, or -1 if there are too few to say."""
        return self._step(np.zeros(3), _TIGHT)[1]

    def is_still(self) -> bool:
        """Whether the two frames are already in register."""
        motion, support = self._step(np.zeros(3), _TIGHT)
        x, y, turn = motion.tolist()
        return support < 0 or (support > _STILL_SUPPORT and math.hypot(x, y) + abs(turn) / 4 < _STILL_PX)

    def _settle(self, motion: np.ndarray) -> tuple[np.ndarray, float]:
        path = []
        for tolerance in np.geomspace(_LOOSE, _TIGHT / 3, 8):
            path.append(motion := self._step(motion, tolerance)[0])
        if (support := self._step(motion, _TIGHT)[1]) > _SURE_SUPPORT:
            return motion, support
        # Patches are cut at whole pixels. A fit that passes half way to the next can slide on to it, and get worse.
        earlier = max(((each, self._step(each, _TIGHT)[1]) for each in path), key=lambda fit: fit[1])
        return earlier if earlier[1] > support + _LEAST_GAIN else (motion, support)

    def _far_shifts(self) -> Iterator[tuple[int, int]]:
        """Shifts beyond the patches' reach, about the peak of the whole frames' phase correlation."""
        fixed, moved = (cv2.resize(frame, None, None, 0.5, 0.5).astype(np.float32) for frame in self._frames[:2])
        window = cv2.createHanningWindow(fixed.shape[::-1], cv2.CV_32F)
        x, y = (round(2 * half) for half in cv2.phaseCorrelate(fixed, moved, window)[0])
        if max(abs(x), abs(y)) >= REACH - 1:
            yield from ((x + across, y + down) for across, down in _SHIFTS[:25])

    def motion(self) -> np.ndarray:
        """Search for the motion that most patches support; zero unless that is clearly better."""
        tried = []
        for shift in itertools.chain(_SHIFTS[:1], self._far_shifts(), _SHIFTS[1:]):
            tried.append((_vote(*self._frames, np.array([*shift, 0.0]), _LOOSE, self._noise)[2], shift))
            if tried[-1][0] > _SURE_SUPPORT:
                break
        starts = [np.array([*shift, 0.0]) for _, shift in sorted(tried, reverse=True)[:4]]
        motion, support = max(map(self._settle, starts), key=lambda settled: settled[1])
        if support < _DOUBTFUL_SUPPORT:
            turned = [start + np.array([0, 0, turn]) for start in starts for turn in _TURNS]
            turned.sort(key=lambda start: -_vote(*self._frames, start, _LOOSE, self._noise)[2])
            motion, support = max([(motion, support), *map(self._settle, turned[:3])], key=lambda settled: settled[1])
        # Among plain objects nearly every patch has a shadow, and some wrong motion always fits a little better.
        return motion if support > self.support() + _LEAST_GAIN else np.zeros(3)


def _neighbours(directions: np.ndarray, rings: list[list[int]]) -> Iterator[tuple[int, int]]:
    """Each flash after the first, second in a pair with a near one that came before: their shadows differ least."""
    yield from itertools.pairwise(rings[0])
    for inner, outer in itertools.pairwise(rings):
        yield from zip(np.take(inner, (directions[outer] @ directions[inner].T).argmax(axis=1)), outer, strict=True)


def _moved_back(frame: np.ndarray, motion: np.ndarray) -> np.ndarray:
    height, width = frame.shape
    x, y, turn = motion[0], motion[1], motion[2] / width
    warp = np.array([[1, -turn, x + turn * height / 2], [turn, 1, y - turn * width / 2]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(frame, warp, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _patches(stack: Stack, photometry: Photometry) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the patches that vote, and the noise that they may put down misfits to."""
    inner, level = photometry.rings[0], stack.white / 255
    corners, contrasts = _corners(stack.frames[inner[0]], stack.frames[inner[len(inner) // 2]])
    # Shake itself is measured as noise, and must not be excused as such.
    noise = np.minimum(photometry.noise, np.multiply(_MOST_NOISE, (level**2, level)))
    return corners[np.argsort(-contrasts)[:_PATCHES]], noise


def _inner_pairs(stack: Stack, photometry: Photometry) -> list[_Pair]:
    """The narrowest ring's neighbours. A wider ring only adds to its edges, so shake there does little harm."""
    if min(stack.shape) < 3 * _MARGIN:
        return []
    patches, pairs = _patches(stack, photometry), itertools.pairwise(photometry.rings[0])
    return [_Pair(stack.frames[fixed], stack.frames[moved], *patches) for fixed, moved in pairs]


def in_register(stack: Stack, photometry: Photometry) -> bool:
    """Whether the frames line up to a fraction of a pixel."""
    return all(pair.is_still() for pair in _inner_pairs(stack, photometry))


def out_of_register(stack: Stack, photometry: Photometry) -> bool:
    """Whether two frames match in few of their patches, as after a motion that could not be undone."""
    return any(0 <= pair.support() < _POOR_SUPPORT for pair in _inner_pairs(stack, photometry))


def register_frames(stack: Stack, photometry: Photometry) -> tuple[Stack, float]:
    """Undo camera shake. Gives the registered stack, and the furthest that a frame was moved, in px.

    If no motion is found, the stack is not copied.
    """
    inner, frames, (corners, noise) = photometry.rings[0], stack.frames, _patches(stack, photometry)
    directions = unit_vectors(np.array([flash.angle for flash in stack.flashes]))
    motions = np.zeros((len(frames) + 1, 3))
    for fixed, moved in _neighbours(directions, photometry.rings):
        motions[moved] = motions[fixed] + _Pair(frames[fixed], frames[moved], corners, noise).motion()
    if np.abs(motions).max() < _STILL_PX:
        return stack, 0
    motions[-1] = _Pair(frames[inner[0]], stack.dark, corners, noise).motion()
    # The picture's coordinates are those of the frames that stayed together, or else of them all on average.
    median = np.median(motions[:-1], axis=0)
    together = np.abs(motions[:-1] - median).max(axis=1) < 0.3
    motions -= median if together.mean() > 0.5 else motions.mean(axis=0)
    *lit, dark = (_moved_back(frame, motion) for frame, motion in zip([*frames, stack.dark], motions, strict=True))
    return replace(stack, frames=np.stack(lit), ambient=dark), float(np.abs(motions).sum(axis=1).max())
