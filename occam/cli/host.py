"""The commands that run the host agent and the demo, and that pair a host with rigs."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Exit, Option, Typer

from occam.cli.console import UNWELL, plain, print_json, tell, timed_progress
from occam.cli.options import CalibrationFile, Count, Json, Models, State
from occam.shared.errors import OccamError
from occam.shared.io.files import state_folder
from occam.shared.link.endpoints import DEFAULT_ENDPOINT

commands = Typer()
host = Typer(no_args_is_help=True, description="The agent that follows rigs.")
commands.add_typer(host, name="host")

Web = Annotated[
    str | None, Option(metavar="ADDRESS", description="Where the page is served, or off [default: 127.0.0.1:5580].")
]

Allow = Annotated[
    list[str] | None, Option(metavar="IP", description="A controller's address or network; may be repeated.")
]
Replace = Annotated[bool, Option("--replace", description="Take the place of the paired rig of that name.")]


@commands.command()
def demo(count: Count = None, as_json: Json = False, web: Web = None) -> None:
    """Train on a simulated rig, then watch it recognise new scenes, here and in a browser."""
    from occam.demo import run_demo

    run_demo(count, as_json=as_json, web=web, progress=timed_progress())


@host.command("run")
def run_host(
    rigs: Annotated[
        list[str] | None,
        Option("--rig", metavar="RIG", description="A name or endpoint; may be repeated [default: all paired]."),
    ] = None,
    models: Models = None,
    config_file: Annotated[
        Path | None, Option("--config", metavar="FILE", description="Rigs, models and outputs.")
    ] = None,
    state: State = None,
    as_json: Json = False,
    count: Count = None,
    web: Web = None,
    calibration: CalibrationFile = None,
    text: Annotated[str, Option(metavar="ADDRESS", description="Serve robots lines of text here.")] = "",
    modbus: Annotated[str, Option(metavar="ADDRESS", description="Serve PLCs Modbus TCP here.")] = "",
    allow: Allow = None,
) -> None:
    """Follow rigs, run models on each result, print and store the answers, and serve the web page."""
    from msgspec.structs import replace

    from occam.cli.tables import print_answers
    from occam.host.agent.agent import open_agent
    from occam.host.agent.backup import note_files_in_use
    from occam.host.agent.config import FollowedRig, HostConfig, ModelConfig, read_host_config
    from occam.host.link.rigs import paired

    config, folder = read_host_config(config_file) if config_file else HostConfig(), state_folder(state)
    followed = [*config.rig, *map(FollowedRig, rigs or ())] or list(
        map(FollowedRig, paired(folder) or [DEFAULT_ENDPOINT])
    )
    everywhere = [ModelConfig(str(path)) for path in models or ()]
    if calibration and len(followed) > 1:
        raise OccamError("a calibration is of one rig; give each its own with `occam calibrate --rig`")
    config = replace(
        config,
        rig=[
            replace(rig, model=rig.model + everywhere, calibration=str(calibration or rig.calibration))
            for rig in followed
        ],
        web=web or config.web,
        text=text or config.text,
        modbus=modbus or config.modbus,
        allow=[*config.allow, *(allow or ())],
    )
    with ExitStack() as stack:
        agent = stack.enter_context(open_agent(config, folder))
        agent.watch(*([config_file] if config_file else ()))
        models_and_calibrations = [
            each for rig in config.rig for each in (rig.calibration, *(m.file for m in rig.model))
        ]
        note_files_in_use(folder, [config_file or "", config.data, *models_and_calibrations])
        if config.web != "off":
            from occam.host.web.server import serving_page

            tell(f"the page is at {stack.enter_context(serving_page(agent, config, folder))}")
        print_answers(agent.answers(count), as_json=as_json)


@host.command()
def pair(
    name: Annotated[str, Argument(metavar="NAME", description="What this host will call the rig.")],
    address: Annotated[str, Argument(metavar="ADDRESS", description="As in rig.local, or 10.0.0.7:5570.")],
    key: Annotated[str, Argument(metavar="KEY", description="As `occam device key` prints it.")],
    dials: Annotated[bool, Option("--dials", description="The rig dials, and ADDRESS is this host's.")] = False,
    replace: Replace = False,
    state: State = None,
) -> None:
    """Remember a rig, and print the command that lets this host in."""
    from occam.host.link import rigs
    from occam.shared.link.keys import HOST_KEY, KeyPair

    rigs.check_free(state_folder(state), name, key, replace=replace)
    rigs.pair(state_folder(state), name, address, key, dials=dials)
    own_key = KeyPair.at(state_folder(state) / HOST_KEY).public
    tell(f"{name} is remembered; on the rig, run:")
    print(f"occam device allow {own_key}")
    if dials:
        for line in ("and add this to its rig.toml:", "[[dial]]", f'address = "{address}"', f'key = "{own_key}"'):
            tell(line)


@host.command()
def forget(name: Annotated[str, Argument(metavar="NAME")], state: State = None) -> None:
    """Forget a paired rig. Its stored results stay."""
    from occam.host.link import rigs

    rigs.forget(state_folder(state), name)


@host.command()
def alarms(
    history: Annotated[bool, Option("--history", description="The latest raisings and clearings.")] = False,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Print the alarms that the agent has raised and not cleared. Exits with 1 if there are any."""
    from occam.host.outputs.alarms.book import BOOK, AlarmBook

    if not (path := state_folder(state) / BOOK).exists():
        raise OccamError(f"{path.parent}: no agent has watched from here; give the --state folder of `occam host run`")
    book = AlarmBook(path)
    for alarm in book.since(0) if history else book.raised:
        if as_json:
            print_json(msgspec.structs.asdict(alarm))
        else:
            print(plain(f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(alarm.utc_ns / 1e9))}  {alarm.text}"))
    if book.raised:
        raise Exit(UNWELL)


@host.command()
def backup(
    file: Annotated[
        Path, Argument(metavar="FILE", description="The file to write. It holds keys, so keep it private.")
    ],
    observations: Annotated[bool, Option("--observations", description="With every stored picture.")] = False,
    state: State = None,
) -> None:
    """Copy this host's answers, jobs, samples, calibrations, keys and configuration. The agent may be running."""
    from occam.host.agent.backup import back_up

    back_up(state_folder(state), file, observations=observations)
    tell(f"saved {file}")


@host.command()
def restore(
    file: Annotated[Path, Argument(metavar="FILE", description="From `occam host backup`.")],
    replace: Annotated[bool, Option("--replace", description="Move aside the state that is there.")] = False,
    state: State = None,
) -> None:
    """Check a backup, and put it in a state folder."""
    from occam.host.agent import backup

    for note in backup.restore(file, state_folder(state), replace=replace):
        tell(plain(note))
    tell(f"restored to {state_folder(state)}")


@commands.command()
def provision(
    partition: Annotated[Path, Argument(metavar="BOOT_PARTITION", description="Where the flashed card's is mounted.")],
    name: Annotated[str, Option("--name", metavar="NAME", description="The rig will be NAME.local.")],
    config: Annotated[
        Path | None, Option(metavar="FILE", description="[default: the card's, or else the example]")
    ] = None,
    simulate: Annotated[bool, Option("--simulate", description="With a simulated camera, to try the card.")] = False,
    wifi: Annotated[str | None, Option(metavar="SSID", description="Its password is asked for.")] = None,
    country: Annotated[str, Option(metavar="XX", description="Where the Wi-Fi is, as in GB.")] = "",
    address: Annotated[str, Option(metavar="IP/BITS", description="A static address [default: DHCP].")] = "",
    gateway: Annotated[str, Option(metavar="IP", description="With --address; also asked for names.")] = "",
    ssh_key: Annotated[Path | None, Option(metavar="FILE.pub", description="Lets its owner in as root.")] = None,
    dial: Annotated[
        str, Option(metavar="ADDRESS", description="For a rig behind NAT: where it can reach this host.")
    ] = "",
    upgrades: Annotated[
        bool | None,
        Option(
            "--upgrades/--no-upgrades",
            description="This host may upgrade it, as root [default: no].",
            show_default=False,
        ),
    ] = None,
    agent: Annotated[bool, Option("--agent", description="The rig also runs the agent and its page.")] = False,
    allow: Allow = None,
    replace: Replace = False,
    state: State = None,
) -> None:
    """Write a rig's configuration and keys to a flashed card, and pair it with this host."""
    import getpass
    import sys

    from occam.provision import provision_card
    from occam.shared.io.files import read_text
    from occam.shared.link.card import Network, Wifi

    wireless = None
    if wifi is not None:
        prompt = f"The password of {wifi} (empty if it is open): "
        wireless = Wifi.joining(
            wifi, getpass.getpass(prompt) if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n"), country
        )
    network = Network(address, gateway, wireless, read_text(ssh_key).strip() if ssh_key else "")
    source, page = provision_card(
        partition,
        name,
        config,
        network,
        state_folder(state),
        simulate=simulate,
        replace=replace,
        dial=dial,
        upgrades=upgrades,
        agent=agent,
        allow=allow or (),
    )
    tell(plain(f"its configuration is from {source or 'the example'}"))
    tell(f"{name} is paired. Eject the card, start the rig with it, and {'open:' if page else 'run: occam host run'}")
    if page:
        print(page)
