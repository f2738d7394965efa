"""The commands that collect stacks from a rig, and that teach a host agent with them."""

import sys
import time
from contextlib import nullcontext
from typing import Annotated

from typer import Option, Typer

from occam.cli.console import plain, tell, timed_progress
from occam.cli.options import CalibrationFile, Changes, LabelledData, State
from occam.shared.io.files import state_folder
from occam.shared.settings import changed

commands = Typer()


@commands.command()
def capture(
    data: LabelledData,
    label: Annotated[
        str,
        Option(metavar="NAME", description="The class shown; empty for none; or unknown for what must get no name."),
    ],
    object_name: Annotated[str, Option("--object", metavar="NAME", description="Which member of the class.")] = "",
    rig: Annotated[str | None, Option("--rig", metavar="RIG", description="[default: the only paired rig]")] = None,
    count: Annotated[int, Option(ge=1, metavar="N", description="How many stacks.")] = 12,
    every: Annotated[
        float | None, Option(ge=0, le=3600, metavar="SECONDS", description="[default: at each Enter, on a terminal]")
    ] = None,
    state: State = None,
) -> None:
    """Collect lossless stacks from a rig into a data folder."""
    from occam.host.link.remote import Remote
    from occam.host.link.rigs import only_rig
    from occam.host.teaching.samples import DataFolder

    folder = DataFolder(data)
    remote, place = Remote(rig or only_rig(state_folder(state)), state=state), folder.place_for(label, object_name)
    for number in range(1, count + 1):
        if every is None and sys.stdin.isatty():
            tell(f"pose {number} of {count}: press Enter")
            if not sys.stdin.readline():
                return
        time.sleep(every or 0)
        print(plain(folder.add(remote.stack(), place)), flush=True)


@commands.command()
def teach(
    data: LabelledData,
    label: Annotated[str, Option(metavar="NAME", description="The class to learn.")],
    job_name: Annotated[
        str, Option("--job", metavar="JOB", description="The job to add it to, which may be new.")
    ] = "default",
    calibration: CalibrationFile = None,
    changes: Changes = None,
    state: State = None,
) -> None:
    """Add one class of a data folder to one of this host's jobs, and score it."""
    from occam.host.job.calibration.camera import as_calibration
    from occam.host.job.job import JobSettings
    from occam.host.teaching.library import JobLibrary
    from occam.host.teaching.training_run import teach as train

    library = JobLibrary(state_folder(state))
    is_new = not (library.has(job_name) or job_name.isdecimal())
    earlier = None if is_new else library.get(job_name).models.job()
    settings = changed(earlier.settings if earlier else JobSettings(), changes or ())
    job, report = train(data, label, earlier, timed_progress(), settings, as_calibration(calibration))
    with library.creating(job_name) if is_new else nullcontext(library.get(job_name)) as named:
        named.models.publish(job)
    print(plain(report))
