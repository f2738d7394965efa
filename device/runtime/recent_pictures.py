"""The whole pictures of the latest results, which a host asks for when a part has failed."""

import threading

import numpy as np

from occam.shared.image import to_jpeg

_MOST_BYTES = 32 << 20


class RecentPictures:
    """Pictures by their results' `seq`. Any thread may call it."""

    def __init__(self) -> None:
        self._pictures: dict[int, np.ndarray] = {}
        self._bytes, self._lock = 0, threading.Lock()

    def add(self, seq: int, picture: np.ndarray) -> None:
        """Keep an (H, W) uint8 picture, in place of the oldest."""
        with self._lock:
            while self._pictures and self._bytes + picture.nbytes > _MOST_BYTES:
                self._bytes -= self._pictures.pop(next(iter(self._pictures))).nbytes
            self._pictures[seq], self._bytes = picture, self._bytes + picture.nbytes

    def jpeg(self, seq: int) -> bytes:
        """One of them, or nothing if it has gone."""
        picture = self._pictures.get(seq)
        return b"" if picture is None else to_jpeg(picture, longest_side=max(picture.shape), quality=88)
