"""Answers as CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import TextIO

from occam.host.answers import Answer

_COLUMNS = (
    "time_utc clock rig epoch seq source label score objects detections corrected quality errors lost unclean models"
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula. Some split at semicolons or tabs, so all text is quoted."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def _row(answer: Answer) -> list[object]:
    moment = answer.utc_ns and datetime.fromtimestamp(0, UTC) + timedelta(microseconds=answer.utc_ns // 1000)
    own = {
        "time_utc": moment.isoformat(timespec="milliseconds") if moment else None,
        "objects": "; ".join(each.label for each in answer.objects),
        "detections": "; ".join(
            f"{e.label} {e.score:.3f} at {e.centre[0]:g} {e.centre[1]:g}" for e in answer.detections
        ),
        "quality": "; ".join(answer.quality),
        "errors": "; ".join(answer.errors),
        "models": "; ".join(f"{name} {digest}" for name, digest in answer.models.items()),
    }
    return [_cell(own[column] if column in own else getattr(answer, column)) for column in _COLUMNS.split()]


def write_csv(answers: Iterable[Answer], output: TextIO) -> None:
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS.split())
    writer.writerows(map(_row, answers))
