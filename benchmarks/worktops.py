"""Ray-traced worktops: a folder with `teach`, and `alone`, `touching` and `heap` with their COCO truth."""

from functools import cache
from pathlib import Path

import occam
from occam.host.job.job import Job
from occam.shared.compute.workers import in_parallel

SETS = ("alone", "touching", "heap")


@cache
def job_of(worktop: Path) -> Job:
    return occam.train_job(worktop / "teach")


@cache
def observed(folder: Path) -> dict[Path, occam.Observation]:
    paths = sorted(folder.iterdir())
    return dict(zip(paths, in_parallel(lambda path: occam.observe(occam.read_stack(path)), paths), strict=True))
