"""Reads the light across each line: which side is near, and whether it is a depth edge at all.

Highlights, creases, print on a glossy surface and motion also make lines. A ring's *balance* across a line is the
light from the flashes on its right, less that from those on its left, as a share of the brightest. A shadow is a
sharp peak of balance on the far side, where gloss and slope give a step or a ramp.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from occam.shared.compute.jit import fastmath_kernel
from occam.shared.contours.chains import Contours, unit_vectors
from occam.shared.contours.photometry import Photometry
from occam.shared.stack import Stack

# Where light is sampled, in px to the right of the line.
_REACHES = np.array([-5, -3, -2, -1, 1, 2, 3, 5], np.float32)
_PLACES, _STRIDE = len(_REACHES), 3
# Positive for a peak of balance, which is the shadow of something on the left.
_PEAK = np.array([-0.3, -0.25, 0.25, 0.45, 0.45, 0.25, -0.25, -0.3], np.float32)
# A thin shadow is lost only beside a brighter near side.
_BRIGHT_IS_NEAR = 0.15
_SHALLOWEST = 0.5
_DEEPEST_CREASE, _LASTING_SHARE, _CREASE_CONTRAST = 0.25, 0.7, 1.0
_OUTSHONE, _DARK, _UNEXPLAINED = 0.75, 0.6, 0.06
_FEWEST_POINTS = 16
_SIDE_CAP, _SIDE_SWITCH, _SOUND_CAP, _SOUND_SWITCH = 0.4, 1.2, 4.0, 8.0


class _Ring(NamedTuple):
    """A row for each LED. `residue` takes the LEDs' light to the part that is not linear in their directions."""

    frames: np.ndarray
    gains: np.ndarray
    directions: np.ndarray
    residue: np.ndarray


class _Profile(NamedTuple):
    """One ring's light at the places across each point: places x points, and `light` that for each LED."""

    light: np.ndarray
    balance: np.ndarray
    brightest: np.ndarray
    clipped: np.ndarray


@fastmath_kernel
def _places(points: np.ndarray, rights: np.ndarray, height: int, width: int) -> np.ndarray:
    places = np.empty((_PLACES, points.shape[1]), np.uint32)
    for place, reach in enumerate(_REACHES):
        for at in range(points.shape[1]):
            x = min(max(int(points[0, at] + reach * rights[0, at] + np.float32(0.5)), 0), width - 1)
            y = min(max(int(points[1, at] + reach * rights[1, at] + np.float32(0.5)), 0), height - 1)
            places[place, at] = y * width + x
    return places


@fastmath_kernel
def _gather(frame: np.ndarray, places: np.ndarray, levels: np.ndarray) -> None:
    pixels = frame.reshape(-1)
    for at in range(places.shape[1]):
        for place in range(_PLACES):
            levels[place, at] = pixels[places[place, at]]


@fastmath_kernel
def _profile(
    frames: np.ndarray, ring: _Ring, places: np.ndarray, dark: np.ndarray, rights: np.ndarray, floor: np.float32
) -> _Profile:
    leds, count, zero = len(ring.frames), places.shape[1], np.float32(0)
    light, weights = np.empty((leds, _PLACES, count), np.float32), np.empty((leds, count), np.float32)
    balance, brightest = np.zeros((_PLACES, count), np.float32), np.zeros((_PLACES, count), np.float32)
    clipped, white, most_gain = (
        np.zeros((_PLACES, count), np.bool_),
        np.float32(0.99 * np.iinfo(frames.dtype).max),
        ring.gains.max(),
    )
    right, left = np.full(count, 1e-3, np.float32), np.full(count, 1e-3, np.float32)
    for led in range(leds):
        for at in range(count):
            weight = weights[led, at] = (
                ring.directions[led, 0] * rights[0, at] + ring.directions[led, 1] * rights[1, at]
            )
            right[at], left[at] = right[at] + max(weight, zero), left[at] + max(-weight, zero)
    for led in range(leds):
        _gather(frames[ring.frames[led]], places, light[led])
        own, gain = weights[led], ring.gains[led]
        for at in range(count):
            own[at] /= right[at] if own[at] > 0 else left[at]
        for place in range(_PLACES):
            lit, unlit, total, most = light[led, place], dark[place], balance[place], brightest[place]
            for at in range(count):
                # A clipped pixel is at least as bright as any other flash makes it.
                clipped[place, at] |= lit[at] >= white
                lit[at] = max(lit[at] - unlit[at], zero) * (most_gain if lit[at] >= white else gain)
                total[at], most[at] = total[at] + own[at] * lit[at], max(most[at], lit[at] + floor)
    return _Profile(light, balance / brightest, brightest, clipped)


@fastmath_kernel
def _runs(votes: np.ndarray, chains: np.ndarray, cap: float, switch: float) -> np.ndarray:
    """True or false for each vote, so as to follow most of them, where each change within a chain costs `switch`."""
    lead = np.empty(len(votes), np.float32)
    for at in range(len(votes)):
        carried = min(max(lead[at - 1], -switch), switch) if at and chains[at] == chains[at - 1] else 0.0
        lead[at] = carried + min(max(votes[at], -cap), cap)
    states = lead > 0
    for at in range(len(votes) - 2, -1, -1):
        if chains[at] == chains[at + 1] and abs(lead[at]) < switch:
            states[at] = states[at + 1]
    return states


@fastmath_kernel
def _side_votes(inner: _Profile, outer: _Profile, depth: float) -> np.ndarray:
    """Positive where the near side is on the left."""
    votes = np.float32(_BRIGHT_IS_NEAR) * np.log(inner.brightest[3] / inner.brightest[4])
    for place in range(_PLACES):
        for at in range(len(votes)):
            votes[at] += np.float32(_PEAK[place] / depth) * (inner.balance[place, at] + outer.balance[place, at])
    return np.asarray(votes)


@fastmath_kernel
def _evidence(inner: _Profile, outer: _Profile, depth: float, near_left: np.ndarray) -> np.ndarray:
    """The log odds that each point is a depth edge. The weights are a logistic regression's, on ray-traced worktops."""
    odds = np.empty(len(near_left), np.float32)
    narrow, wide, bright, widely = np.empty((4, _PLACES), np.float32)
    for at in range(len(near_left)):
        # From here, places run from the near side to the far.
        scale = np.float32((1 if near_left[at] else -1) / depth)
        for place in range(_PLACES):
            own = place if near_left[at] else _PLACES - 1 - place
            narrow[place], wide[place] = inner.balance[own, at] * scale, outer.balance[own, at] * scale
            bright[place], widely[place] = inner.brightest[own, at], outer.brightest[own, at]
        top, wide_top = max(narrow[4], narrow[5]), max(wide[4], wide[5])
        sharp = 10.5 * abs(narrow[4] - narrow[3] - (narrow[6] - narrow[1]) / 3)
        sharp += 6 * abs(wide[4] - wide[3] - (wide[6] - wide[1]) / 3)
        peak = 2 * (top - max(narrow[1], narrow[7])) + 2.4 * wide_top + 2.8 * wide[1] - 3.6 * wide[7]
        highlight = 0.85 * np.log(bright[3] * bright[4] / (bright[0] * bright[7]))
        highlight += 2.4 * np.log(bright[1] * widely[7] / (widely[1] * bright[7]))
        uneven = 1.9 * abs(np.log(bright[5] / bright[7])) + 2.5 * abs(wide[0] - wide[2])
        odds[at] = sharp + peak - highlight - uneven - 1.3
        # A faint shadow is a thin one. Shade that is faint and goes on is a face that turns away from the flash,
        # unless it is the dull ground beside something far brighter and glossy.
        lasts = 0 < _LASTING_SHARE * (wide_top - wide[2]) < wide[7] - wide[2] and top - narrow[2] < _DEEPEST_CREASE
        if lasts and (wide[7] > abs(wide[1]) or abs(np.log(bright[2] / bright[5])) < _CREASE_CONTRAST):
            odds[at] = -_SOUND_CAP
    return odds


@fastmath_kernel
def _faults(
    ring: _Ring, profile: _Profile, dark: np.ndarray, noise: np.ndarray, near_left: np.ndarray
) -> tuple[int, np.ndarray]:
    """How many points have a near side that no still scene gives; and whether each is the rim of a glint.

    A still surface's light varies smoothly with the flash's direction, even if it is glossy.
    """
    light, brightest, leds = profile.light, profile.brightest, len(ring.frames)
    impossible, glint = 0, np.zeros(len(near_left), np.bool_)
    for at in range(len(near_left)):
        near, far = (2, 5) if near_left[at] else (5, 2)
        doubt = 3 * np.sqrt(2 * (noise[0] + noise[1] * (brightest[far, at] / 2 + dark[far, at])))
        outshone, darkens, shaded, unexplained = 0, False, False, 0.0
        for led in range(leds):
            outshone += light[led, far, at] + doubt < _OUTSHONE * brightest[far, at]
            darkens |= light[led, far, at] < _OUTSHONE * light[led, near, at]
            shaded |= light[led, near, at] + doubt < _DARK * brightest[near, at]
            residual = np.float32(0)
            for other in range(leds):
                residual += ring.residue[led, other] * light[other, near, at]
            unexplained += float(residual) ** 2 / leds
        impossible += (
            shaded
            if leds < 4 or profile.clipped[near, at]
            else unexplained > (_UNEXPLAINED * brightest[near, at]) ** 2 + doubt**2 / 16
        )
        # One flash's highlight outshines all the others, and none of them darkens as it would in a gap or a hole.
        glint[at] = outshone >= max(leds - 1, 2) and not darkens
    return impossible, glint


@fastmath_kernel
def _examine(
    frames: np.ndarray,
    ambient: np.ndarray,
    rings: tuple[_Ring, _Ring],
    noise: np.ndarray,
    contours: tuple[np.ndarray, np.ndarray, np.ndarray],
    reduction: int,
    side_switch: float,
) -> tuple[np.ndarray, np.ndarray, float]:
    all_points, tangents, chain_of = contours
    stride = _STRIDE * reduction
    chains = chain_of[::stride].copy()
    points, rights = np.empty((2, len(chains)), np.float32), np.empty((2, len(chains)), np.float32)
    for at in range(len(chains)):
        run_x, run_y = tangents[at * stride, 0], tangents[at * stride, 1]
        length = max(np.sqrt(run_x**2 + run_y**2), 1)
        points[0, at], points[1, at] = all_points[at * stride, 0] // reduction, all_points[at * stride, 1] // reduction
        rights[0, at], rights[1, at] = -run_y / length, run_x / length
    places, floor = _places(points, rights, *ambient.shape), np.float32(2 * np.sqrt(noise[0]))
    dark = np.empty(places.shape, np.float32)
    _gather(ambient, places, dark)
    inner = outer = _profile(frames, rings[0], places, dark, rights, floor)
    if rings[0].frames[0] != rings[1].frames[0]:
        outer = _profile(frames, rings[1], places, dark, rights, floor)
    # Without an ambient frame, daylight makes every shadow shallow.
    depths = np.maximum(np.abs(outer.balance[3, ::4]), np.abs(outer.balance[4, ::4]))
    depth = max(np.sort(depths)[-1 - len(depths) // 10], _SHALLOWEST) if len(depths) else 1.0

    near_left = _runs(_side_votes(inner, outer, depth), chains, _SIDE_CAP, side_switch)
    impossible, glint = _faults(rings[0], inner, dark, noise, near_left)
    odds = _evidence(inner, outer, depth, near_left)
    odds[glint] = -_SOUND_CAP
    sound = _runs(odds, chains, _SOUND_CAP, _SOUND_SWITCH)
    # Each point takes after a sampled one of its own chain; a chain too short to have one is debris.
    lefts, sounds = np.empty(len(chain_of), np.bool_), np.empty(len(chain_of), np.bool_)
    for sampled in range(len(chains)):
        for at in range(sampled * stride, min((sampled + 1) * stride, len(chain_of))):
            own = min(sampled + (chains[sampled] != chain_of[at]), len(chains) - 1)
            lefts[at], sounds[at] = near_left[own], sound[own] and chains[own] == chain_of[at]
    return lefts, sounds, impossible / max(len(chains), _FEWEST_POINTS)


@lru_cache(maxsize=16)
def _layout(angles: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    directions = unit_vectors(np.array(angles))
    linear = np.column_stack([np.ones(len(angles)), directions])
    return directions.astype(np.float32), (np.eye(len(angles)) - linear @ np.linalg.pinv(linear)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Plausibility:
    """The verdict on each contour point.

    `near_left` is (N,) bool, true where the near side is on the left. `sound` is (N,) bool, true for a depth edge.
    `impossible` is the share of points whose light no still scene gives.
    """

    near_left: np.ndarray
    sound: np.ndarray
    impossible: float


def check_plausibility(
    stack: Stack, photometry: Photometry, contours: Contours, reduction: int, *, whole_chains: bool
) -> Plausibility:
    """Find each point's near side, and whether it is a depth edge at all.

    `stack` is smaller than the contours' picture by the factor `reduction`. A chain can run on from a true edge into a
    crease, or from one object to the next, so its stretches are judged by themselves. With `whole_chains`, each chain
    has one near side.
    """
    narrow, wide = (
        _Ring(np.array(own), photometry.gains[own], *_layout(tuple(stack.flashes[index].angle for index in own)))
        for own in (photometry.rings[0], photometry.rings[-1])
    )
    frames, dark = np.ascontiguousarray(stack.frames), np.ascontiguousarray(stack.dark)
    lines, switch = (contours.points, contours.tangents, contours.chain_of), 1e9 if whole_chains else _SIDE_SWITCH
    return Plausibility(
        *_examine(frames, dark, (narrow, wide), np.array(photometry.noise, float), lines, reduction, switch)
    )
