"""Answers as rows for people. Rows are printed one by one, so a table can be live and still scroll and be piped."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from occam.cli.console import plain, print_json
from occam.host.job.answer import Answer
from occam.host.models.findings import EMPTY, Detection, LabelledObject, SceneObject, TablePose

if TYPE_CHECKING:
    from occam.host.models.classification.evaluation import Accuracy
    from occam.host.store.summary import Summary


def describe(found: Sequence[Detection | LabelledObject | SceneObject]) -> str:
    """Objects on one line, each as in `mug 0.93 [210, 88, 131, 104]`, and with a calibration its place."""

    def place(table: TablePose | None) -> str:
        return f" at {table.x:.1f}, {table.y:.1f} mm, {table.angle:.1f} degrees" if table else ""

    return (
        "  ".join(
            f"{each.label} {each.score:.2f} {[round(value) for value in each.box]}{place(getattr(each, 'table', None))}"
            for each in found
        )
        or "-"
    )


def advice(notes: Iterable[str]) -> str:
    """What was wrong, to end a line with."""
    return "".join(f"  ! {each}" for each in notes)


def _row(answer: Answer) -> Text:
    verdict = {None: ("", ""), True: ("pass ", "green"), False: ("fail ", "red")}[answer.passed]
    gap = [f"{answer.lost} lost before this"] * bool(answer.lost) + ["some may be lost before this"] * answer.unclean
    notes = dict.fromkeys(
        [
            *gap,
            *answer.errors,
            *answer.quality.values(),
            *(each.message for each in answer.failures if each.cause != EMPTY),
        ]
    )
    return Text.assemble(
        (plain(f"{answer.rig:8} {answer.seq:4}  {answer.part or answer.source:24} "), "dim"),
        (plain(f"{answer.corrected or answer.label or '-':15} "), "bold green"),
        verdict,
        (plain(describe(answer.objects)), "cyan"),
        *((plain(f"  ! {note}"), "yellow") for note in notes),
    )


def print_answers(answers: Iterable[Answer], *, as_json: bool) -> None:
    """Print each answer as it comes, as a table's row or as JSON."""
    console = Console(soft_wrap=True)
    for index, answer in enumerate(answers):
        if as_json:
            print_json(answer)
            continue
        if index == 0:
            heading = f"{'rig':8} {'seq':>4}  {'source':24} {'label':15} objects: score [x, y, width, height]"
            console.print(Text(heading, "bold"))
        console.print(_row(answer))


def print_accuracies(accuracies: Mapping[str, "Accuracy"]) -> None:
    """Print each method's accuracy, and the last one's confusion matrix."""
    for method, accuracy in accuracies.items():
        print(f"{method:8} {accuracy.mean:5.1f} ± {accuracy.spread:.1f}")
    print(f"\nWhat {method} said (columns, by number) of each class (rows), over all splits")
    names = [f"{number:2} {plain(label)}" for number, label in enumerate(accuracy.confusion, 1)]
    width = max(map(len, names))
    print(" " * width + "".join(f"{number + 1:5}" for number in range(len(names))))
    for name, row in zip(names, accuracy.confusion.values(), strict=True):
        print(name.ljust(width) + "".join(f" {count or '.':>4}" for count in row.values()))


def print_summary(summary: "Summary") -> None:
    """Print yield by period in local time, and the commonest causes."""
    print(f"{'from':19} {'answers':>9} {'passed':>9} {'failed':>9} {'yield':>7}")
    rows = [
        (f"{datetime.fromtimestamp(each.start_ns // 10**9):%F %T}", each) for each in summary.periods if each.answers
    ]
    for name, each in [*rows, ("in all", summary.total)]:
        share = "-" if each.share is None else f"{each.share:.1%}"
        print(f"{name:19} {each.answers:9} {each.passed:9} {each.failed:9} {share:>7}")
    print("\ncauses" if summary.causes else "\nno causes of failure")
    for cause, count in summary.causes.items():
        print(plain(f"{count:9}  {cause}"))
