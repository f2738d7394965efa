"""The command that reads what the host agent stored."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from occam.cli.options import Cluster, Json, State
from occam.shared.errors import OccamError

commands = Typer()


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
    import occam
    from occam.cli.tables import print_answers
    from occam.host.outputs.spreadsheet import write_csv

    if (as_json and as_csv) or (cluster and not models):
        raise OccamError("give either --json or --csv" if as_json and as_csv else "--cluster is for use with --model")
    answers = occam.read_results(
        state, rig=rig, label=label, since=since, until=until, models=models or (), cluster=cluster
    )
    if as_csv:
        # Without the signature, Excel reads names in the local code page.
        sys.stdout.write("\ufeff")
        write_csv(answers, sys.stdout)
    else:
        print_answers(answers, as_json=as_json)
