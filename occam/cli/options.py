"""The options that several commands share. Typer cannot see through a `type` statement, so these are plain aliases."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from occam.shared.errors import OccamError

Preset = Annotated[str, Option(metavar="NAME", description="default, or paper for the published method.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", description="Change a setting; may be repeated.")
]
Seed = Annotated[int, Option(ge=0, description="The same seed and data give the same outcome.")]
Json = Annotated[bool, Option("--json", description="Print one JSON object a line.")]
Count = Annotated[int | None, Option(ge=1, metavar="N", description="Stop after this many results.")]
State = Annotated[
    Path | None, Option(metavar="DIR", description="Where state is kept [default: ~/.local/state/occam].")
]
Scales = Annotated[str | None, Option(metavar="LOW:HIGH", description="Sizes to search, relative to the trained one.")]
Angles = Annotated[
    str | None, Option(metavar="LOW:HIGH", description="Angles to search, in degrees; 0:360 is a full turn.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", description="An .occam file.")]
Models = Annotated[list[Path] | None, Option("--model", metavar="FILE", description="A model to run; may be repeated.")]
ModelOutput = Annotated[Path, Option("--output", "-o", metavar="MODEL", description="The .occam file to write.")]
Samples = Annotated[
    list[Path], Argument(metavar="SAMPLE...", description="Stacks, photographs, .obs files, or folders of them.")
]
CalibrationFile = Annotated[
    Path | None, Option("--calibration", metavar="FILE.toml", description="The rig's, from `occam calibrate`.")
]
RulesFile = Annotated[Path | None, Option("--rules", metavar="FILE.toml", description="In place of the job's own.")]
RigName = Annotated[str | None, Option("--rig", metavar="RIG", description="[default: the only one]")]
Backbone = Annotated[Path | None, Option(metavar="FILE.onnx", description="A network whose embedding is added.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", description="Work on this Dask scheduler's cluster.")]
LabelledData = Annotated[Path, Argument(metavar="DATA", description="A folder of LABEL/SAMPLE or LABEL/OBJECT/SAMPLE.")]


def parse_span(text: str | None, option: str) -> tuple[float, float] | None:
    """Read an option's `LOW:HIGH`, or one number for both."""
    if text is None:
        return None
    low, colon, high = text.partition(":")
    try:
        return float(low), float(high if colon else low)
    except ValueError as error:
        raise OccamError(f"{option} cannot be {text!r}; write it as LOW:HIGH") from error
