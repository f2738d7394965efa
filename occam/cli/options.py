"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from occam.shared.errors import OccamError

Preset = Annotated[str, Option(metavar="NAME", help="default, or paper for the published method.")]
Changes = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated.")]
Seed = Annotated[int, Option(min=0, help="The same seed and data give the same outcome.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Count = Annotated[int | None, Option(min=1, metavar="N", help="Stop after this many results.")]
State = Annotated[Path | None, Option(metavar="DIR", help="Where state is kept [default: ~/.local/state/occam].")]
Scales = Annotated[str | None, Option(metavar="LOW:HIGH", help="Sizes to search, relative to the trained one.")]
Angles = Annotated[str | None, Option(metavar="LOW:HIGH", help="Angles to search, in degrees; 0:360 is a full turn.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="An .occam file.")]
Models = Annotated[list[Path] | None, Option("--model", metavar="FILE", help="A model to run; may be repeated.")]
ModelOutput = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The .occam file to write.")]
Samples = Annotated[
    list[Path], Argument(metavar="SAMPLE...", help="Stacks, photographs, .obs files, or folders of them.")
]
Backbone = Annotated[Path | None, Option(metavar="FILE.onnx", help="A network whose embedding is added.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")]
ClassifierData = Annotated[Path, Argument(metavar="DATA", help="A folder of LABEL/SAMPLE or LABEL/OBJECT/SAMPLE.")]


def parse_span(text: str | None, option: str) -> tuple[float, float] | None:
    if text is None:
        return None
    low, colon, high = text.partition(":")
    try:
        return float(low), float(high if colon else low)
    except ValueError as error:
        raise OccamError(f"{option} cannot be {text!r}; write it as LOW:HIGH") from error
