"""Explains a scene as a whole: the best fit claims its contours, and the others are judged on what is left.

A stretch of a view that has no contour is either covered, or evidence against the fit. The near side of the contours
about it tells which.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from occam.host.job.curves import Curves
from occam.host.job.views import MASK_CELL, MASK_HEIGHT, MASK_START, MASK_WIDTH, PackedViews
from occam.host.models.detection.matching.icp import GROWTH, SHEAR, SLOPE, Pairs
from occam.shared.compute.jit import fastmath_kernel


class Cues(NamedTuple):
    """What a fit is scored by. Shares are of the view's weighted length."""

    close: float
    """The share of the view that lies closely on contours."""
    near: float
    """The same, more leniently."""
    length: float
    """The logarithm of the length that is near."""
    bends_met: float
    """The share of its bends that are met, which say more than straight stretches."""
    bent_length: float
    """The logarithm of their length."""
    cut: float
    """The share that is missing beyond the border."""
    hidden: float
    """The share that is missing within another fit."""
    covered: float
    """The share that is missing on the near side of some other contour."""
    bare: float
    """The share that is missing in plain view."""
    taken: float
    """The share that lies on contours which another fit claims."""
    clutter: float
    """Free contour within it, for its length."""
    overrun: float
    """How far its contours run on where the view does not."""
    growth: float
    """How much larger it is than the view."""
    shrinkage: float
    """How much smaller."""
    shear: float
    """How much it is sheared."""
    perspective: float
    """How much it is foreshortened."""
    clash: float
    """The share that is met within another fit."""
    breaks: float
    """How often it leaves the contours."""
    attached: float
    """Free contour on the chains that it claims, for its length."""
    tolerance: float
    """Its class's tolerance."""
    usual: float
    """Its class's usual share."""
    loose: float
    """The share that runs roughly along contours."""


CUES = Cues._fields
NEAR, _CUE_COUNT = CUES.index("near"), len(CUES)
_LEAST_SHARE, _WORTH_KEEPING, _SURE = 0.28, 0.25, 0.8
_MISS_COST, _CLEAR_LEAD = 0.5, 0.015
_MOST_NEIGHBOURS, _OVERRUN, _BESIDE = 32, 12, 5
_PLAIN = 0.9
_AT_A_GAP, _ONWARDS, _REACH_UNDER = 8, 18, 30


class FitScorer(NamedTuple):
    """A perceptron with one hidden layer, from the cues to the log odds that a fit is right. Last rows are biases."""

    hidden: np.ndarray
    output: np.ndarray


class Fits(NamedTuple):
    """Candidates: which view, at what pose, and how its points pair with the scene's."""

    views: np.ndarray
    poses: np.ndarray
    pairs: Pairs


class Explanation(NamedTuple):
    """For each fit: its `cues` and `scores`, which are 0 unless it was judged, and whether it is `kept`.

    `owners` has the fit that claims each of the scene's points, or -1. Those that are `free` are near no sure fit.
    `contenders` are the fits that were kept, and their nearest rivals.
    """

    cues: np.ndarray
    scores: np.ndarray
    kept: np.ndarray
    owners: np.ndarray
    free: np.ndarray
    contenders: np.ndarray


class _IndexedScene(NamedTuple):
    """`boxes` bound the chains, which begin at `starts`. `inverses` lead from the picture to each fit's mask."""

    curves: Curves
    starts: np.ndarray
    boxes: np.ndarray
    inverses: np.ndarray


@fastmath_kernel
def _prepared(curves: Curves, packed: PackedViews, fits: Fits) -> _IndexedScene:
    chain, points = curves.chain, curves.points
    starts, boxes, count = np.empty(len(chain) + 1, np.int64), np.empty((len(chain), 4), np.float32), 0
    for at in range(len(chain)):
        x, y = points[at, 0], points[at, 1]
        if not at or chain[at] != chain[at - 1]:
            starts[count], boxes[count, 0], boxes[count, 1], boxes[count, 2], boxes[count, 3] = at, x, y, x, y
            count += 1
        box = boxes[count - 1]
        box[0], box[1], box[2], box[3] = min(box[0], x), min(box[1], y), max(box[2], x), max(box[3], y)
    starts[count] = len(chain)
    inverses = np.empty((len(fits.views), 3, 3), np.float32)
    for index, view in enumerate(fits.views):
        warp, inverse = fits.pairs.warps[index], inverses[index]
        for row in range(3):
            for column in range(3):
                a, b, c, d = (column + 1) % 3, (column + 2) % 3, (row + 1) % 3, (row + 2) % 3
                inverse[row, column] = warp[a, c] * warp[b, d] - warp[a, d] * warp[b, c]
        for row in range(2):
            for column in range(3):
                inverse[row, column] = (
                    inverse[row, column] - packed.frames[view, row] * inverse[2, column]
                ) / MASK_CELL
    return _IndexedScene(curves, starts[: count + 1], boxes[:count], inverses)


@fastmath_kernel
def _depths(
    masks: np.ndarray, frame: np.ndarray, inverse: np.ndarray, places: np.ndarray, count: int, depths: np.ndarray
) -> None:
    """Raise `depths` to how deep each of `places` (2 x n) lies in a fit's mask."""
    width, height, begin = np.float32(frame[MASK_WIDTH]), np.float32(frame[MASK_HEIGHT]), np.uint64(frame[MASK_START])
    for at in range(count):
        x, y = places[0, at], places[1, at]
        scale = np.float32(1) / (inverse[2, 0] * x + inverse[2, 1] * y + inverse[2, 2])
        column = (inverse[0, 0] * x + inverse[0, 1] * y + inverse[0, 2]) * scale
        row = (inverse[1, 0] * x + inverse[1, 1] * y + inverse[1, 2]) * scale
        if 0 <= column < width and 0 <= row < height:
            depths[at] = max(depths[at], masks[begin + np.uint64(row) * np.uint64(width) + np.uint64(column)])


@fastmath_kernel
def _nearest(places: np.ndarray, count: int, x: np.float32, y: np.float32) -> int:
    """The index of the nearest of the first `count` of `places` (2 x n), of which the first 65536 are looked at."""
    least, along_x, along_y = np.int32(0x7FFFFFFF), places[0], places[1]
    for at in range(min(count, 1 << 16)):
        square = min((along_x[at] - x) ** 2 + (along_y[at] - y) ** 2, np.float32(32000))
        least = min(least, np.int32(np.int32(square) << 16 | np.int32(at)))
    return int(least & 0xFFFF)


@fastmath_kernel
def _merit(packed: PackedViews, fits: Fits, index: int, owners: np.ndarray) -> tuple[float, float]:
    """The contour that a fit explains of what is free, less a share of what it misses; and the share that it meets."""
    view, low, high = fits.views[index], fits.pairs.starts[index], fits.pairs.starts[index + 1]
    weights, inverse = (
        packed.weights[packed.outlines.starts[view] :],
        np.float32(0.6 / packed.tolerances[view]),
    )
    partners, gaps, met, total = fits.pairs.partners[low:high], fits.pairs.gaps[low:high], np.float32(0), np.float32(0)
    for at in range(high - low):
        total += weights[at]
        if partners[at] >= 0 and owners[partners[at]] < 0:
            met += weights[at] / (np.float32(1) + (gaps[at] * inverse) ** 4)
    # Its length as fitted, less a share for having had to change its size.
    growth = fits.poses[index, GROWTH]
    return (met - _MISS_COST * (total - met)) * (1 + growth) * (1 - abs(growth)), float(met / total)


@fastmath_kernel
def _claim(
    packed: PackedViews, fits: Fits, index: int, chain: np.ndarray, owners: np.ndarray, old: int, new: int
) -> None:
    """Hand the points that a fit meets, and their neighbours, from one owner to another."""
    most = 3 * packed.tolerances[fits.views[index]]
    for at in range(fits.pairs.starts[index], fits.pairs.starts[index + 1]):
        partner = fits.pairs.partners[at]
        if partner >= 0 and abs(fits.pairs.gaps[at]) < most:
            for near in range(max(partner - 1, 0), min(partner + 2, len(owners))):
                if owners[near] == old and chain[near] == chain[partner]:
                    owners[near] = new


@fastmath_kernel
def _neighbours(packed: PackedViews, fits: Fits, index: int, others: np.ndarray) -> np.ndarray:
    """Those of `others` that may overlap a fit."""
    found, count, poses = np.empty(_MOST_NEIGHBOURS + 1, np.int64), 0, fits.poses
    for other in others:
        reach = packed.reaches[fits.views[index]] + packed.reaches[fits.views[other]]
        found[count] = other
        square = (poses[index, 0] - poses[other, 0]) ** 2 + (poses[index, 1] - poses[other, 1]) ** 2
        count = min(count + (other != index and square < 1.2 * reach**2), _MOST_NEIGHBOURS)
    return found[:count]


@fastmath_kernel
def _foreign(scene: _IndexedScene, placed: np.ndarray, owners: np.ndarray, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Every other point about a fit that is not its own: their indices, and their places (2 x n)."""
    left, right, top, bottom = placed[0, 0], placed[0, 0], placed[1, 0], placed[1, 0]
    for at in range(0, placed.shape[1], 2):
        left, right = min(left, placed[0, at] - 24), max(right, placed[0, at] + 24)
        top, bottom = min(top, placed[1, at] - 24), max(bottom, placed[1, at] + 24)
    boxes, points, room = scene.boxes, scene.curves.points, 0
    chains = [
        c
        for c in range(len(boxes))
        if boxes[c, 0] < right and boxes[c, 2] > left and boxes[c, 1] < bottom and boxes[c, 3] > top
    ]
    for chain in chains:
        room += (scene.starts[chain + 1] - scene.starts[chain] + 1) // 2
    found, count = np.empty(room + 1, np.int64), 0
    for chain in chains:
        for at in range(scene.starts[chain], scene.starts[chain + 1], 2):
            found[count] = at
            count += (owners[at] != index) & (left < points[at, 0] < right) & (top < points[at, 1] < bottom)
    places = np.empty((2, count), np.float32)
    for at in range(count):
        places[0, at], places[1, at] = points[found[at], 0], points[found[at], 1]
    return found[:count], places


@fastmath_kernel
def _on_near_side(points: np.ndarray, at: int, x: float, y: float) -> bool:
    return bool((x - points[at, 0]) * points[at, 2] + (y - points[at, 1]) * points[at, 3] > 0)


@fastmath_kernel
def _overrun(curves: Curves, owners: np.ndarray, end: int, way: int) -> float:
    """For how many free points a chain runs on past a fit's `end`, unless it turns outwards, as onto another object."""
    points, chain = curves.points, curves.chain
    for step in range(1, _OVERRUN + 1):
        at = end + way * step
        if not (0 <= at < len(chain)) or chain[at] != chain[end] or owners[at] >= 0:
            return step - 1.0
        if step == 4 and way * (points[end, 2] * points[at, 3] - points[end, 3] * points[at, 2]) > 0.5:
            return 2.0
    return float(_OVERRUN)


@fastmath_kernel
def _attached(scene: _IndexedScene, owners: np.ndarray, index: int, partners: np.ndarray) -> float:
    """How many free points hang on a fit's own, in chains that it has a good part of."""
    attached, low, high, seen = 0.0, 0, 0, [-1]
    for partner in partners[::4]:
        if partner >= 0 and not low <= partner < high:
            chain = int(np.searchsorted(scene.starts, partner, "right")) - 1
            low, high = scene.starts[chain], scene.starts[chain + 1]
            if chain not in seen:
                seen.append(chain)
                own = free = 0
                for owner in owners[low:high]:
                    own, free = own + (owner == index), free + (owner < 0)
                attached += min(free, 2 * own)
    return attached


@fastmath_kernel
def _measure(
    packed: PackedViews,
    fits: Fits,
    index: int,
    scene: _IndexedScene,
    owners: np.ndarray,
    others: np.ndarray,
    cues: np.ndarray,
) -> None:
    """Fill in the `CUES` of a fit that has made its claim, among `others` that have."""
    view, low, high = fits.views[index], fits.pairs.starts[index], fits.pairs.starts[index + 1]
    first, tolerance, count = packed.outlines.starts[view], packed.tolerances[view], high - low
    weights, bends, chain = packed.weights[first:], packed.bends[first:], packed.chain[first:]
    placed, partners, gaps = fits.pairs.placed[:, low:high], fits.pairs.partners[low:high], fits.pairs.gaps[low:high]
    points, (foreign, places) = scene.curves.points, _foreign(scene, placed, owners, index)
    within = np.empty((2, count), np.float32)
    for at in range(count):
        within[0, at], within[1, at] = placed[0, at] + placed[2, at], placed[1, at] + placed[3, at]
    in_others, in_own, in_theirs = (
        np.zeros(count, np.uint8),
        np.zeros(len(foreign), np.uint8),
        np.zeros(len(foreign), np.uint8),
    )
    _depths(packed.masks, packed.frames[view], scene.inverses[index], places, len(foreign), in_own)
    for other in _neighbours(packed, fits, index, others):
        frame, inverse = packed.frames[fits.views[other]], scene.inverses[other]
        _depths(packed.masks, frame, inverse, within, count, in_others)
        _depths(packed.masks, frame, inverse, places, len(foreign), in_theirs)

    total = close = near = all_bends = bends_met = cut = hidden = covered = bare = taken = overrun = clash = breaks = (
        loose
    ) = 0.0
    was_met, is_covered, missed = False, False, 0
    for at in range(count):
        weight, partner, square = weights[at], partners[at], (gaps[at] / tolerance) ** 2
        met = partner >= 0 and square < 9 and owners[partner] == index
        total, all_bends = total + weight, all_bends + weight * bends[at]
        breaks += met != was_met and at > 0 and chain[at] == chain[at - 1]
        loose += (
            weight / (1 + (gaps[at] / 6) ** 2)
            if partner >= 0 and (owners[partner] < 0 or owners[partner] == index)
            else 0
        )
        was_met, missed = met, 0 if met else missed + 1
        if met:
            close, near = close + weight / (1 + 2 * square), near + weight / (1 + square / 6)
            bends_met += weight * bends[at] / (1 + square / 3)
            clash += weight * (in_others[at] > 2)
            for way in (-1, 1):
                if 0 <= partner + 2 * way < len(owners) and owners[partner + 2 * way] < 0:
                    overrun += _overrun(scene.curves, owners, partner + way, way)
        elif not (3 < placed[0, at] < scene.curves.size[0] - 4 and 3 < placed[1, at] < scene.curves.size[1] - 4):
            cut += weight
        elif partner >= 0 and square < 9:
            taken += weight
        elif in_others[at]:
            hidden += weight
        else:
            if missed % 3 == 1 and len(foreign):
                x, y = within[0, at] - 3 * placed[2, at], within[1, at] - 3 * placed[3, at]
                is_covered = _on_near_side(points, foreign[_nearest(places, len(foreign), x, y)], x, y)
            covered, bare = covered + weight * is_covered, bare + weight * (not is_covered)
    clutter = 0.0
    for at in range(len(foreign)):
        clutter += 2 * (in_own[at] > 1 and not in_theirs[at] and owners[foreign[at]] < 0)
    pose = fits.poses[index]
    measured = Cues(
        close=close / total,
        near=near / total,
        length=math.log(near / 100 + 0.01),
        bends_met=bends_met / (all_bends + 1),
        bent_length=math.log(bends_met / 30 + 0.1),
        cut=cut / total,
        hidden=hidden / total,
        covered=covered / total,
        bare=bare / total,
        taken=taken / total,
        clutter=min(clutter / total, 1.0),
        overrun=min(overrun / total, 1.0),
        growth=5 * max(pose[GROWTH], 0.0),
        shrinkage=5 * max(-pose[GROWTH], 0.0),
        shear=5 * math.hypot(pose[SHEAR], pose[SHEAR + 1]),
        perspective=5 * math.hypot(pose[SLOPE], pose[SLOPE + 1]),
        clash=clash / total,
        breaks=5 * breaks / total,
        attached=min(_attached(scene, owners, index, partners) / count, 1.5),
        tolerance=tolerance,
        usual=packed.usual[view],
        loose=loose / total,
    )
    for at, cue in enumerate(measured):
        cues[at] = cue


@fastmath_kernel
def _probability(scorer: FitScorer, cues: np.ndarray) -> float:
    odds = scorer.output[-1]
    for neuron in range(scorer.hidden.shape[1]):
        level = scorer.hidden[-1, neuron]
        for cue in range(len(cues)):
            level += cues[cue] * scorer.hidden[cue, neuron]
        odds += scorer.output[neuron] * math.tanh(level)
    return 1 / (1 + math.exp(-odds))


@fastmath_kernel
def _rival(packed: PackedViews, fits: Fits, merits: np.ndarray, index: int) -> int:
    """The best fit of another class in the same place, or -1."""
    best, views, poses, classes = -1, fits.views, fits.poses, packed.classes
    reach = 0.15 * packed.reaches[views[index]]
    for other in range(len(views)):
        if abs(poses[other, 0] - poses[index, 0]) < reach and abs(poses[other, 1] - poses[index, 1]) < reach:
            alike = (
                0.7 * merits[index] < merits[other] < 1.1 * merits[index]
                and classes[views[other]] != classes[views[index]]
            )
            best = other if alike and (best < 0 or merits[other] > merits[best]) else best
    return best


@fastmath_kernel
def explain(curves: Curves, packed: PackedViews, fits: Fits, scorer: FitScorer) -> Explanation:
    """Choose among the `fits` greedily, by how much free contour each explains, and score those chosen."""
    scene, count = _prepared(curves, packed, fits), len(fits.views)
    cues, scores, owners = np.zeros((count, _CUE_COUNT)), np.zeros(count), np.full(len(curves.chain), -1, np.int32)
    queue = [(-_merit(packed, fits, index, owners)[0], index) for index in range(count)]
    merits = np.array([-entry[0] for entry in queue])
    heapq.heapify(queue)
    chosen, used = np.empty(count, np.int64), 0
    while queue:
        index = heapq.heappop(queue)[1]
        merit, share = _merit(packed, fits, index, owners)
        if share < _LEAST_SHARE:
            continue
        if queue and -merit > queue[0][0]:
            heapq.heappush(queue, (-merit, index))
            continue
        _claim(packed, fits, index, curves.chain, owners, -1, index)
        _measure(packed, fits, index, scene, owners, chosen[:used], cues[index])
        scores[index] = _probability(scorer, cues[index])
        if scores[index] < _WORTH_KEEPING:
            _claim(packed, fits, index, curves.chain, owners, index, -1)
        else:
            chosen[used], used = index, used + 1
    # The earlier ones were judged without knowing what else lies on them.
    kept = np.zeros(count, np.bool_)
    for index in chosen[:used]:
        kept[index] = True
        if scores[index] < 0.99:
            _measure(packed, fits, index, scene, owners, chosen[:used], cues[index])
            scores[index] = _probability(scorer, cues[index])
    contenders = kept.copy()
    for index in chosen[:used]:
        rival = _rival(packed, fits, merits, index)
        if rival >= 0:
            lead = (merits[index] - merits[rival]) / (abs(merits[index]) + 1)
            scores[index], contenders[rival] = scores[index] / (1 + math.exp(min(1 - lead / _CLEAR_LEAD, 9))), True
    free = np.ones(len(owners) + 1, np.bool_)
    for index in chosen[:used]:
        for at in range(fits.pairs.starts[index], fits.pairs.starts[index + 1] * (scores[index] > _SURE)):
            partner = fits.pairs.partners[at]
            if partner >= 0 and abs(fits.pairs.gaps[at]) < 7:
                free[max(partner - 1, 0) : partner + 2] = False
    return Explanation(cues, scores, kept, owners, free[:-1], contenders)


@fastmath_kernel
def _interior(masks: np.ndarray, frame: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """About 150 places (2 x n) that are spread over a fit's mask, in the picture."""
    width, height, begin = int(frame[MASK_WIDTH]), int(frame[MASK_HEIGHT]), int(frame[MASK_START])
    step = max(int(math.sqrt(np.count_nonzero(masks[begin : begin + width * height]) / 150)), 1)
    grid, count = np.empty((2, (width // step + 1) * (height // step + 1)), np.float32), 0
    for row in range(0, height, step):
        for column in range(0, width, step):
            if masks[begin + row * width + column]:
                x, y = frame[0] + (column + 0.5) * MASK_CELL, frame[1] + (row + 0.5) * MASK_CELL
                for axis in range(2):
                    grid[axis, count] = (warp[axis, 0] * x + warp[axis, 1] * y + warp[axis, 2]) / (
                        warp[2, 0] * x + warp[2, 1] * y + 1
                    )
                count += 1
    return grid[:, :count].copy()


@fastmath_kernel
def _crossing(
    curves: Curves, foreign: np.ndarray, depths: np.ndarray, placed: np.ndarray, met: np.ndarray
) -> np.ndarray:
    """Those `foreign` points within a fit that are of something which lies on it.

    Their chain comes in at a gap in the outline, and a contour that faces the same way goes on outside.
    """
    points, chain, outside = curves.points, curves.chain, foreign[depths == 0]
    places, gaps = np.empty((2, len(outside)), np.float32), placed[:2, ~met].copy()
    for at, point in enumerate(outside):
        places[0, at], places[1, at] = points[point, 0], points[point, 1]
    comes_in, firsts = np.zeros(len(foreign), np.bool_), np.zeros(len(foreign), np.int64)
    for at, point in enumerate(foreign):
        firsts[at] = (
            firsts[at - 1] if at and point - foreign[at - 1] < 3 and chain[point] == chain[foreign[at - 1]] else at
        )
        if 0 < depths[at] < 4 and len(outside) and gaps.shape[1] and not comes_in[firsts[at]]:
            x, y, to_x, to_y = points[point]
            gap = _nearest(gaps, gaps.shape[1], x + 3 * to_x, y + 3 * to_y)
            if math.hypot(gaps[0, gap] - x, gaps[1, gap] - y) < _AT_A_GAP:
                for way in (-_ONWARDS, _ONWARDS):
                    ahead_x, ahead_y = np.float32(x - way * to_y), np.float32(y + way * to_x)
                    other = outside[_nearest(places, len(outside), ahead_x, ahead_y)]
                    near = math.hypot(points[other, 0] - ahead_x, points[other, 1] - ahead_y) < 5
                    comes_in[firsts[at]] |= near and points[other, 2] * to_x + points[other, 3] * to_y > 0.7
    return np.flatnonzero((depths > 1) & comes_in[firsts])


@fastmath_kernel
def _visible(
    packed: PackedViews, fits: Fits, index: int, scene: _IndexedScene, owners: np.ndarray, chosen: np.ndarray
) -> float:
    view, low, high = fits.views[index], fits.pairs.starts[index], fits.pairs.starts[index + 1]
    frame, placed, (points, _, _, size) = packed.frames[view], fits.pairs.placed[:, low:high], scene.curves
    grid, (foreign, places) = (
        _interior(packed.masks, frame, fits.pairs.warps[index]),
        _foreign(scene, placed, owners, index),
    )
    in_own, free = np.zeros(len(foreign), np.uint8), np.ones(len(foreign), np.bool_)
    _depths(packed.masks, frame, scene.inverses[index], places, len(foreign), in_own)
    # A contour that runs along the outline a little way off is the object's own, seen from another side.
    own, met, partners = placed[:2].copy(), np.empty(high - low, np.bool_), fits.pairs.partners[low:high]
    for at, partner in enumerate(partners):
        met[at] = (
            partner >= 0 and (owners[partner] == index or owners[partner] < 0) and abs(fits.pairs.gaps[low + at]) < 7
        )
        if met[at] and owners[partner] < 0:
            free[np.searchsorted(foreign, partner - 1) : np.searchsorted(foreign, partner + 2)] = False
    overlapped, under = np.zeros(grid.shape[1], np.uint8), np.zeros(grid.shape[1], np.uint8)
    for other in _neighbours(packed, fits, index, chosen):
        # Of two fits that overlap, the upper is the one whose contours are seen within the other.
        their_frame, inverse, in_theirs = (
            packed.frames[fits.views[other]],
            scene.inverses[other],
            np.zeros(len(met), np.uint8),
        )
        _depths(packed.masks, their_frame, inverse, own, len(met), in_theirs)
        theirs = ours = 0
        for at, point in enumerate(foreign):
            theirs += 2 * (in_own[at] > 1 and owners[point] == other)
        for at in range(len(met)):
            ours += in_theirs[at] > 1 and met[at]
        if theirs > 0.4 * ours:
            _depths(
                packed.masks,
                their_frame,
                inverse,
                grid,
                grid.shape[1],
                under if theirs > 1.5 * ours + 4 else overlapped,
            )
    crossing = np.flatnonzero(free)[_crossing(scene.curves, foreign[free], in_own[free], placed, met)]
    across, seen = places[:, crossing].copy(), 0
    for at in range(grid.shape[1]):
        x, y = grid[0, at], grid[1, at]
        clear = not under[at] and -1 < x < size[0] and -1 < y < size[1]
        if clear and (overlapped[at] or len(crossing) > 1):
            edge = _nearest(own, len(met), x, y)
            clear = met[edge] or not overlapped[at]
            if clear and len(crossing) > 1:
                near = _nearest(across, len(crossing), x, y)
                closer = math.hypot(across[0, near] - x, across[1, near] - y) < math.hypot(
                    own[0, edge] - x, own[1, edge] - y
                ) + _REACH_UNDER * (not met[edge])
                clear = not (closer and _on_near_side(points, foreign[crossing[near]], x, y))
        seen += clear
    return seen / max(grid.shape[1], 1)


@fastmath_kernel
def visibility(curves: Curves, packed: PackedViews, fits: Fits, owners: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The share of each of the `chosen` fits that nothing covers and the border does not cut."""
    scene, shares = _prepared(curves, packed, fits), np.empty(len(chosen))
    for rank, index in enumerate(chosen):
        shares[rank] = _visible(packed, fits, index, scene, owners, chosen)
    return shares


@fastmath_kernel
def left_over(curves: Curves, packed: PackedViews, fits: Fits, owners: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Whether each of the scene's points is neither on, nor close by, nor within any of the `chosen` fits."""
    scene, left = _prepared(curves, packed, fits), owners < 0
    for index in chosen:
        low, high = fits.pairs.starts[index], fits.pairs.starts[index + 1]
        foreign, places = _foreign(scene, fits.pairs.placed[:, low:high], owners, index)
        depths, frame = np.zeros(len(foreign), np.uint8), packed.frames[fits.views[index]]
        # A thick object shows more of its sides away from the picture's middle, so look on the near side as well.
        for _ in range(3):
            _depths(packed.masks, frame, scene.inverses[index], places, len(foreign), depths)
            for at, point in enumerate(foreign):
                places[0, at] += _BESIDE * curves.points[point, 2]
                places[1, at] += _BESIDE * curves.points[point, 3]
        # The looser the class, the further its own chains may stray from a view.
        own, partners = fits.pairs.placed[:2, low:high].copy(), fits.pairs.partners[low:high]
        chains, leeway = curves.chain[partners[partners >= 0][::3]], 4 + 110 * (1 - packed.usual[fits.views[index]])
        is_plain = packed.usual[fits.views[index]] > _PLAIN
        for at, point in enumerate(foreign):
            absorbed, x, y = depths[at] > 0, curves.points[point, 0], curves.points[point, 1]
            # Deep within a part that always looks the same, a contour far from any of its own is of something on it.
            if left[point] and (depths[at] > 1 and is_plain if absorbed else curves.chain[point] in chains):
                near = _nearest(own, high - low, x, y)
                absorbed = math.hypot(own[0, near] - x, own[1, near] - y) < leeway
            if absorbed:
                left[point] = False
                if point + 1 < len(left) and curves.chain[point + 1] == curves.chain[point]:
                    left[point + 1] = False
    return left
