"""Automatic exposure, from one stack to the next."""

import numpy as np

from occam.shared.stack import Stack

FIRST_GUESS_US, _SHORTEST_US = 4000.0, 20.0
# The brightest parts but for highlights should be at this share of white. Within the leeway nothing changes.
_TARGET, _LEEWAY, _PERCENTILE = 0.75, 1.2, 98
_MOST_STEP = 8


def better_exposure(stack: Stack, asked_us: float, longest_us: float) -> float:
    """The next exposure in microseconds, given a stack that was taken at `asked_us`.

    Pixels are taken to fill their type, as cameras' 8 and 16 bit formats do.
    """
    step = max(min(stack.shape) // 64, 1)
    bright = np.percentile(stack.frames[:, ::step, ::step].max(axis=0), _PERCENTILE) / np.iinfo(stack.frames.dtype).max
    # A clipped picture does not say by how much it is too bright.
    factor = 0.4 if bright > 0.98 else min(_TARGET / max(float(bright), 1e-6), _MOST_STEP)
    wanted = asked_us if 1 / _LEEWAY < factor < _LEEWAY else asked_us * factor
    return float(np.clip(round(wanted), _SHORTEST_US, longest_us))
