"""The command that reads what the host agent stored."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from occam.cli.console import print_json
from occam.cli.options import Cluster, Json, State
from occam.shared.errors import OccamError
from occam.shared.io.files import state_folder

commands = Typer()

_PERIODS = 24


@commands.command()
def results(
    state: State = None,
    rig: Annotated[str | None, Option(metavar="NAME", description="Only this rig's.")] = None,
    label: Annotated[str | None, Option(metavar="NAME", description="Only those that name this.")] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", description="From this ISO time; local, unless it says.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", description="Up to this time.")] = None,
    passed: Annotated[
        bool | None, Option("--pass/--fail", description="Only those that passed, or that did not.")
    ] = None,
    pinned: Annotated[bool, Option("--pinned", description="Only those that are pinned.")] = False,
    summary: Annotated[
        bool, Option("--summary", description="Print yield over time, and the commonest causes.")
    ] = False,
    as_json: Json = False,
    as_csv: Annotated[bool, Option("--csv", description="Print CSV, for a spreadsheet.")] = False,
    models: Annotated[
        list[Path] | None,
        Option("--model", metavar="FILE", description="Answer the stored observations anew; may be repeated."),
    ] = None,
    cluster: Cluster = None,
) -> None:
    """Print the answers that the host agent stored, oldest first."""
    import occam
    from occam.cli.tables import print_answers
    from occam.host.outputs.spreadsheet import write_csv

    if (as_json and as_csv) or (cluster and not models):
        raise OccamError("give either --json or --csv" if as_json and as_csv else "--cluster is for use with --model")
    if summary:
        if as_csv or models:
            raise OccamError("--summary goes with neither --csv nor --model")
        from occam.cli.tables import print_summary
        from occam.host.agent.history import filter_of
        from occam.host.store.store import open_store
        from occam.host.store.summary import summarise

        with open_store(state_folder(state), create=False) as store:
            found = summarise(store, filter_of(rig, label, since, until, passed=passed, pinned=pinned), _PERIODS)
        (print_json if as_json else print_summary)(found)
        return
    answers = occam.read_results(
        state,
        rig=rig,
        label=label,
        since=since,
        until=until,
        passed=passed,
        pinned=pinned,
        models=models or (),
        cluster=cluster,
    )
    if as_csv:
        # Without the signature, Excel reads names in the local code page.
        sys.stdout.write("\ufeff")
        write_csv(answers, sys.stdout)
    else:
        print_answers(answers, as_json=as_json)
