"""The commands for a host's named jobs, and for triggering its agent."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from occam.cli.console import UNWELL, plain, print_json, tell
from occam.cli.options import Json, ModelFile, RigName, State
from occam.shared.errors import OccamError
from occam.shared.io.files import state_folder

if TYPE_CHECKING:
    from occam.host.teaching.library import JobLibrary

commands = Typer()
jobs = Typer(no_args_is_help=True, description="The jobs that this host keeps, by name and number.")
commands.add_typer(jobs, name="job")

Named = Annotated[str, Argument(metavar="JOB", description="Its name or number.")]
Number = Annotated[int | None, Option(metavar="N", description="For a PLC [default: the least free one].")]


def _library(state: Path | None) -> "JobLibrary":
    from occam.host.teaching.library import JobLibrary

    return JobLibrary(state_folder(state))


@commands.command()
def trigger(
    part: Annotated[str | None, Option(metavar="ID", description="Your name for the part.")] = None,
    rig: RigName = None,
    on_edge: Annotated[bool, Option("--on-edge", description="Capture at the input pin's next edge.")] = False,
    timeout: Annotated[
        float | None, Option(ge=0.01, le=120, metavar="SECONDS", description="[default: the agent's]")
    ] = None,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Ask the running agent for one capture's answer. Exits with 1 unless it passes."""
    from occam.cli.tables import print_answers
    from occam.host.plc.client import Station

    print_answers(
        [answer := Station(rig, state=state).trigger(part, timeout=timeout, on_edge=on_edge)], as_json=as_json
    )
    if not answer.passed:
        raise Exit(UNWELL)


@jobs.command("list")
def list_jobs(state: State = None, as_json: Json = False) -> None:
    """Print each job's number, versions and rigs."""
    library = _library(state)
    for job in library.all():
        rigs = [rig for rig, given in library.catalogue().rigs.items() if given.job == job.name]
        versions = [each.number for each in job.models.versions()]
        if as_json:
            print_json(
                {"number": job.number, "name": job.name, "version": job.models.live, "versions": versions, "rigs": rigs}
            )
        else:
            live = f"version {job.models.live} of {len(versions)}" if job.models.live else "not trained"
            print(plain(f"{job.number:5}  {job.name:24} {live:20} {', '.join(rigs)}"))


@jobs.command()
def add(
    name: Annotated[str, Argument(metavar="NAME")], model: ModelFile, number: Number = None, state: State = None
) -> None:
    """Keep a job's file under a name. If there is such a job, this is its next version, and goes live."""
    from occam.host.job.job import Job
    from occam.host.models.file import as_model

    library, trained = _library(state), as_model(model, Job)
    if library.has(name) and number not in (None, library.get(name).number):
        raise OccamError(f"{name} has the number {library.get(name).number}; leave --number out")
    with nullcontext(library.get(name)) if library.has(name) else library.creating(name, number) as job:
        job.models.publish(trained)
    tell(f"{job.name} is job {job.number}, at version {job.models.live}")


@jobs.command()
def use(
    job: Named,
    rig: RigName = None,
    version: Annotated[int | None, Option(ge=1, metavar="N", description="Put this version of it live.")] = None,
    state: State = None,
) -> None:
    """Give a rig a job. Once this has ended, no answer comes from the old one."""
    from occam.host.link.rigs import address_of, only_rig
    from occam.host.plc.client import NoAgentError, Station
    from occam.host.teaching.library import DEFAULT

    library = _library(state)
    named = library.get(job)
    if not (trained := named.models.job(version)) and named.name != DEFAULT:
        raise OccamError(f"{named.name} has not been trained")
    if trained and version:
        named.models.publish(trained)
    try:
        Station(rig and address_of(rig, state).name, state=state).use(named.name)
    except NoAgentError:
        library.assign(address_of(rig or only_rig(library.state), state).name, named.name)
    tell(f"the rig runs {named.name}")


@jobs.command()
def remove(job: Named, state: State = None) -> None:
    """Take a job off the list."""
    tell(f"its files are kept in {_library(state).remove(job)}")


@jobs.command("export")
def export_job(
    job: Named,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.zip", description="The file to write.")],
    state: State = None,
) -> None:
    """Write a job with its rules and samples to one file."""
    from occam.host.teaching import exchange

    exchange.export_job(_library(state).get(job), output)


@jobs.command("import")
def import_job(
    file: Annotated[Path, Argument(metavar="FILE.zip")],
    name: Annotated[str | None, Option("--name", metavar="NAME", description="[default: its own]")] = None,
    number: Number = None,
    state: State = None,
) -> None:
    """Add a job that another host exported."""
    from occam.host.teaching import exchange

    job = exchange.import_job(file, _library(state), name, number)
    tell(f"{job.name} is job {job.number}")
