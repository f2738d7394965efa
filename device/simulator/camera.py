"""A camera that sees whichever LED the simulated circuit has lit."""

from collections import deque
from collections.abc import Callable

import numpy as np

from occam.device.capture.camera import Frame
from occam.device.simulator.circuit import SimulatedCircuit
from occam.shared.stack import Flash

View = Callable[[Flash | None], np.ndarray]
"""What is before the lens: its picture under a flash, or under none."""


class SimulatedCamera:
    """A back end for `Camera`."""

    def __init__(self, circuit: SimulatedCircuit, view: View, *, exposure_us: float | None = None) -> None:
        self._circuit = circuit
        self._view = view
        self._exposure_us = exposure_us
        self._taken = 0
        self._unread: deque[Frame] = deque()

    def trigger(self) -> None:
        self._taken += 1
        self._unread.append(Frame(self._view(self._circuit.lit), self._taken, self._exposure_us))

    def read(self, timeout_s: float) -> Frame | None:
        return self._unread.popleft() if self._unread else None
