"""The commands that calibrate a rig, and that give a job its rules and pick points."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from occam.cli.console import plain, tell
from occam.cli.options import CalibrationFile, ModelFile, State
from occam.shared.errors import OccamError
from occam.shared.io.files import state_folder

commands = Typer()


def _numbers(text: str, count: int, example: str) -> list[float]:
    try:
        numbers = [float(each) for each in text.replace("=", ",").split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != count or not all(abs(each) < 1e6 for each in numbers):
        raise OccamError(f"{text!r} will not do; write it like {example}")
    return numbers


@commands.command()
def calibrate(
    boards: Annotated[
        Path | None, Argument(metavar="BOARDS", description="Stacks or photographs, the first flat; or a calibration.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.toml", description="The file to write.")
    ] = None,
    board: Annotated[str, Option(metavar="9x6", description="The board's inner corners.")] = "9x6",
    square: Annotated[float, Option(metavar="MM", description="The side of a square.")] = 15.0,
    thickness: Annotated[
        float, Option(metavar="MM", description="How far the flat board's face is above the table.")
    ] = 0.0,
    touch: Annotated[
        list[str] | None,
        Option(metavar="X,Y=X,Y", description="A point on the table and in a robot's frame; three or more."),
    ] = None,
    rig: Annotated[
        str | None, Option("--rig", metavar="RIG", description="Keep it as this rig's, for the agent.")
    ] = None,
    to_print: Annotated[
        Path | None, Option("--print", metavar="FILE.pdf", description="Write a board to print.")
    ] = None,
    state: State = None,
) -> None:
    """Work out the lens and the table's plane from views of a chessboard."""
    import occam
    from occam.host.job.calibration.board import Board
    from occam.host.link.rigs import address_of
    from occam.host.teaching.library import JobLibrary

    if to_print:
        Board.of(board, square).save(to_print)
        tell(f"saved {to_print}; print it at 100%, and glue it to something flat")
        if boards is None:
            return
    if boards is None or not (output or rig):
        raise OccamError("give BOARDS with -o FILE.toml or --rig RIG; or --print FILE.pdf for a board")
    targets = [
        *([output] if output else ()),
        *([JobLibrary(state_folder(state)).calibration_file(address_of(rig, state).name)] if rig else ()),
    ]
    touches = [_numbers(each, 4, "-60,37.5=412.3,-80.1") for each in touch or ()]
    is_made = boards.suffix.lower() == ".toml"
    found = occam.Calibration.load(boards) if is_made else occam.calibrate(boards, board, square, thickness=thickness)
    found = occam.tie_robot(found, touches) if touches else found
    for target in targets:
        found.save(target)
    print(found)


@commands.command()
def rules(
    model: ModelFile,
    file: Annotated[
        Path | None, Argument(metavar="[RULES.toml]", description="With none, print the job's own.")
    ] = None,
) -> None:
    """Give a job its rules. Nothing is trained again, and a running agent takes them up at once."""
    from occam.host.job.job import Job, with_rules_from
    from occam.host.models.file import as_model

    job = as_model(model, Job)
    if file:
        with_rules_from(job, file).save(model)
    else:
        print("\n".join(map(plain, job.rules.splitlines())))


@commands.command()
def pick(
    model: ModelFile,
    sample: Annotated[Path, Argument(metavar="SAMPLE", description="A stack that shows the object.")],
    at: Annotated[str, Option(metavar="X,Y", description="The pixel at which to take it.")],
    angle: Annotated[
        float, Option(ge=-360, le=360, metavar="DEGREES", description="The direction in which the jaws open.")
    ] = 0,
    width: Annotated[
        float, Option(ge=0, le=1e4, metavar="MM", description="How wide they open; 0 is a suction cup.")
    ] = 0,
    finger: Annotated[
        float, Option(ge=0.1, le=1e4, metavar="MM", description="The size of a finger, or of the cup.")
    ] = 8,
    calibration: CalibrationFile = None,
) -> None:
    """Mark a pick point on an object. It joins the job's rules, and comes back in each answer."""
    from occam.host.job.job import Job
    from occam.host.models.file import as_model

    x, y = _numbers(at, 2, "312,240")
    job = as_model(model, Job).with_pick(
        sample, (x, y), angle=angle, width=width, finger=finger, calibration=calibration
    )
    job.save(model)
    print("\n".join(map(plain, job.rules.splitlines())))
