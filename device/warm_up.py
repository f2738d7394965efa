"""Compiles the rig's kernels ahead of need. Compiling holds the GIL, which could stretch an LED's pulse."""

from dataclasses import replace

import cv2
import numpy as np

from occam.device.capture.baseline import needs_wider_ring
from occam.device.simulator.rig import capture_objects
from occam.shared.observe_settings import ObserveSettings
from occam.shared.observer import observe


def warm_up(settings: ObserveSettings, bits: int) -> None:
    """With a still stack, a shaken one and a large, soft one, which take different paths."""
    stack = capture_objects(["mug"], 0)
    if bits == 16:
        stack = replace(stack, frames=stack.frames * np.uint16(257), ambient=stack.dark * np.uint16(257))
    shaken = np.stack([np.roll(frame, 2 * (index % 2), axis=1) for index, frame in enumerate(stack.frames)])
    *large, dark = (cv2.resize(frame[:200, :240], None, None, 4, 4) for frame in [*stack.frames, stack.dark])
    for each in (stack, replace(stack, frames=shaken), replace(stack, frames=np.stack(large), ambient=dark)):
        observe(each, settings)
    needs_wider_ring(settings, stack)
