import subprocess
import sys

import pytest

COUNT_KERNELS = """
import gc
import sys
from dataclasses import replace

import cv2
import numba
import numpy as np

import occam
from occam.device.capture.baseline import needs_wider_ring
from occam.device.capture.warm_up import warm_up
from occam.shared.observation.settings import ObserveSettings

def compiled():
    return sum(len(each.signatures) for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher)

bits = int(sys.argv[1])
warm_up(ObserveSettings(), bits)
print("occam.device.simulator" in sys.modules, compiled())

from occam.device.simulator.hardware import simulate

stack = simulate("mug", "key", seed=0)
if bits == 16:
    stack = replace(stack, frames=stack.frames * np.uint16(257), ambient=stack.dark * np.uint16(257))
shaken = np.stack([np.roll(frame, 3 * (index % 2), axis=0) for index, frame in enumerate(stack.frames)])
*large, dark = (cv2.resize(frame, None, None, 3, 3) for frame in [*stack.frames, stack.dark])
for each in (stack, replace(stack, frames=shaken), replace(stack, frames=np.stack(large), ambient=dark)):
    occam.observe(each)
    needs_wider_ring(ObserveSettings(), each)
print(compiled())
"""


@pytest.mark.parametrize("bits", [8, pytest.param(16, marks=pytest.mark.slow)])
def test_no_scene_needs_a_kernel_that_warming_up_left_out(bits):
    simulator, warmed, used = subprocess.check_output([sys.executable, "-c", COUNT_KERNELS, str(bits)]).split()
    assert (simulator, used) == (b"False", warmed)
