"""Answers as CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import TextIO

from occam.host.job.answer import Answer

_ANSWER = "time_utc clock rig epoch seq source label score objects corrected quality errors lost unclean models pass"
_OBJECT = "object object_label object_score x y angle visible left top width height"
_LATER_ANSWER = "part job version calibration failures note"
_LATER_OBJECT = "x_mm y_mm table_angle height_mm turned_over faults"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula. Some split at semicolons or tabs, so all text is quoted."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def _rows(answer: Answer) -> Iterator[list[object]]:
    """One for each object, or one with those cells empty if there is none."""
    moment = answer.utc_ns and datetime.fromtimestamp(0, UTC) + timedelta(microseconds=answer.utc_ns // 1000)
    own = {
        "time_utc": moment.isoformat(timespec="milliseconds") if moment else None,
        "objects": "; ".join(each.label for each in answer.objects),
        "quality": "; ".join(answer.quality),
        "errors": "; ".join(answer.errors),
        "models": "; ".join(f"{name} {digest}" for name, digest in answer.models.items()),
        "pass": answer.passed,
    }
    own["failures"] = "; ".join(each.message for each in answer.failures)
    shared, later = (
        [own[column] if column in own else getattr(answer, column) for column in columns.split()]
        for columns in (_ANSWER, _LATER_ANSWER)
    )
    for number, each in enumerate(answer.objects, 1):
        seen = number, each.label, each.score, *each.centre, each.angle, each.visible, *each.box
        table = (each.table.x, each.table.y, each.table.angle, each.table.height) if each.table else (None,) * 4
        yield list(map(_cell, [*shared, *seen, *later, *table, each.mirrored, "; ".join(map(str, each.faults))]))
    if not answer.objects:
        yield list(map(_cell, [*shared, *[None] * len(_OBJECT.split()), *later, *[None] * len(_LATER_OBJECT.split())]))


def write_csv(answers: Iterable[Answer], output: TextIO) -> None:
    """Write a heading, and then a row for each object of each answer."""
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(f"{_ANSWER} {_OBJECT} {_LATER_ANSWER} {_LATER_OBJECT}".split())
    writer.writerows(row for answer in answers for row in _rows(answer))
