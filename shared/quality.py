"""What was wrong with a capture, and what to change."""

import numpy as np

from occam.shared.stack import Stack

ADVICE = {
    "clipped": "much of the picture is clipped: shorten the exposure",
    "too_dark": "the picture is too dark: lengthen the exposure or move closer",
    "weak_flash": "the flashes add little to the ambient light: shade the scene or move closer",
    "truncated": "the scene has more contours than one observation holds: the weakest were left out",
}


def judge(stack: Stack) -> list[str]:
    """The keys of `ADVICE` that apply to a stack."""
    step = max(min(stack.shape) // 64, 1)
    brightest = stack.frames[:, ::step, ::step].max(axis=0) / stack.white
    ambient = 0 if stack.ambient is None else stack.ambient[::step, ::step] / stack.white
    faults = {
        "clipped": np.mean(brightest > 0.99) > 0.1,
        "too_dark": np.percentile(brightest, 99) < 0.08,
        "weak_flash": np.mean(brightest - ambient) < 0.15 * np.mean(brightest),
    }
    return [flag for flag, present in faults.items() if present]
