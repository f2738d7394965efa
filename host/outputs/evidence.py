"""Keeps a whole picture of each answer that failed or is doubtful, with what was found drawn on it."""

import math
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import cv2

from occam.host.job.answer import Answer
from occam.host.job.drawing import draw_objects, scene_page
from occam.host.link.remote import Remote
from occam.host.models.findings import EMPTY
from occam.host.store.store import Store, Stored
from occam.shared.errors import OccamError
from occam.shared.image import from_jpeg, in_colour
from occam.shared.link.protocol import Cursor
from occam.shared.observation.observation import Observation

_DOUBTFUL_SCORE = 0.7
_AGAIN_AFTER_S = 10.0


def needs_evidence(answer: Answer) -> bool:
    """A table that is merely empty needs none."""
    doubtful = any(each.score < _DOUBTFUL_SCORE for each in answer.objects) and answer.passed is not None
    return doubtful or any(each.cause != EMPTY for each in answer.failures)


def evidence_of(answer: Answer, observation: bytes | None, whole: bytes = b"") -> bytes | None:
    """A JPEG of the answer over the rig's `whole` picture, or else over the observation's enlarged preview."""
    if whole:
        page = in_colour(from_jpeg(whole))
    elif observation:
        page = scene_page(Observation.from_bytes(observation))
    else:
        return None
    draw_objects(page, answer.objects)
    return cv2.imencode(".jpg", page, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


class Evidence:
    """A `Sink` that fetches pictures from the rigs while they still have them, and keeps up to `most_mb`."""

    name = "evidence"

    def __init__(self, remote_of: Callable[[Answer], Remote | None], most_mb: float) -> None:
        self._remote_of, self._most_bytes = remote_of, most_mb * 1e6
        self._silent_until: dict[str, float] = {}

    def _whole(self, answer: Answer) -> bytes:
        if time.monotonic() < self._silent_until.get(answer.rig, -math.inf) or not (remote := self._remote_of(answer)):
            return b""
        try:
            return remote.picture(Cursor(answer.epoch, answer.seq))
        except OccamError:
            self._silent_until[answer.rig] = time.monotonic() + _AGAIN_AFTER_S
            return b""

    def send(self, answers: Sequence[Stored], store: Store) -> None:
        """Store the pictures. One that is damaged, or that the disk has no room for, is passed over."""
        for each in answers:
            if needs_evidence(each.answer) and not each.has_evidence:
                with suppress(OccamError, sqlite3.DatabaseError):
                    if jpeg := evidence_of(each.answer, store.observation(each.id), self._whole(each.answer)):
                        store.add_evidence(each.id, jpeg, self._most_bytes)

    def close(self) -> None:
        """Do nothing, since it holds nothing open."""
