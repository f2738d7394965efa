"""The commands that run on the rig."""

import math
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from occam.cli.console import UNWELL, plain, tell
from occam.cli.options import Changes, Json, Seed, State
from occam.shared.errors import OccamError
from occam.shared.io.files import read_text, state_folder

if TYPE_CHECKING:
    from occam.device.upgrading.folder import UpgradeFolder

commands = Typer()
device = Typer(no_args_is_help=True, description="The program on the rig.")
commands.add_typer(device, name="device")

Config = Annotated[
    Path, Option("--config", metavar="FILE", envvar="OCCAM_CONFIG", description="The rig's configuration.")
]
_ANY_ADDRESS = "tcp://*"


def _pairing_command(key: str, name: str = "NAME") -> str:
    return f"occam host pair {name} ADDRESS {key}"


def _upgrade_folder() -> "UpgradeFolder":
    from occam.device.upgrading.folder import UpgradeFolder

    if (folder := UpgradeFolder.installed()) is None:
        raise OccamError("this rig has no service that installs upgrades; use the image, or install.sh")
    return folder


@device.command("run")
def run_device(
    config_file: Annotated[
        Path | None, Option("--config", metavar="FILE", description="Capture with this rig.")
    ] = None,
    simulate: Annotated[bool, Option("--simulate", description="Capture generated scenes.")] = False,
    replay: Annotated[Path | None, Option(metavar="DIR", description="Capture the stacks under this folder.")] = None,
    listen: Annotated[
        str | None, Option(metavar="ENDPOINT", description="Where hosts connect [default: 127.0.0.1:5570].")
    ] = None,
    state: State = None,
    rate: Annotated[
        float | None, Option(metavar="HZ", description="Stacks a second [default: 5; a replay, all it can].")
    ] = None,
    count: Annotated[
        int | None, Option(ge=1, metavar="N", description="Capture this many, then only on command.")
    ] = None,
    seed: Seed = 0,
    preset: Annotated[
        str | None, Option(metavar="NAME", description="default, or paper for the published method.")
    ] = None,
    changes: Changes = None,
    unattended: Annotated[
        bool, Option("--unattended", description="With a bad --config, stay up and tell hosts why.")
    ] = False,
) -> None:
    """Capture stacks, find their contours and features, and serve them until stopped."""
    from msgspec.structs import replace

    from occam.device.config import RigConfig, SpoolConfig, dial_tables_in, read_config
    from occam.device.link.authorized_keys import AuthorizedKeys
    from occam.device.runtime import service, sources
    from occam.device.settings import SettingsOverrides
    from occam.rigs import rig_for
    from occam.shared.link.endpoints import endpoint_of, is_loopback

    if [config_file is not None, simulate, replay is not None].count(True) != 1:
        raise OccamError("give one of --config FILE, --simulate and --replay DIR")
    if rate is not None and not 1e-6 <= rate <= 1e6:
        raise OccamError(f"--rate cannot be {rate:g}; give a number of stacks a second above zero")
    # Should the file be unreadable, hosts must still get through, and nothing that is spooled may expire.
    folder, config = (
        state_folder(state),
        RigConfig(listen=listen or _ANY_ADDRESS, spool=SpoolConfig(math.inf, math.inf)),
    )
    try:
        if simulate:
            from occam.device.simulator.rig import simulated_config

            config = simulated_config()
        else:
            config = read_config(config_file) if config_file else RigConfig()
        config = replace(config, listen=endpoint_of(listen or config.listen), preset=preset or config.preset)
        if replay:
            config = replace(config, capture={"rate": 0})
        # What a host changed on a simulated rig or a replay must not reach a real one, or the reverse.
        kept = folder / f"changed_settings{'.simulate' if simulate else '.replay' if replay else ''}"
        typed = [*[f"capture.rate={rate}"] * bool(rate), *(changes or ())]
        overrides = SettingsOverrides.load(kept, config.settings, config.check_settings, typed)
        if not (is_loopback(config.listen) or unattended or (authorized_keys := AuthorizedKeys(folder)).hosts()):
            fix = f"on the host, run: {_pairing_command(authorized_keys.keys.public)}"
            raise OccamError(f"{config.listen} is not loopback, and no host is paired; {fix}")
        source = sources.Replay(replay) if replay else rig_for(config, seed)
        once = len(source.paths) if isinstance(source, sources.Replay) else math.inf
        text = read_text(config_file) if config_file else ""
        service.serve(
            config, source, overrides, folder, count or once, config_text=text, has_leds=config_file is not None
        )
    except OccamError as error:
        if not unattended:
            raise
        dial = config.dial or (dial_tables_in(config_file) if config_file else [])
        service.serve_error(str(error), replace(config, dial=dial), folder)


@commands.command()
def design(
    size: Annotated[float, Option(ge=0.01, le=1e5, metavar="MM", description="The part's length.")],
    thickness: Annotated[float, Option(ge=0.001, le=1e5, metavar="MM", description="Its height above the table.")],
    distance: Annotated[float, Option(ge=10, le=1e5, metavar="MM", description="From the lens to the table.")],
    field: Annotated[
        float | None, Option(ge=0.1, le=1e5, metavar="MM", description="The width in view [default: four parts].")
    ] = None,
    pixels: Annotated[int, Option(ge=64, le=16_384, metavar="N", description="The picture's width.")] = 720,
    sensor: Annotated[float, Option(ge=0.1, le=100, metavar="MM", description="The sensor's width.")] = 4.97,
    exposure: Annotated[float, Option(ge=0.001, le=2000, metavar="MS", description="Of each frame.")] = 20,
    fps: Annotated[float, Option(ge=0.1, le=1e5, metavar="N", description="The camera's fastest rate.")] = 226,
) -> None:
    """Work out the lens, the rings and the time for a stack, for your part. Exits with 1 if it will not work."""
    from occam.device.bringup.design import design_cell

    cell = design_cell(
        size, thickness, distance, field or 4 * size, pixels=pixels, sensor=sensor, exposure_ms=exposure, fps=fps
    )
    print(*cell.lines(), sep="\n")
    if cell.warnings:
        raise Exit(UNWELL)


@device.command("config")
def example_config() -> None:
    """Print a commented configuration to start from."""
    from occam.device.config import example_text

    print(example_text(), end="")


@device.command()
def check(config: Config) -> None:
    """Try the lines, the cameras and each LED, and say what to do about any fault."""
    from occam.device.bringup.check import check_rig
    from occam.device.config import read_config
    from occam.rigs import rig_for

    well = True
    with closing(rig_for(read_config(config))) as rig:
        for finding in check_rig(rig):
            print(plain(f"{'FAIL' if finding.fix else 'ok':5} {finding.subject:14} {finding.found}"), flush=True)
            if finding.fix:
                well = False
                print(plain(f"{'':20} {finding.fix}"))
    if not well:
        raise Exit(UNWELL)


@device.command()
def calibrate(config_file: Config) -> None:
    """From an object before a wall, work out each LED's direction and ring, and write them to the configuration."""
    import occam
    from occam.device.config import read_config

    config = read_config(config_file)
    rings = occam.calibrate_leds(config_file)
    for number, (ring, before) in enumerate(zip(rings, config.rings, strict=True), 1):
        for led, (now, was) in enumerate(zip(ring, before, strict=True), 1):
            print(f"ring {number} LED {led}: {now}" + f" (was {was})" * (now != was))
    tell(f"saved {config_file}")


@device.command()
def off(config: Config) -> None:
    """Put every LED out and take the signals down, as after a crash."""
    from occam.device.config import read_config
    from occam.rigs import rig_for

    with closing(rig_for(read_config(config))) as rig:
        if lines := rig.signal_lines():
            lines.close()
        rig.switch_off_leds()


@device.command()
def key(state: State = None) -> None:
    """Print the command that pairs a host with this rig, and list the hosts that are allowed."""
    from occam.device.link.authorized_keys import AuthorizedKeys

    authorized_keys = AuthorizedKeys(state_folder(state))
    print(_pairing_command(authorized_keys.keys.public))
    for host_key, name in authorized_keys.hosts().items():
        tell(f"allowed: {host_key} {name}")


@device.command()
def allow(
    host_key: Annotated[str, Argument(metavar="KEY", description="As `occam host pair` prints it.")],
    name: Annotated[str, Option("--name", metavar="NAME", description="What to call that host.")] = "",
    upgrades: Annotated[
        str, Option(metavar="TOKEN", description="It may upgrade the rig too, and so run anything as root.")
    ] = "",
    state: State = None,
) -> None:
    """Let a host in. A running rig needs no restart."""
    from occam.device.link.authorized_keys import AuthorizedKeys
    from occam.device.upgrading.folder import UpgradeFolder
    from occam.shared.link.keys import checked_key

    if upgrades:
        _upgrade_folder().allow(host_key, upgrades)
    elif folder := UpgradeFolder.installed():
        folder.withdraw(checked_key(host_key))
    AuthorizedKeys(state_folder(state)).allow(host_key, name)


@device.command()
def revoke(host: Annotated[str, Argument(metavar="KEY|NAME")], state: State = None) -> None:
    """Shut a host out at once, and stop keeping results for it."""
    from occam.device.link.authorized_keys import AuthorizedKeys
    from occam.device.upgrading.folder import UpgradeFolder

    for key in AuthorizedKeys(state_folder(state)).revoke(host):
        if folder := UpgradeFolder.installed():
            folder.withdraw(key)


@device.command()
def status(
    config: Config,
    trial: Annotated[bool, Option("--trial", description="First try a capture, which makes no result.")] = False,
    state: State = None,
    as_json: Json = False,
) -> None:
    """On the rig itself, say how its running device is. Exits with 1 if it is unwell."""
    from occam.cli.rigs import report_status
    from occam.device.config import read_config
    from occam.host.link.remote import Remote
    from occam.host.link.rigs import Address
    from occam.shared.link.endpoints import endpoint_of, is_loopback
    from occam.shared.link.keys import DEVICE_KEY, KeyPair

    listen, keys = endpoint_of(read_config(config).listen), KeyPair.at(state_folder(state) / DEVICE_KEY)
    endpoint = listen.replace("//*:", "//127.0.0.1:").replace("//0.0.0.0:", "//127.0.0.1:")
    remote = Remote(
        Address("this rig", endpoint) if is_loopback(listen) else Address("this rig", endpoint, keys.public, keys)
    )
    if trial:
        remote.set()
    report_status([remote], as_json=as_json)


@device.command("compile", hidden=True)
def compile_kernels(config_file: Config) -> None:
    """Compile what this rig will run, without touching its hardware."""
    from occam.device.capture.warm_up import warm_up
    from occam.device.config import read_config

    config = read_config(config_file)
    warm_up(config.settings.observe, config.camera.bits)


@device.command(hidden=True)
def boot(partition: Path, system: Path, runtime: Path, state: State = None) -> None:
    """As root at each boot: take in what `occam provision` wrote, and check the configuration."""
    from occam.device.runtime.boot import prepare
    from occam.provision import pair_with_own_agent

    # An upgrade does not replace the units, so the agent's folder is not an argument.
    folder = state_folder(state)
    prepare(
        partition, system, runtime, folder, partial(pair_with_own_agent, partition, folder, folder.parent / "agent")
    )


@device.command(hidden=True)
def install_upgrade(state: State = None) -> None:
    """As root: install the upgrade that a host has sent."""
    from occam.device.upgrading.installer import install_received

    install_received(state_folder(state), _upgrade_folder())
