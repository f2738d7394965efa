"""The `occam` command. Commands import what they use when they run, which keeps `--help` quick and the rig lean."""

import gc
import logging
import os
import signal
import sys
import warnings
from typing import Annotated

import typer

from occam.cli import (
    contours,
    device,
    evaluate,
    host,
    inspection,
    jobs,
    model_files,
    models,
    pictures,
    results,
    rigs,
    teaching,
)
from occam.cli.console import MISTAKE, complain
from occam.shared.compute.stopping import stop_on
from occam.shared.errors import OccamError
from occam.shared.limits import MAX_PIXELS

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for group in (
    host,
    device,
    rigs,
    results,
    jobs,
    teaching,
    inspection,
    contours,
    pictures,
    models,
    evaluate,
    model_files,
):
    app.add_typer(group.commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("occam-rig"))
        raise typer.Exit


@app.callback()
def _occam(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, description="Show it.")
    ] = False,
) -> None:
    """Occluding contours from a multi-flash camera, and object recognition built on them. Try `occam demo`."""


def main() -> None:
    """Run the command line. A user's mistake ends it with one line and status 2."""
    # OpenCV reads these as it loads: refuse a huge picture from its header, and leave the reporting to us.
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    warnings.filterwarnings("ignore", module="PIL")
    # Work is spread over our own threads. A library's pool on top of those spins against them.
    for pool in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{pool}_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("occam").setLevel(logging.INFO)
    stop_on(each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP"))
    # Loading Numba makes many objects that never die. Walking them, then and at exit, is a fifth of a short run.
    gc.set_threshold(100_000)
    try:
        app(prog_name="occam")
    except (OccamError, OSError) as error:
        complain(error)
        sys.exit(MISTAKE)
    finally:
        gc.freeze()
