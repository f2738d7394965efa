"""The command that draws contours."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from occam.cli.console import tell
from occam.cli.options import Changes, Preset
from occam.shared.errors import OccamError

commands = Typer()


def _picture(help_text: str, *names: str) -> object:
    return Option(*names, metavar="PICTURE", description=help_text)


@commands.command()
def contours(
    given: Annotated[list[Path], Argument(metavar="STACK...", description="Stacks, or folders of them.")],
    output: Annotated[Path | None, _picture("The contours, white on black.", "--output", "-o")] = None,
    overlay: Annotated[Path | None, _picture("The contours over the scene, coloured by their near side.")] = None,
    sheet: Annotated[Path | None, _picture("Every stage, from shadows to objects.")] = None,
    preset: Preset = "default",
    changes: Changes = None,
) -> None:
    """Draw occluding contours. For several stacks, give a folder in place of each PICTURE."""
    from occam.cli.batch import picture_names, run_on_paths
    from occam.host import drawing
    from occam.shared.contours.finder import find_stages
    from occam.shared.errors import error_context
    from occam.shared.io.pictures import write_picture
    from occam.shared.io.samples import stacks_at
    from occam.shared.io.stacks import frame_files, read_stack
    from occam.shared.observation.settings import OBSERVE_PRESETS
    from occam.shared.settings import choose

    settings = choose(OBSERVE_PRESETS, preset, changes or ()).contours
    targets = [target for target in (output, overlay, sheet) if target]
    if not targets or len(set(map(os.path.realpath, targets))) < len(targets):
        raise OccamError("give -o, --overlay or --sheet, each with a name of its own")
    # With no stack inside, reading a folder as one says what is missing.
    stacks = list(dict.fromkeys(stack for path in given for stack in stacks_at(path) or [path]))
    names = picture_names(stacks, targets, alone=stacks == given[:1])

    def draw(path: Path) -> dict[str, str]:
        stack = read_stack(path)
        for target in (each / names[path] for each in targets):
            if target.exists() and any(map(target.samefile, frame_files(path))):
                raise OccamError(f"{target}: is one of the stack's frames; choose another name")
        with error_context(path):
            stages = find_stages(stack, settings)
        if output:
            write_picture(output / names[path], stages.contours.mask.view("u1") * 255)
        if overlay:
            write_picture(overlay / names[path], stages.contours.overlay(stack.picture, 1500))
        if sheet:
            write_picture(sheet / names[path], drawing.stages_sheet(stages, settings))
        return stages.contours.quality

    for path, quality in run_on_paths(stacks, draw):
        for advice in quality.values():
            tell(f"{path}: {advice}")
