"""Answers as CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import TextIO

from occam.host.job.answer import Answer

_ANSWER = "time_utc clock rig epoch seq source label score objects corrected quality errors lost unclean models pass"
_OBJECT = "object object_label object_score x y angle visible left top width height"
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
    shared = [own[column] if column in own else getattr(answer, column) for column in _ANSWER.split()]
    objects: list[Sequence[object]] = [
        (number, each.label, each.score, *each.centre, each.angle, each.visible, *each.box)
        for number, each in enumerate(answer.objects, 1)
    ]
    for cells in objects or [[None] * len(_OBJECT.split())]:
        yield list(map(_cell, [*shared, *cells]))


def write_csv(answers: Iterable[Answer], output: TextIO) -> None:
    """Write a heading, and then a row for each object of each answer."""
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(f"{_ANSWER} {_OBJECT}".split())
    writer.writerows(row for answer in answers for row in _rows(answer))
