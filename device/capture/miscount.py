"""Tells from a ring's frames whether the counter may have missed a pulse or seen an extra one.

A missed pulse shows one LED twice and lights the frame that should be dark. An extra one makes the last frame dark.
A dead LED, sunlight and a plain scene can look the same, but they last and a miscount does not.
"""

from typing import NamedTuple

import cv2
import numpy as np

from occam.shared.image import white_level

_DARK_SHARE, _LEAST_LIGHT = 0.2, 0.004
_SHADOW_DEPTH, _LEAST_SHADOW_PIXELS, _TWIN_SHARE = 0.3, 16, 1 / 8
# Within this factor of a threshold, noise decides the verdict. A slip's frame is far past it.
_NEAR = 1.5


class LedPattern(NamedTuple):
    """The outputs of a ring that were `dark`, and the `twins` that repeat the one before. A sound ring has none.

    The verdict on an `unsure` output could as well have gone the other way.
    """

    dark: frozenset[int] = frozenset()
    twins: frozenset[int] = frozenset()
    unsure: frozenset[int] = frozenset()

    def repeats(self, earlier: "LedPattern") -> bool:
        """Whether every output that this pattern is sure of is as it was."""
        return (self.dark ^ earlier.dark) | (self.twins ^ earlier.twins) <= self.unsure


def sample_lines(frames: np.ndarray) -> np.ndarray:
    """About 24 rows and as many columns of each (..., H, W) frame, as (..., N). They cross any shadow."""
    step = max(min(frames.shape[-2:]) // 24, 1)
    parts = frames[..., step // 2 :: step, :], frames[..., step // 2 :: step]
    return np.concatenate([part.reshape(*frames.shape[:-2], -1) for part in parts], axis=-1)


def _least_light(light: np.ndarray, white: int) -> float:
    least = _LEAST_LIGHT * white
    return max(_DARK_SHARE * float(np.median(light[light > least])), least) if (light > least).any() else least


def lit_leds(light: np.ndarray, white: int) -> np.ndarray:
    """Which frames an LED lit, given their (N,) mean levels above the ambient."""
    return light > _least_light(light, white)


def _is_near(value: float, threshold: float) -> bool:
    return threshold / _NEAR < value < threshold * _NEAR


def led_pattern(frames: np.ndarray, dark_frame: np.ndarray) -> LedPattern:
    """The pattern of one ring's (N, H, W) frames. `dark_frame` was taken on the unconnected output after them."""
    samples, dark = sample_lines(frames), sample_lines(dark_frame)
    white, levels = white_level(samples), samples.mean(axis=1, dtype=np.float32)
    light = levels - dark.mean(dtype=np.float32)
    lit, least = lit_leds(light, white), _least_light(light, white)
    pairs = [led for led in range(1, len(frames)) if lit[led] and lit[led - 1]]
    shadows = []
    for led in pairs:
        # The wider of two margins: noise in a dark picture, and unequal LEDs on a bright surface.
        evened = cv2.addWeighted(samples[led - 1], float(levels[led] / levels[led - 1]), samples[led - 1], 0, 0)
        margin = max(_SHADOW_DEPTH * float(light[led]), 0.03 * white, 0.12 * float(levels[led]))
        shadows.append(np.count_nonzero(cv2.absdiff(samples[led], evened) > margin))
    most, twins = max(shadows, default=0), set()
    unsure = {led for led, own in enumerate(light) if _is_near(own, least)}
    if most >= _LEAST_SHADOW_PIXELS:
        twins = {led for led, count in zip(pairs, shadows, strict=True) if count < _TWIN_SHARE * most}
        unsure |= {led for led, count in zip(pairs, shadows, strict=True) if _is_near(int(count), _TWIN_SHARE * most)}
    return LedPattern(frozenset(np.flatnonzero(~lit).tolist()), frozenset(twins), frozenset(unsure))


class MiscountFilter:
    """Tells a counter's slip from a lasting fault, by whether the same pattern comes several times running."""

    REPEATS = 3

    def __init__(self) -> None:
        self.usual = self._latest = LedPattern()
        self._times = 0

    def accepts(self, pattern: LedPattern) -> bool:
        """Record a pattern, and say whether it is the usual one. After `REPEATS` in a row, it becomes so."""
        self._times, self._latest = self._times + 1 if pattern.repeats(self._latest) else 1, pattern
        if self._times >= self.REPEATS or (pattern.dark == self.usual.dark and not pattern.twins):
            self.usual = pattern
        return pattern.repeats(self.usual) or pattern.repeats(LedPattern(self.usual.dark))
