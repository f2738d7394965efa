"""The commands that a host gives to running rigs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Exit, Option, Typer

from occam.cli.console import UNWELL, plain, print_json, tell
from occam.cli.options import Json, Models, State
from occam.shared.errors import OccamError
from occam.shared.io.files import state_folder
from occam.shared.link.endpoints import DEFAULT_ENDPOINT
from occam.shared.link.protocol import Status

if TYPE_CHECKING:
    from occam.host.link.remote import Remote

commands = Typer()
rig_commands = Typer(no_args_is_help=True, description="Ask a running rig, by its paired name or loopback endpoint.")
commands.add_typer(rig_commands, name="rig")

Rig = Annotated[str, Argument(metavar="RIG")]
_STATUS_TIMEOUT_S, _UPGRADE_TIMEOUT_S, _MOST_AT_ONCE = 15, 120, 64


def _remote(rig: str, state: Path | None, timeout: float = 60) -> "Remote":
    from occam.host.link.remote import Remote

    return Remote(rig, state=state, timeout=timeout)


def _change(remote: "Remote", changes: Sequence[str], *, reset: bool = False) -> None:
    from occam.host.link.records import update_record

    remote.set(*changes, reset=reset)
    try:
        update_record(remote)
    except OccamError as error:
        tell(plain(f"it is changed, but this host's copy of its settings is not: {error}"))


def _described(status: Status) -> list[str]:
    heat = "temperature not reported, " if status.temperature_c is None else f"{status.temperature_c:.0f} °C, "
    heat += "under-voltage not reported, " * (status.throttled is None)
    discarded = ", ".join(f"{count} {kind}" for kind, count in status.discarded.items()) or "none"
    return [
        *(f"! {problem}" for problem in status.problems),
        f"{status.rate_hz:g} a second; {status.results} results, {status.failed} failed; stacks discarded: {discarded}",
        f"spool {status.spool_mb:g} MB, {max(status.backlogs.values(), default=0)} waiting, {status.dropped} dropped",
        f"{heat}{status.disk_free_mb} MB free, clock {'' if status.clock_synced else 'not '}synchronised",
        f"up {status.uptime_s / 3600:.1f} h; " + ", ".join(" ".join(pair) for pair in status.versions.items()),
        *([f"changed: {' '.join(status.changes)}"] if status.changes else []),
    ]


def report_status(remotes: Sequence["Remote"], *, as_json: bool) -> None:
    """Ask rigs for their status at once, and print each. Ends the command with status 1 if any is unwell."""
    well = True
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        for name, asked in [(remote.address.name, pool.submit(remote.status)) for remote in remotes]:
            try:
                fields, lines = msgspec.structs.asdict(asked.result()), _described(asked.result())
            except OccamError as error:
                fields, lines = {"problems": [str(error)]}, [f"! {error}"]
            well &= not fields["problems"]
            if as_json:
                print_json({"rig": name, "well": not fields["problems"], **fields})
            else:
                print(plain(f"{name}: {'UNWELL' if fields['problems'] else 'well'}"), *map(plain, lines), sep="\n  ")
    if not well:
        raise Exit(UNWELL)


@rig_commands.command()
def status(
    rigs: Annotated[list[str] | None, Argument(metavar="[RIG]...", description="[default: every paired rig]")] = None,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Say how rigs are. Exits with 1 if any is unwell or silent."""
    from occam.host.link.rigs import paired

    names = rigs or list(paired(state_folder(state))) or [DEFAULT_ENDPOINT]
    report_status([_remote(name, state, _STATUS_TIMEOUT_S) for name in names], as_json=as_json)


@rig_commands.command()
def trigger(
    rig: Rig,
    models: Models = None,
    part: Annotated[str | None, Option(metavar="ID", description="Your name for the part.")] = None,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Capture now, and print that result with the answer of the models, or else of a running agent.

    Exits with 1 if it could not be answered.
    """
    from occam.cli.tables import print_answers
    from occam.host.agent.model_set import ModelSet
    from occam.host.plc.client import Station

    remote, is_followed = _remote(rig, state), False
    station = Station(remote.address.name, state=state)
    with suppress(OccamError):
        is_followed = not models and bool(station.status())
    if is_followed:
        answer = station.trigger(part, timeout=60)
    else:
        model_set, result = ModelSet.read(models or ()), remote.trigger(part)
        answer = model_set.answer(result.blank_answer(), result.observation)
    print_answers([answer], as_json=as_json)
    if answer.errors:
        raise Exit(UNWELL)


@rig_commands.command("set")
def change(
    rig: Rig,
    changes: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", description="With none, list the settings.")
    ] = None,
    reset: Annotated[bool, Option("--reset", description="First drop all earlier changes.")] = False,
    state: State = None,
) -> None:
    """Change settings. They last across reboots, and are undone if capture then fails."""
    if changes or reset:
        _change(_remote(rig, state), changes or (), reset=reset)
    else:
        for key, value in _remote(rig, state).status().settings.items():
            print(plain(f"{key}={value}"))


@rig_commands.command()
def logs(rig: Rig, state: State = None) -> None:
    """Print the rig's recent log."""
    for entry in _remote(rig, state).logs():
        print(*map(plain, entry.splitlines()), sep="\n")


@rig_commands.command()
def stack(
    rig: Rig,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", description="A new folder.")],
    state: State = None,
) -> None:
    """Capture now, and save the raw frames."""
    from occam.shared.io.stacks import write_stack

    write_stack(_remote(rig, state).stack(), output)
    tell(f"saved {output}")


@rig_commands.command()
def report(
    rig: Rig,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.zip", description="The file to write.")],
    state: State = None,
) -> None:
    """Gather its status, settings, log, a raw stack and checks on that, without keys, for a bug report."""
    from occam.host.link.report import write_report

    for missing in write_report(_remote(rig, state), output):
        tell(plain(missing))
    tell(f"saved {output}; it has pictures of whatever is before the camera")


@rig_commands.command()
def compare(
    rigs: Annotated[list[str] | None, Argument(metavar="[RIG]...", description="[default: all paired]")] = None,
    state: State = None,
) -> None:
    """Print the settings and versions in which rigs differ. Exits with 1 if there are any."""
    from occam.host.link.rigs import paired

    if len(names := list(dict.fromkeys(rigs or paired(state_folder(state))))) < 2:
        raise OccamError("give two rigs or more to compare")
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        statuses = list(pool.map(lambda rig: _remote(rig, state, _STATUS_TIMEOUT_S).status(), names))
    own = [each.settings | each.versions for each in statuses]
    differing = [
        key
        for key in dict.fromkeys(key for each in own for key in each)
        if any(each.get(key) != own[0].get(key) for each in own)
    ]
    for key in differing:
        print(
            plain(
                f"{key:26} " + "  ".join(f"{name}: {each.get(key, '-')}" for name, each in zip(names, own, strict=True))
            )
        )
    if differing:
        raise Exit(UNWELL)


@rig_commands.command()
def copy(source: Rig, targets: Annotated[list[str], Argument(metavar="TO...")], state: State = None) -> None:
    """Give other rigs this one's settings. Each is tried with a capture, and undone if that fails."""
    wanted = _remote(source, state).status().settings
    for target in (_remote(each, state) for each in targets):
        own = target.status().settings
        changes = [f"{key}={value}" for key, value in wanted.items() if own.get(key, value) != value]
        _change(target, changes)
        tell(plain(f"{target.address.name}: {' '.join(changes) or 'has them already'}"))


@rig_commands.command()
def upgrade(
    wheel: Annotated[Path, Argument(metavar="WHEEL", description="From `make wheel`.")],
    rigs: Annotated[list[str] | None, Argument(metavar="[RIG]...", description="The first is tried first.")] = None,
    every: Annotated[bool, Option("--all", description="Every paired rig, after any that are named.")] = False,
    state: State = None,
) -> None:
    """Upgrade one rig, and then the rest. One that fails its trial goes back. Exits with 1 unless all are upgraded."""
    from occam.host.link.rigs import paired
    from occam.host.link.upgrade import Wheel, upgrade_rigs

    remotes = [
        _remote(rig, state, _UPGRADE_TIMEOUT_S)
        for rig in [*(rigs or ()), *(paired(state_folder(state)) if every else ())]
    ]
    if not remotes:
        raise OccamError("name the rigs to upgrade, or give --all for every paired one")
    well, each_once = True, list({each.address.name: each for each in remotes}.values())
    for outcome in upgrade_rigs(each_once, Wheel.read(wheel), lambda news: tell(plain(news))):
        well &= outcome.upgraded
        print(plain(f"{outcome.rig}: {'' if outcome.upgraded else 'NOT UPGRADED: '}{outcome.said}"), flush=True)
    if not well:
        raise Exit(UNWELL)
