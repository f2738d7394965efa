"""A job with its rules and samples as one ZIP file, to take to another host."""

import shutil
import zipfile
from pathlib import Path, PurePosixPath
from typing import Literal

import msgspec

from occam.host.job.job import Job
from occam.host.models.file import as_model, decode_model
from occam.host.teaching.library import JobLibrary, NamedJob
from occam.host.teaching.model_store import JOB_FILE
from occam.shared.errors import OccamError, error_context
from occam.shared.io.archives import reading_zip
from occam.shared.io.files import printable, private_folder, replacing
from occam.shared.io.samples import samples_under
from occam.shared.limits import MAX_MODEL_BYTES, MAX_TOML_BYTES

_MANIFEST, _SAMPLES = "job.json", "samples"
_MOST_FILES, _MOST_BYTES = 500_000, 64 << 30


class _Manifest(msgspec.Struct):
    version: Literal[1]
    name: str
    number: int


def export_job(job: NamedJob, path: Path) -> None:
    """Write the live version of a job, which holds its rules, and its samples."""
    if not job.models.job():
        raise OccamError(f"{job.name} has not been trained, so there is nothing to export")
    with replacing(path) as file, zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        archive.writestr(_MANIFEST, msgspec.json.encode(_Manifest(1, job.name, job.number)))
        archive.write(job.models.folder / JOB_FILE, JOB_FILE, zipfile.ZIP_DEFLATED)
        for sample in samples_under(job.samples) if job.samples.is_dir() else ():
            for each in sorted(filter(Path.is_file, [sample, *sample.rglob("*")])):
                archive.write(each, printable(Path(_SAMPLES, each.relative_to(job.samples))))


def _unpack(archive: zipfile.ZipFile, library: JobLibrary, name: str | None, number: int | None) -> NamedJob:
    entries, room = archive.infolist(), min(shutil.disk_usage(private_folder(library.state)).free / 2, _MOST_BYTES)
    sizes = {each.filename: each.file_size for each in entries}
    if (
        len(entries) > _MOST_FILES
        or sum(each.file_size for each in entries) > room
        or sizes[JOB_FILE] > MAX_MODEL_BYTES
        or sizes[_MANIFEST] > MAX_TOML_BYTES
    ):
        raise OccamError(f"is too large: the limits are {_MOST_FILES} files, and {room / 1e9:.1f} GB on this disk")
    manifest = msgspec.json.decode(archive.read(_MANIFEST), type=_Manifest)
    model, taken = as_model(decode_model(archive.read(JOB_FILE)), Job), [each.number for each in library.all()]
    with library.creating(
        name or manifest.name, number or (None if manifest.number in taken else manifest.number)
    ) as job:
        # `extract` keeps each within the folder, and makes no links.
        for entry in entries:
            if (parts := PurePosixPath(entry.filename).parts)[:1] == (_SAMPLES,) and ".." not in parts:
                archive.extract(entry, private_folder(job.samples.parent))
        job.models.publish(model)
    return job


def import_job(path: Path, library: JobLibrary, name: str | None = None, number: int | None = None) -> NamedJob:
    """Add an exported job, under its own name and if free its own number, unless others are given."""
    with reading_zip(path, f"{path}: is damaged, or is not from `occam job export`") as archive, error_context(path):
        return _unpack(archive, library, name, number)
