import subprocess
import sys

STOPPED_AGAIN_AND_AGAIN = """
import random, signal, time
from typing import NamedTuple
import numba, numpy as np
from occam.shared.compute.stopping import stop_on

class Pair(NamedTuple):
    first: np.ndarray
    second: np.ndarray

swapped = numba.njit(nogil=True)(lambda pair: (Pair(pair.second.copy(), pair.first.copy()), np.zeros(2)))
pair, stops = swapped(Pair(np.ones(2), np.ones(2)))[0], 0
stop_on([signal.SIGALRM])
random.seed(0)
for _ in range(300):
    try:
        deadline = time.monotonic() + 20
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 1e-3))
        while time.monotonic() < deadline:
            swapped(pair)
        break
    except SystemExit:
        stops += 1
print(stops)
"""


def test_a_signal_that_comes_as_a_kernel_starts_or_returns_stops_the_program_cleanly():
    done = subprocess.run(
        [sys.executable, "-P", "-c", STOPPED_AGAIN_AND_AGAIN], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout.strip()) == (0, "300"), done.stderr
