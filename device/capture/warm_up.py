"""Compiles the rig's kernels ahead of need. Compiling holds the GIL, which could stretch an LED's pulse."""

from dataclasses import replace

import cv2
import msgspec
import numpy as np

from occam.device.capture.baseline import needs_wider_ring
from occam.shared.contours.chains import unit_vectors
from occam.shared.contours.focus import softness
from occam.shared.observation.observer import observe
from occam.shared.observation.settings import ObserveSettings
from occam.shared.stack import Flash, Stack

_SHAPE, _SHADOW_PX_PER_MM = (240, 320), 0.2


def _test_pattern(bits: int) -> Stack:
    """A disc and its shadows before a chequered wall, under two rings of four."""
    flashes = [Flash(angle, baseline) for baseline in (12, 30) for angle in (0, 90, 180, 270)]
    squares = np.random.default_rng(0).integers(80, 220, (12, 16), np.uint8)
    frames = np.array([cv2.resize(squares, _SHAPE[::-1], interpolation=cv2.INTER_NEAREST)] * len(flashes))
    for frame, flash in zip(frames, flashes, strict=True):
        shadow = (120, 100) - _SHADOW_PX_PER_MM * flash.baseline_mm * unit_vectors(np.array(flash.angle))
        cv2.circle(frame, np.rint(shadow).astype(int).tolist(), 60, 10, cv2.FILLED)
        cv2.circle(frame, (120, 100), 60, 150, cv2.FILLED)
    frames = frames * np.uint16(257) if bits == 16 else frames
    return Stack(frames, flashes, np.zeros_like(frames[0]))


def warm_up(settings: ObserveSettings, bits: int) -> None:
    """Observe a still stack, a shaken one and a large, soft one, which take different paths."""
    stack = _test_pattern(bits)
    settings = msgspec.structs.replace(settings, contours=msgspec.structs.replace(settings.contours, ring=0))
    shaken = np.stack([np.roll(frame, 2 * (index % 2), axis=1) for index, frame in enumerate(stack.frames)])
    *large, dark = (cv2.resize(frame, None, None, 4, 4) for frame in [*stack.frames, stack.dark])
    for each in (stack, replace(stack, frames=shaken), replace(stack, frames=np.stack(large), ambient=dark)):
        observe(each, settings)
    needs_wider_ring(settings, stack)
    softness(stack, [0, 1, 2, 3])
