"""A job's rules, which say what passes. docs/inspection.md explains each."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from occam.host.models.findings import EMPTY, UNKNOWN, Failure, SceneObject, is_blind
from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import parse_toml, read_text
from occam.shared.limits import MAX_TOML_BYTES
from occam.shared.settings import Table

type Number = Annotated[float, Meta(ge=-1e6, le=1e6)]
type Range = tuple[Number, Number]
type Count = Annotated[int, Meta(ge=0)]
type Extent = Annotated[float, Meta(gt=0, le=1e6)]
type Region = tuple[Number, Number, Extent, Extent]

MAX_RULES_BYTES = 64 << 10


class Expectation(Table, frozen=True):
    """One `[[expect]]` table: what must hold for the objects of a label, or for those of them in a region."""

    label: str
    # msgspec crashes the interpreter if a number with limits shares a union with a tuple.
    count: int | tuple[Count, Count] | None = None
    region: Region | None = None
    region_mm: Region | None = None
    angle: Range | None = None
    turned_over: bool | None = None
    length: Range | None = None
    width: Range | None = None
    holes: tuple[Range, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.count, int) and self.count < 0:
            raise ValueError("a count cannot be negative")
        for each in (self.count, self.length, self.width, *self.holes):
            if isinstance(each, tuple) and each[0] > each[1]:
                raise ValueError(f"the range {list(each)} must run from low to high")

    def covers(self, found: SceneObject) -> bool:
        """Whether an object is one that it speaks of."""
        places = (
            (self.region, found.centre),
            (self.region_mm, (found.table.x, found.table.y) if found.table else (math.nan,) * 2),
        )
        return found.label == self.label and all(
            not box or (0 <= x - box[0] <= box[2] and 0 <= y - box[1] <= box[3]) for box, (x, y) in places
        )

    def _broken_by(self, found: SceneObject) -> Iterator[tuple[str, str]]:
        """The name of each limit that an object breaks, and how."""
        table = found.table
        if self.angle:
            angle, turn = (table.angle, table.symmetry) if table else (found.angle or 0, 360)
            low, high = self.angle
            if turn and (angle - low) % turn > (high - low if high >= low else (high - low) % 360):
                yield "angle", f"lies at {angle:.1f} degrees, not {low:g} to {high:g}"
        if self.turned_over not in (None, found.mirrored):
            yield (
                "side",
                {True: "lies turned over", False: "is not turned over", None: "rests in no taught way"}[found.mirrored],
            )
        holes = [*(table.holes if table else ()), *[None] * len(self.holes)]
        sizes = [("length", self.length, table and table.length), ("width", self.width, table and table.width)]
        for name, limits, size in sizes + [
            (f"hole {n}", *own) for n, own in enumerate(zip(self.holes, holes, strict=False), 1)
        ]:
            if limits and not (size and limits[0] <= size <= limits[1]):
                measured = f"of {size:.2f} mm, not" if size else "that cannot be measured, but must be"
                yield name, f"has a {name} {measured} {limits[0]:g} to {limits[1]:g}"

    def failures(self, objects: Sequence[SceneObject]) -> Iterator[Failure]:
        """How the objects break it. They are numbered from 1."""
        own = [(number, each) for number, each in enumerate(objects, 1) if self.covers(each)]
        if self.count is not None:
            low, high = self.count if isinstance(self.count, tuple) else (self.count, self.count)
            if not low <= len(own) <= high:
                wanted, box = f"{low}" if low == high else f"{low} to {high}", self.region or self.region_mm
                where = f" in the region [{', '.join(f'{each:g}' for each in box)}]" if box else ""
                yield Failure(f"{self.label}: count", f"there must be {wanted} of {self.label}{where}, not {len(own)}")
        for number, each in own:
            for name, how in self._broken_by(each):
                yield Failure(f"{self.label}: {name}", f"{self.label} (object {number}) {how}")


class PickPoint(Table, frozen=True):
    """One `[[pick]]` table: where to take an object that rests in a `way`, in mm and degrees in its own frame.

    The gripper's jaws open to `width` along `angle`, and each finger is `finger` square. With no width, it is a cup.
    """

    label: str
    x: Number = 0.0
    y: Number = 0.0
    angle: Number = 0.0
    way: Count = 0
    width: Annotated[float, Meta(ge=0, le=1e4)] = 0.0
    finger: Annotated[float, Meta(gt=0, le=1e4)] = 8.0


class Rules(Table, frozen=True):
    """A whole file of rules."""

    tolerance_mm: Annotated[float, Meta(gt=0)] | None = None
    strangers: bool = False
    others: bool = False
    expect: tuple[Expectation, ...] = ()
    pick: tuple[PickPoint, ...] = ()

    @property
    def need_millimetres(self) -> bool:
        """Whether they can be judged only with a calibration."""
        limits = any(each.region_mm or each.length or each.width or each.holes for each in self.expect)
        return limits or bool(self.pick) or self.tolerance_mm not in (None, math.inf)

    def check_labels(self, labels: Sequence[str]) -> None:
        """Refuse a rule about a class that was not taught."""
        for label in (each.label for rules in (self.expect, self.pick) for each in rules):
            if label not in labels:
                raise OccamError(f"a rule names {label!r}, but the job knows only {', '.join(labels)}")

    def failures(self, objects: Sequence[SceneObject], quality: Mapping[str, str]) -> list[Failure]:
        """Every reason for which a scene does not pass; none if it does."""
        failures = [Failure(flag, advice) for flag, advice in quality.items()]
        if is_blind(quality):
            return failures
        counted = [each for each in self.expect if each.count is not None]
        if not counted and not any(each.label != UNKNOWN or not self.strangers for each in objects):
            failures.append(Failure(EMPTY, "no taught object is in view"))
        for number, each in enumerate(objects, 1):
            name = f"{each.label} (object {number})"
            failures += [Failure(f"{each.label}: {fault.kind}", f"{name} is faulty: {fault}") for fault in each.faults]
            if each.label == UNKNOWN and not self.strangers:
                failures.append(Failure("stranger", f"object {number} is nothing that was taught"))
            elif each.label != UNKNOWN and counted and not (self.others or any(rule.covers(each) for rule in counted)):
                failures.append(Failure(f"{each.label}: unwanted", f"{name} is counted by no rule"))
        return failures + [failure for rule in self.expect for failure in rule.failures(objects)]


@lru_cache(maxsize=64)
def parse_rules(text: str) -> Rules:
    """The rules in a TOML text. An empty one gives the defaults."""
    if len(text) > MAX_RULES_BYTES:
        raise OccamError(f"the rules are past the limit of {MAX_RULES_BYTES >> 10} KiB")
    return parse_toml(text.removeprefix("\ufeff"), Rules)


def read_rules(path: Path) -> str:
    """The text of a file of rules, after checking it."""
    text = read_text(path, MAX_TOML_BYTES)
    with error_context(path):
        # A failed save leaves one, which would let every count pass.
        if not text.strip():
            raise OccamError("is empty; to have no rules, write a comment in it")
        parse_rules(text)
    return text


def with_pick(text: str, pick: PickPoint) -> str:
    """Rules with this pick point, in place of any for the same class and way. Comments are kept."""
    import tomlkit

    document = tomlkit.parse(text)
    others = [
        each for each in document.pop("pick", ()) if (each["label"], each.get("way", 0)) != (pick.label, pick.way)
    ]
    document["pick"] = tables = tomlkit.aot()
    for each in (*others, msgspec.to_builtins(pick)):
        tables.append(dict(each))
    return document.as_string()
