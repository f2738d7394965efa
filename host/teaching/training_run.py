"""Adds one class of a data folder to the job, with an honest score."""

from collections.abc import Collection
from pathlib import Path

from occam.host.job.calibration.camera import Calibration
from occam.host.job.editing import relabelled
from occam.host.job.job import Job, JobSettings
from occam.host.job.training import train_job
from occam.host.job.validation import check_held_out_recall
from occam.host.models.data import label_of
from occam.host.models.findings import EMPTY, UNKNOWN
from occam.host.teaching.samples import DataFolder, spelt_as
from occam.shared.compute.workers import Progress
from occam.shared.errors import OccamError

FEWEST_SAMPLES = 5


def _report(job: Job, label: str) -> str:
    own = next(each for each in job.classes if each.label == label)
    taken = [f"taken for {name} in {count}" for name, count in own.confusions.items()]
    wrongly = [
        f"{each.confusions[label]} of {each.label} taken for it" for each in job.classes if label in each.confusions
    ]
    found = f"{label}, in cross-validation: found in {own.right} of {own.samples} poses"
    return "; ".join([found, *taken, *wrongly, *own.warnings])


def _fit_to_go_live(job: Job, learnt: Collection[str]) -> Job:
    """A machine acts on a taught job at once, so it must do better than one that is only saved."""
    for each in job.classes:
        if each.label in learnt:
            check_held_out_recall(each, 0.5 if each.varies else 0.65)
    return job


def teach(
    data: Path,
    label: str,
    job: Job | None,
    progress: Progress,
    settings: JobSettings | None = None,
    calibration: Calibration | None = None,
) -> tuple[Job, str]:
    """Learn one class of a data folder into `job`, along with any others that it lacks. Gives the job and a report."""
    listing = DataFolder(data).listing()
    label = spelt_as(label, [*listing, *(job.labels if job else ())])
    sizes = {name: len(own) for name, own in listing.items() if label_of(name) not in (EMPTY, UNKNOWN)}
    if label in (EMPTY, UNKNOWN):
        if job is None:
            raise OccamError(f"{label} is no class, and is learnt along with any that is; name an object")
        return train_job(
            data, base=job, labels=[], settings=settings, progress=progress
        ), "the scenes with no taught object were learnt again"
    if sizes.get(label, 0) < FEWEST_SAMPLES:
        raise OccamError(
            f"{label} has {sizes.get(label, 0)} poses; capture at least {FEWEST_SAMPLES}, and better a dozen"
        )
    # The same object under another spelling gives way to this one.
    for other in [
        each for each in (job.labels if job else ()) if each != label and each.casefold() == label.casefold()
    ]:
        job = job and relabelled(job, other, label)
    ready = {name for name, size in sizes.items() if size >= FEWEST_SAMPLES}
    wanted = ready - set(job.labels if job else ()) | {label}
    try:
        job = _fit_to_go_live(
            train_job(data, base=job, labels=wanted, settings=settings, calibration=calibration, progress=progress),
            wanted,
        )
    except OccamError:
        # Another class that is not right yet must not hold this one up.
        if wanted == {label}:
            raise
        job = _fit_to_go_live(
            train_job(data, base=job, labels=[label], settings=settings, calibration=calibration), {label}
        )
    return job, _report(job, label)
