"""The paper's dynamic baseline: a wider ring is fired only if the scene needs it.

The scene is waiting for its next frame, so this reads a few rows and finds no contours.
"""

import numpy as np

from occam.shared.compute.jit import fastmath_kernel
from occam.shared.contours.chains import unit_vectors
from occam.shared.contours.photometry import measure_photometry
from occam.shared.observation.settings import ObserveSettings
from occam.shared.stack import Stack, rings_of

_ROWS, _COLUMNS = 80, 640
_LEAST_CHANGE, _DEVIATIONS, _DEEP = 0.05, 5.0, 0.4
_SHADOW_REACH, _LATER_RINGS = 4, 7.5


@fastmath_kernel
def _count_edges(frames: np.ndarray, dark: np.ndarray, leds: np.ndarray, noise: np.ndarray) -> tuple[int, int]:
    """How many places along the rows change the flashes' balance; and how many of those have no deep shadow by them.

    `leds` has a row of direction (x, y) and gain for each frame.
    """
    width, edges, faint = dark.shape[1], 0, 0
    along_x, along_y, full, depth, doubt = np.empty((5, width), np.float32)
    for y in range(len(dark)):
        along_x[:], along_y[:], full[:] = 0, 0, 1
        for led in range(len(leds)):
            to_x, to_y, gain = leds[led] * np.float32(1)
            for x in range(width):
                light = max(np.float32(frames[led, y, x]) - np.float32(dark[y, x]), np.float32(0)) * gain
                along_x[x], along_y[x], full[x] = (
                    along_x[x] + to_x * light,
                    along_y[x] + to_y * light,
                    max(full[x], light),
                )
        for x in range(width):
            doubt[x] = np.sqrt(noise[0] + noise[1] * (full[x] + np.float32(dark[y, x]))) / full[x]
            along_x[x], along_y[x] = along_x[x] / full[x], along_y[x] / full[x]
            depth[x] = along_x[x] ** 2 + along_y[x] ** 2
        x = _SHADOW_REACH
        while x < width - _SHADOW_REACH - 1:
            change = (along_x[x + 1] - along_x[x - 1]) ** 2 + (along_y[x + 1] - along_y[x - 1]) ** 2
            if change > _LEAST_CHANGE**2 + _DEVIATIONS**2 * 2 * (doubt[x + 1] ** 2 + doubt[x - 1] ** 2):
                edges += 1
                faint += int(depth[x - _SHADOW_REACH : x + _SHADOW_REACH + 1].max() < _DEEP**2)
                x += _SHADOW_REACH
            x += 1
    return edges, faint


def needs_wider_ring(settings: ObserveSettings, so_far: Stack) -> bool:
    """Whether too many of the edges so far lack a deep shadow. With none at all, every step may be too shallow."""
    if not settings.faint_share:
        return True
    if settings.contours.ring:
        return len(rings_of(so_far.flashes)) < settings.contours.ring
    found = measure_photometry(so_far)
    ring, (height, width) = found.rings[-1], so_far.shape
    rows, columns = np.s_[:: max(height // _ROWS, 1)], np.s_[:: max(width // _COLUMNS, 1)]
    directions = unit_vectors(np.array([so_far.flashes[index].angle for index in ring])) * min(4 / len(ring), 1)
    leds = np.column_stack([directions, found.gains[ring]]).astype(np.float32)
    frames, dark = (
        np.ascontiguousarray(each) for each in (so_far.frames[ring, rows, columns], so_far.dark[rows, columns])
    )
    edges, faint = _count_edges(frames, dark, leds, np.array(found.noise, np.float32))
    # Only the second ring shows edges by their gloss. Later ones add little, and so must be needed far more.
    share = settings.faint_share * (_LATER_RINGS if len(found.rings) > 1 and settings.contours.adapt else 1)
    return bool(found.dead) or faint >= min(share, 1) * edges
