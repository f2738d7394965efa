"""How sure each pixel is to be a depth edge, from one ring's shadows (Raskar et al., SIGGRAPH 2004).

Dividing a frame by the brightest of the ring cancels print and texture and leaves that flash's shadows. A depth edge
is where this ratio drops when walking away from the flash.
"""

import numpy as np

from occam.shared.jit import kernel
from occam.shared.observe_settings import ContourSettings
from occam.shared.stack import Stack

# The drop in ratio that reads as 255. The paper's threshold of 100 is then a drop of 0.157.
FULL_DROP = 0.4


@kernel
def _ratio_row(
    frames: np.ndarray,
    ambient: np.ndarray,
    ring: np.ndarray,
    gains: np.ndarray,
    floor: np.float32,
    y: int,
    ratios: np.ndarray,
    brightest: np.ndarray,
) -> None:
    dark = ambient[y]
    brightest[:] = 0
    for flash in range(len(ring)):
        frame, lit, gain = frames[ring[flash], y], ratios[flash], gains[flash]
        for x in range(len(dark)):
            lit[x] = max(np.float32(frame[x]) - np.float32(dark[x]), np.float32(0)) * gain + floor
            brightest[x] = max(brightest[x], lit[x])
    for flash in range(len(ring)):
        lit = ratios[flash]
        for x in range(len(dark)):
            lit[x] /= brightest[x]


@kernel
def _strongest_drops(
    frames: np.ndarray, ambient: np.ndarray, ring: np.ndarray, gains: np.ndarray, floor: np.float32, towards: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    height, width = ambient.shape
    confidence, winner = np.zeros((height, width), np.uint8), np.zeros((height, width), np.uint8)
    # Three rows of ratios at a time, so that they stay in the cache.
    ratios = np.empty((3, len(ring), width), np.float32)
    best = np.empty(width, np.float32)
    for y in range(height):
        _ratio_row(frames, ambient, ring, gains, floor, y, ratios[y % 3], best)
        if y < 2:
            continue
        best[:] = 0
        sure, won = confidence[y - 1, 1:], winner[y - 1, 1:]
        for flash in range(len(ring)):
            above, level, below = ratios[(y - 2) % 3, flash], ratios[(y - 1) % 3, flash], ratios[y % 3, flash]
            along_x, along_y = towards[flash, 0], towards[flash, 1]
            for x in range(width - 2):
                falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
                across, down = level[x + 2] - level[x], below[x + 1] - above[x + 1]
                drop = along_x * (falling + rising + across + across) + along_y * (falling - rising + down + down)
                won[x] = flash if drop > best[x] else won[x]
                best[x] = max(best[x], drop)
        for x in range(width - 2):
            sure[x] = np.uint8(min(best[x], np.float32(255)))
    return confidence, winner


def _gains(stack: Stack, ring: list[int], ambient: np.ndarray) -> np.ndarray:
    """What makes the ring's LEDs equally bright."""
    step = max(min(stack.shape) // 64, 1)
    lit = stack.frames[ring, ::step, ::step].astype(np.float32) - ambient[::step, ::step]
    levels = np.maximum(lit.mean(axis=(1, 2)), 1e-3)
    # A dead LED is not made good by amplifying its noise.
    gains: np.ndarray = np.clip(np.median(levels) / levels, 0.5, 2)
    return gains


def shadow_edges(stack: Stack, ring: list[int], settings: ContourSettings) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's confidence from 0 to 255, and the place in `ring` of the flash that gave it."""
    ambient = np.zeros_like(stack.frames[0]) if stack.ambient is None else stack.ambient
    gains = _gains(stack, ring, ambient) if settings.equalise else np.ones(len(ring))
    angles = np.radians([stack.flashes[index].angle for index in ring])
    # Sobel's weights sum to 4 on each side, and y runs down.
    towards = np.column_stack([np.cos(angles), -np.sin(angles)]) * 255 / (4 * FULL_DROP)
    return _strongest_drops(
        np.ascontiguousarray(stack.frames),
        np.ascontiguousarray(ambient),
        np.array(ring),
        gains.astype(np.float32),
        np.float32(settings.noise_floor * stack.white / 255),
        towards.astype(np.float32),
    )
