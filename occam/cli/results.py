"""The command that reads what the host agent stored."""

import sys
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from occam.cli.options import Cluster, Json, State
from occam.shared.errors import OccamError
from occam.shared.io.files import state_folder

commands = Typer()


def _nanoseconds(text: str, option: str) -> int:
    try:
        return round(datetime.fromisoformat(text).timestamp() * 1e6) * 1000
    except (ValueError, OverflowError) as error:
        raise OccamError(f"{option} cannot be {text!r}; write it like 2030-01-31 or 2030-01-31T14:30Z") from error


@commands.command()
def results(
    state: State = None,
    rig: Annotated[str | None, Option(metavar="NAME", description="Only this rig's.")] = None,
    label: Annotated[str | None, Option(metavar="NAME", description="Only those that name this.")] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", description="From this ISO time; local, unless it says.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", description="Up to this time.")] = None,
    as_json: Json = False,
    as_csv: Annotated[bool, Option("--csv", description="Print CSV, for a spreadsheet.")] = False,
    models: Annotated[
        list[Path] | None,
        Option("--model", metavar="FILE", description="Answer the stored observations anew; may be repeated."),
    ] = None,
    cluster: Cluster = None,
) -> None:
    """Print the answers that the host agent stored, oldest first."""
    from occam.cli.tables import print_answers
    from occam.host.outputs.spreadsheet import write_csv
    from occam.host.store.store import Filter, open_store

    if (as_json and as_csv) or (cluster and not models):
        raise OccamError("give either --json or --csv" if as_json and as_csv else "--cluster is for use with --model")
    times = {f"{end}_ns": _nanoseconds(text, f"--{end}") for end, text in (("since", since), ("until", until)) if text}
    chosen = Filter(rig, label, **times)
    with ExitStack() as stack:
        store = stack.enter_context(open_store(state_folder(state), create=False))
        if models:
            from occam.host.agent.registry import model_set_of
            from occam.host.agent.rerun import rerun
            from occam.host.cluster import workers_at

            answers = rerun(store, chosen, model_set_of(models), stack.enter_context(workers_at(cluster)))
        else:
            answers = (stored.answer for stored in store.stored(chosen))
        if as_csv:
            # Without the signature, Excel reads names in the local code page.
            sys.stdout.write("\ufeff")
            write_csv(answers, sys.stdout)
        else:
            print_answers(answers, as_json=as_json)
