"""The commands that keep running: the demo, the device and the host agent; and what the agent stored."""

import itertools
import signal
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from occam.cli.console import tell, timed_progress
from occam.cli.options import Changes, Count, Json, Preset, Seed, State, state_folder
from occam.shared.errors import OccamError
from occam.shared.protocol import DEFAULT_ENDPOINT

commands = Typer()
device = Typer(no_args_is_help=True, help="The program on the rig.")
host = Typer(no_args_is_help=True, help="The agent that follows rigs.")
commands.add_typer(device, name="device")
commands.add_typer(host, name="host")

_SIMULATED_RATE = 5.0


@commands.command()
def demo(count: Count = None, as_json: Json = False) -> None:
    """Train on a simulated rig, then watch it recognise new scenes."""
    from occam.demo import run_demo

    run_demo(count, as_json=as_json, progress=timed_progress())


@device.command("run")
def run_device(
    simulate: Annotated[bool, Option("--simulate", help="Capture generated scenes.")] = False,
    replay: Annotated[Path | None, Option(metavar="DIR", help="Capture the stacks under this folder.")] = None,
    listen: Annotated[str, Option(metavar="ENDPOINT", help="Where hosts connect.")] = DEFAULT_ENDPOINT,
    state: State = None,
    rate: Annotated[
        float | None, Option(metavar="HZ", help="Stacks a second [default: 5 simulated, else all it can].")
    ] = None,
    count: Annotated[int | None, Option(min=1, metavar="N", help="Capture this many, then only serve.")] = None,
    seed: Seed = 0,
    preset: Preset = "default",
    changes: Changes = None,
) -> None:
    """Capture stacks, find their contours and features, and serve them until stopped."""
    from occam.device.identity import rig_name
    from occam.device.run import run
    from occam.device.server import Server
    from occam.device.sources import replayed_shots, simulated_shots
    from occam.device.spool import Spool
    from occam.shared.observe_settings import OBSERVE_PRESETS
    from occam.shared.settings import choose

    if simulate == (replay is not None):
        raise OccamError("give either --simulate or --replay DIR")
    if rate is not None and not rate >= 1e-6:
        raise OccamError(f"--rate cannot be {rate:g}; give a number of stacks a second above zero")
    settings = choose(OBSERVE_PRESETS, preset, changes or ())
    shots = replayed_shots(replay, loop=count is not None) if replay else simulated_shots(seed)
    spool, name = Spool(), rig_name(state_folder(state))
    with Server(spool, listen, name) as server:
        tell(f"{name} is listening on {server.endpoint}")
        pace = rate or (_SIMULATED_RATE if simulate else None)
        tell(f"captured {run(itertools.islice(shots, count), settings, spool, server.announce, pace)}; still serving")
        while True:
            signal.pause()


@host.command("run")
def run_host(
    rig: Annotated[list[str], Option(metavar="ENDPOINT", help="A rig to follow; may be repeated.")],
    model: Annotated[list[Path] | None, Option(metavar="FILE", help="A model to run; may be repeated.")] = None,
    state: State = None,
    as_json: Json = False,
    count: Count = None,
) -> None:
    """Follow rigs, run a classifier and any detectors on each result, and print and store the answers."""
    from occam.cli.tables import print_answers
    from occam.host.agent import run_agent
    from occam.host.answers import Models
    from occam.host.model_file import load_model
    from occam.shared.files import printable

    models = Models({printable(path): load_model(path) for path in model or ()})
    with closing(run_agent(rig, models, state_folder(state))) as answers:
        print_answers(itertools.islice(answers, count), as_json=as_json)


@commands.command()
def results(state: State = None, as_json: Json = False) -> None:
    """Print the answers that the host agent stored, oldest first."""
    from occam.cli.tables import print_answers
    from occam.host.store import open_store

    with open_store(state_folder(state), create=False) as store:
        print_answers(store.answers(), as_json=as_json)
