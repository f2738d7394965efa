"""The commands that make stacks and turn them into observations."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from occam.cli.console import tell
from occam.cli.options import Changes, Preset, Seed
from occam.shared.errors import OccamError

commands = Typer()


@commands.command()
def observe(
    sample: Annotated[Path, Argument(metavar="SAMPLE", description="A stack or a photograph.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.obs", description="The file to write.")],
    preset: Preset = "default",
    changes: Changes = None,
) -> None:
    """Save what a rig would send for a sample."""
    from occam.shared.io.files import write_atomically
    from occam.shared.io.samples import OBSERVATION_SUFFIX, as_observation
    from occam.shared.observation.settings import OBSERVE_PRESETS
    from occam.shared.settings import choose

    if output.suffix.lower() != OBSERVATION_SUFFIX:
        raise OccamError(f"{output}: an observation's name must end in {OBSERVATION_SUFFIX}")
    settings = choose(OBSERVE_PRESETS, preset, changes or ())
    write_atomically(output, as_observation(sample, settings).to_bytes())


@commands.command()
def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", description="Where the stacks go, as 000, 001 and so on.")],
    kinds: Annotated[
        list[str] | None,
        Argument(metavar="[KIND]...", description="Shown in turn, as in mug, bracket, board, empty or bracket+cam."),
    ] = None,
    count: Annotated[int, Option(ge=1, metavar="N", description="How many stacks.")] = 12,
    seed: Seed = 0,
) -> None:
    """Save stacks from the simulated rig, to try the other commands on."""
    import occam
    from occam.device.simulator.shapes import KINDS
    from occam.shared.compute.workers import in_parallel

    shown = kinds or KINDS

    def save(index: int) -> None:
        kind = shown[index % len(shown)]
        occam.write_stack(
            occam.simulate(*kind.split("+"), seed=(seed, index, *kind.encode(errors="replace"))), folder / f"{index:03}"
        )

    tell(f"saved {len(list(in_parallel(save, range(count))))} stacks in {folder}")
