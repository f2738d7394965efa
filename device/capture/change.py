"""Capture on change: a stack is reported if the scene differs from the last one reported, and has come to rest."""

import numpy as np

from occam.shared.contours.quality import differ
from occam.shared.stack import Stack


class ChangeDetector:
    """Tells when the scene has changed since it was last reported, and has come to rest."""

    def __init__(self) -> None:
        self._reported: np.ndarray | None = None
        self._previous: np.ndarray | None = None

    def has_changed(self, stack: Stack, share: float) -> bool:
        """Whether this stack should be reported. `share` is how much of the picture must differ."""
        picture, previous, reported = stack.picture, self._previous, self._reported
        at_rest = previous is not None and previous.shape == picture.shape and not differ(previous, picture, share)
        return at_rest and (reported is None or reported.shape != picture.shape or differ(reported, picture, share))

    def update(self, stack: Stack, share: float) -> bool:
        """Remember the stack, and say whether it should be reported."""
        changed, self._previous = self.has_changed(stack, share), stack.picture.copy()
        if changed:
            self._reported = self._previous
        return changed
