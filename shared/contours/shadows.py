"""How sure each pixel is to be a depth edge, from the flashes' shadows (after Raskar et al., SIGGRAPH 2004).

Dividing a frame by the unshadowed brightness cancels print and texture, and leaves that flash's shadows. A depth edge
is where this ratio drops when walking away from the flash. Each drop is taken as a vector towards its flash, and the
vectors are summed: noise then cancels, and what remains points at the near surface.

A thin, bright part drowns its own shadow, so there is a second cue. Print scales every flash alike, but gloss and
slope change the flashes' balance. An edge of the picture counts where two rings agree that the balance changes there.

The work is done in 16 bits, in tiles that stay in the cache. A tile is one flat row, so every loop is long and plain.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from occam.shared.compute.jit import fastmath_kernel
from occam.shared.contours.chains import unit_vectors
from occam.shared.contours.photometry import Photometry
from occam.shared.contours.settings import ContourSettings
from occam.shared.stack import Flash, Stack

BORDER = 2
"""So many pixels along each side of the picture have no confidence."""

_WIDTH, _HEIGHT = 64, 32
# Loops run over whole rows, into a tile's padding if need be: the odd pixels at a loop's end would cost as much again.
_AREA, _INNER = _WIDTH * _HEIGHT, _WIDTH * (_HEIGHT - 2)
# What stands for 1 in each fixed-point quantity.
_WHITE, _SHADE, _DIRECTION, _DROP = 1 << 15, 1 << 8, 1 << 4, 1 << 11
_ZERO, _ONE = np.float32(0), np.float32(1)

# In standard deviations of the noise: what is added to both sides of a ratio, and what is taken off the confidence.
_FLOOR, _DISCOUNT = np.float32(2), np.float32(0.4)
# A wider ring gets this share of the vote, with no more than its longer shadows explain of the narrower ones' drop.
_WIDER_SHARE, _PAPERS_SHARE, _WIDER_LEEWAY = np.float32(0.25), np.float32(0.2), 1.5
# A change of balance counts from the first of these, and fully once it is past that by the second.
_LEAST_CHANGE, _SURE_CHANGE, _CHANGE_DOUBT = np.float32(0.03 * _DROP), np.float32(0.1 * _DROP), np.float32(2)
_EDGE_WEIGHT, _LEAST_CONTRAST = np.float32(0.15 * _DROP), np.float32(0.1)
# The wider rings are read only in tiles where they could lift this many of the narrowest's pixels over the threshold.
_WORTH_A_LOOK = 40
_CHANGE_TO_LOOK, _DOUBTS_TO_LOOK = np.int16(0.04 * _DROP / 4), np.int16(2)


class _Plan(NamedTuple):
    """Ring `r` is the frames `order[ends[r]:ends[r + 1]]`. `gains` and `towards` go with `order`."""

    order: np.ndarray
    ends: np.ndarray
    gains: np.ndarray
    towards: np.ndarray
    leeways: np.ndarray
    wider_share: np.float32
    noise: np.ndarray
    stretch: np.uint16
    smooth: bool
    unit: np.float32
    least_worth_a_look: int


@fastmath_kernel
def _high_half(these: np.integer, those: np.integer) -> np.int64:
    return np.int64(these) * np.int64(those) >> 16


@fastmath_kernel
def _load(frame: np.ndarray, corner: int, stride: int, less: np.ndarray, tile: np.ndarray) -> None:
    for y in range(_HEIGHT):
        at = np.uint64(corner + y * stride)
        for x in range(_WIDTH):
            tile[y * _WIDTH + x] = max(frame[at + np.uint64(x)], less[y * _WIDTH + x]) - less[y * _WIDTH + x]


@fastmath_kernel
def _clear(tile: np.ndarray) -> None:
    for at in range(_AREA):
        tile[at] = 0


@fastmath_kernel
def _light(lit: np.ndarray, stretch: np.uint16, gain: np.uint16, full: np.ndarray) -> None:
    """Even out one flash's light, and keep the brightest so far."""
    for at in range(_AREA):
        light = np.uint16(_high_half(np.uint16(lit[at] * stretch), gain))
        lit[at], full[at] = light, max(full[at], light)


@fastmath_kernel
def _scales(full: np.ndarray, dark: np.ndarray, noise: np.ndarray, scale: np.ndarray, doubt: np.ndarray) -> None:
    """What turns missing light into shade, and how much of a drop may be noise."""
    base, per_light, per_dark = noise[0], noise[1], noise[2]
    for at in range(_AREA):
        deviation = np.sqrt(base + per_light * np.float32(full[at]) + per_dark * np.float32(dark[at]))
        inverse = _ONE / max(np.float32(full[at]) + _FLOOR * deviation, np.float32(_SHADE + 1))
        scale[at] = np.int32(inverse * np.float32(_SHADE << 16))
        doubt[at] = np.int32(inverse * deviation * np.float32(_DISCOUNT * _DROP))


@fastmath_kernel
def _add_drops(
    lit: np.ndarray, full: np.ndarray, scale: np.ndarray, towards: np.ndarray, sum_x: np.ndarray, sum_y: np.ndarray
) -> None:
    for at in range(_AREA):
        lit[at] = _high_half(np.uint16(full[at] - lit[at]), scale[at])
    x, y, share_x, share_y = towards[0], towards[1], towards[2], towards[3]
    # Sobel's operator, turned to face away from the flash.
    falling, rising, across, down = x + y, x - y, x + x, y + y
    for at in range(_INNER):
        corners = falling * np.int16(lit[at] - lit[at + 2 * _WIDTH + 2])
        corners += rising * np.int16(lit[at + 2 * _WIDTH] - lit[at + 2])
        sides = across * np.int16(lit[at + _WIDTH] - lit[at + _WIDTH + 2])
        sides += down * np.int16(lit[at + 1] - lit[at + 2 * _WIDTH + 1])
        drop = max(np.int16(corners + sides), np.int16(0))
        sum_x[at + _WIDTH + 1] += _high_half(drop, share_x)
        sum_y[at + _WIDTH + 1] += _high_half(drop, share_y)


@fastmath_kernel
def _add_balance(shade: np.ndarray, towards: np.ndarray, balance_x: np.ndarray, balance_y: np.ndarray) -> None:
    """The balance is the sum of the flashes' directions, each weighted by its shade. A quarter of `_DROP` is 1."""
    share_x, share_y = towards[2], towards[3]
    for at in range(_AREA):
        own = np.int16(shade[at] * _DIRECTION)
        balance_x[at] += _high_half(own, share_x)
        balance_y[at] += _high_half(own, share_y)


@fastmath_kernel
def _sobel(tile: np.ndarray, along_x: np.ndarray, along_y: np.ndarray) -> None:
    for at in range(_INNER):
        falling, rising = tile[at + 2 * _WIDTH + 2] - tile[at], tile[at + 2] - tile[at + 2 * _WIDTH]
        along_x[at + _WIDTH + 1] = np.int16(falling + rising) + 2 * np.int16(tile[at + _WIDTH + 2] - tile[at + _WIDTH])
    for at in range(_INNER):
        falling, rising = tile[at + 2 * _WIDTH + 2] - tile[at], tile[at + 2] - tile[at + 2 * _WIDTH]
        along_y[at + _WIDTH + 1] = np.int16(falling - rising) + 2 * np.int16(tile[at + 2 * _WIDTH + 1] - tile[at + 1])


@fastmath_kernel
def _smooth(tile: np.ndarray, spare: np.ndarray) -> None:
    for at in range(_AREA):
        spare[at + 1] = np.int16(tile[at] + 2 * tile[at + 1] + tile[at + 2]) >> 2
    for at in range(_INNER):
        tile[at + _WIDTH] = np.int16(spare[at] + 2 * spare[at + _WIDTH] + spare[at + 2 * _WIDTH] + 3) >> 2


@fastmath_kernel
def _join(
    sum_x: np.ndarray,
    sum_y: np.ndarray,
    wider_x: np.ndarray,
    wider_y: np.ndarray,
    leeway: np.float32,
    share: np.float32,
) -> None:
    """A detached shadow begins where the narrower rings saw no drop, and so counts for nothing."""
    for at in range(_AREA):
        x, y, u, v = np.float32(sum_x[at]), np.float32(sum_y[at]), np.float32(wider_x[at]), np.float32(wider_y[at])
        trust = share * min(max(leeway * (x * u + y * v) / (u * u + v * v + _ONE), _ZERO), _ONE)
        sum_x[at] = np.int32((_ONE - share) * x + trust * u)
        sum_y[at] = np.int32((_ONE - share) * y + trust * v)


@fastmath_kernel
def _picture_edges(full: np.ndarray, edges: np.ndarray, work: np.ndarray) -> None:
    """The picture's gradient as `edges[0:2]`, and its brightness as `edges[2]`, both at an eighth of their size."""
    level = edges[2]
    for at in range(_AREA):
        level[at] = full[at] >> 3
    _sobel(level, edges[0], edges[1])
    _smooth(level, work)


@fastmath_kernel
def _change_across(edges: np.ndarray, balance: np.ndarray, work: np.ndarray, change: np.ndarray) -> None:
    """How each component of the balance changes across the picture's edges, in units of `_DROP`."""
    edge_x, edge_y, along_x, along_y = edges[0], edges[1], work[0], work[1]
    for axis in range(2):
        _sobel(balance[axis], along_x, along_y)
        own = change[axis]
        for at in range(_AREA):
            x, y = np.float32(edge_x[at]), np.float32(edge_y[at])
            own[at] = np.int32(
                (x * np.float32(along_x[at]) + y * np.float32(along_y[at])) / np.sqrt(x * x + y * y + _ONE)
            )


@fastmath_kernel
def _add_gloss_edges(
    edges: np.ndarray, narrower: np.ndarray, wider: np.ndarray, leeway: np.float32, doubt: np.ndarray, seen: np.ndarray
) -> None:
    """Raise `seen` to the picture's contrast where both rings' balances change alike. A shadow's end is in one only."""
    edge_x, edge_y, level = edges[0], edges[1], edges[2]
    narrower_x, narrower_y, wider_x, wider_y = narrower[0], narrower[1], wider[0], wider[1]
    for at in range(_AREA):
        x, y = np.float32(wider_x[at]), np.float32(wider_y[at])
        square, agreed = (
            x * x + y * y + _ONE,
            leeway * (x * np.float32(narrower_x[at]) + y * np.float32(narrower_y[at])),
        )
        change = min(square, agreed) / np.sqrt(square) - _CHANGE_DOUBT * np.float32(doubt[at])
        sureness = min(max((change - _LEAST_CHANGE) / _SURE_CHANGE, _ZERO), _ONE)
        x, y = np.float32(edge_x[at]), np.float32(edge_y[at])
        contrast = np.sqrt(x * x + y * y) / (np.float32(4) * np.float32(level[at]) + np.float32(128))
        seen[at] = max(seen[at], np.int16(np.int32(_EDGE_WEIGHT * sureness * (contrast - _LEAST_CONTRAST))))


@fastmath_kernel
def _confide(
    sum_x: np.ndarray, sum_y: np.ndarray, seen: np.ndarray, doubt: np.ndarray, unit: np.float32, sure: np.ndarray
) -> None:
    for at in range(_AREA):
        x, y, rest = np.float32(sum_x[at]), np.float32(sum_y[at]), np.float32(np.int16(seen[at] - doubt[at]))
        sure[at] = min(max(np.int32((np.sqrt(x * x + y * y) + rest) * unit), np.int32(0)), 255)


@fastmath_kernel
def _count_above(sure: np.ndarray, inside: np.ndarray, least: np.uint8) -> np.int16:
    count = np.int16(0)
    for at in range(_AREA):
        count = np.int16(count + (np.uint8(sure[at] & inside[at]) > least))
    return count


@fastmath_kernel
def _count_changes(balance_x: np.ndarray, balance_y: np.ndarray, doubt: np.ndarray, inside: np.ndarray) -> np.int16:
    """How many pixels have a change of balance about them that noise does not explain."""
    count = np.int16(0)
    for at in range(_INNER):
        left, right, up, down, own = at + _WIDTH, at + _WIDTH + 2, at + 1, at + 2 * _WIDTH + 1, at + _WIDTH + 1
        across = np.int16(abs(np.int16(balance_x[right] - balance_x[left])))
        across = np.int16(across + np.int16(abs(np.int16(balance_y[right] - balance_y[left]))))
        along = np.int16(abs(np.int16(balance_x[down] - balance_x[up])))
        along = np.int16(along + np.int16(abs(np.int16(balance_y[down] - balance_y[up]))))
        least = np.int16(_CHANGE_TO_LOOK + _DOUBTS_TO_LOOK * doubt[own])
        count = np.int16(count + ((max(across, along) > least) & (inside[own] != 0)))
    return count


@fastmath_kernel
def _store(tile: np.ndarray, inside: np.ndarray, corner: int, stride: int, plane: np.ndarray) -> None:
    for y in range(BORDER, _HEIGHT - BORDER):
        at = np.uint64(corner + y * stride)
        for x in range(_WIDTH):
            own = inside[y * _WIDTH + x]
            plane[at + np.uint64(x)] = tile[y * _WIDTH + x] & own | plane[at + np.uint64(x)] & ~own


@fastmath_kernel
def _tiles(count: int) -> np.ndarray:
    """Each starts on a cache line, and at another place in its page than its neighbours, or they evict each other."""
    memory = np.zeros(count * (_AREA + 96) + 32, np.uint16)
    skip = np.int64(32 - memory.ctypes.data % np.uint64(64) // np.uint64(2))
    return memory[skip : skip + count * (_AREA + 96)].reshape(count, _AREA + 96)


@fastmath_kernel
def _scan(frames: np.ndarray, ambient: np.ndarray, plan: _Plan, confidence: np.ndarray) -> None:
    height, width = ambient.shape
    frames, unlit, ends = frames.reshape(len(frames), -1), ambient.reshape(-1), plan.ends
    lit, light, sums = _tiles(len(plan.order)), _tiles(4), _tiles(17).view(np.int16)
    black, dark, full, scale = light[0], light[1], light[2], light[3]
    sum_x, sum_y, wider_x, wider_y, doubt, seen, spare = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6]
    work, balance, edges, changes = sums[6:8], sums[8:10], sums[10:13], sums[13:17]
    inside, sure = np.zeros(_AREA, np.uint8), np.empty(_AREA, np.uint8)
    inside.reshape(_HEIGHT, _WIDTH)[BORDER:-BORDER, BORDER:-BORDER] = 255
    for top in range(0, height - 2 * BORDER, _HEIGHT - 2 * BORDER):
        for left in range(0, width - 2 * BORDER, _WIDTH - 2 * BORDER):
            corner = min(top, height - _HEIGHT) * width + min(left, width - _WIDTH)
            _load(unlit, corner, width, black, dark)
            _clear(seen)
            for ring in range(len(ends) - 1):
                own_x, own_y = (wider_x, wider_y) if ring else (sum_x, sum_y)
                with_gloss = plan.smooth and len(ends) > 2 and ring < 2
                _clear(full)
                for at in range(ends[ring], ends[ring + 1]):
                    _load(frames[plan.order[at]], corner, width, dark, lit[at - ends[ring]])
                    _light(lit[at - ends[ring]], plan.stretch, plan.gains[at], full)
                _scales(full, dark, plan.noise, scale, doubt if plan.smooth and not ring else spare)
                _clear(own_x)
                _clear(own_y)
                if with_gloss:
                    _clear(balance[0])
                    _clear(balance[1])
                for at in range(ends[ring], ends[ring + 1]):
                    _add_drops(lit[at - ends[ring]], full, scale, plan.towards[at], own_x, own_y)
                    if with_gloss:
                        _add_balance(lit[at - ends[ring]], plan.towards[at], balance[0], balance[1])
                if plan.smooth:
                    _smooth(own_x, spare)
                    _smooth(own_y, spare)
                if with_gloss:
                    _smooth(balance[0], spare)
                    _smooth(balance[1], spare)
                if ring:
                    _join(sum_x, sum_y, wider_x, wider_y, plan.leeways[ring], plan.wider_share)
                else:
                    _confide(sum_x, sum_y, seen, doubt, plan.unit, sure)
                    if len(ends) == 2:
                        break
                    hints = _count_above(sure, inside, np.uint8(plan.least_worth_a_look))
                    if with_gloss and hints < _WORTH_A_LOOK:
                        hints += 4 * _count_changes(balance[0], balance[1], doubt, inside)
                    if hints < _WORTH_A_LOOK:
                        break
                if with_gloss and not ring:
                    _picture_edges(full, edges, spare)
                    _change_across(edges, balance, work, changes[:2])
                elif with_gloss:
                    _change_across(edges, balance, work, changes[2:])
                    _add_gloss_edges(edges, changes[:2], changes[2:], plan.leeways[ring], doubt, seen)
            if ring:
                _confide(sum_x, sum_y, seen, doubt, plan.unit, sure)
            _store(sure, inside, corner, width, confidence)


@lru_cache(maxsize=16)
def _layout(rings: tuple[tuple[Flash, ...], ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A plan's `ends`, `towards` and `leeways`."""
    sizes = np.array([len(ring) for ring in rings])
    baselines = np.array([ring[0].baseline_mm or np.nan for ring in rings])
    leeways = _WIDER_LEEWAY * np.nan_to_num(baselines / np.roll(baselines, 1), nan=2)
    # Sobel's weights sum to 4, and the drops along an edge's normal sum to a quarter of the ring's flashes.
    shares = (_DROP << 16) / (_SHADE * _DIRECTION * np.maximum(sizes, 3).repeat(sizes))
    directions = unit_vectors(np.array([flash.angle for ring in rings for flash in ring]))
    towards = np.rint(np.hstack([_DIRECTION * directions, shares[:, None] * directions])).astype(np.int16)
    return np.append(0, sizes.cumsum()), towards, leeways.astype(np.float32)


def _plan(stack: Stack, photometry: Photometry, settings: ContourSettings) -> _Plan:
    ends, towards, leeways = _layout(tuple(tuple(stack.flashes[i] for i in ring) for ring in photometry.rings))
    share = _WIDER_SHARE if settings.adapt else _PAPERS_SHARE
    lift = float(np.prod(1 - share + share * leeways[1:]))
    order = np.array([index for ring in photometry.rings for index in ring])
    gains = photometry.gains[order]
    white = _WHITE * min(1.99 / float(gains.max()), 1)
    per_level, (base, slope) = white / stack.white, photometry.noise
    return _Plan(
        order,
        ends,
        gains=(gains * white).astype(np.uint16),
        towards=towards,
        leeways=leeways,
        wider_share=share,
        noise=np.array([base * per_level**2, slope * per_level, slope * per_level**2], np.float32),
        stretch=np.uint16(65535 // stack.white),
        smooth=settings.adapt,
        unit=np.float32(255 / (_DROP * settings.full_drop)),
        least_worth_a_look=int(settings.threshold / lift**0.75),
    )


def _at_least_one_tile(pixels: np.ndarray) -> np.ndarray:
    missing = [max(least - size, 0) for least, size in zip((_HEIGHT, _WIDTH), pixels.shape[-2:], strict=True)]
    padding = [(0, 0)] * (pixels.ndim - 2) + [(0, count) for count in missing]
    return np.pad(pixels, padding, "edge") if any(missing) else np.ascontiguousarray(pixels)


def find_shadows(stack: Stack, photometry: Photometry, settings: ContourSettings) -> np.ndarray:
    """How sure each pixel is to be a depth edge, by the photometry's rings, as (H, W) uint8."""
    frames, dark = _at_least_one_tile(stack.frames), _at_least_one_tile(stack.dark)
    confidence = np.zeros(dark.size, np.uint8)
    _scan(frames, dark, _plan(stack, photometry, settings), confidence)
    return confidence.reshape(dark.shape)[: stack.shape[0], : stack.shape[1]]
