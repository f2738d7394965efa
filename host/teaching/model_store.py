"""One named job's folder: the models that are live, the set that came before, and the job's versions."""

import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from occam.host.job.job import Job
from occam.host.models.file import as_model, decode_model, digest_of, load_model, model_bytes
from occam.shared.errors import OccamError
from occam.shared.io.files import private_folder, write_atomically, write_durably

JOB_FILE = "job.occam"
_MOST_VERSIONS = 30


class Version(NamedTuple):
    """One saved version of a job. They are numbered from 1."""

    number: int
    digest: str
    path: Path


class ModelStore:
    """A folder of live models, of which one may be the job."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._previous, self._versions = folder / "previous.zip", folder / "versions"

    @property
    def can_restore(self) -> bool:
        """Whether there is a previous set."""
        return self._previous.exists()

    def _current(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.folder.glob("*.occam")}

    def _become(self, files: Mapping[str, bytes]) -> None:
        current, archive = self._current(), BytesIO()
        with zipfile.ZipFile(archive, "w") as kept:
            for name, content in current.items():
                kept.writestr(name, content)
        private_folder(self.folder)
        for content in filter(None, (current.get(JOB_FILE), files.get(JOB_FILE))):
            self.keep(content)
        write_atomically(self._previous, archive.getvalue())
        for name, content in files.items():
            if content != current.get(name):
                write_durably(self.folder / name, content)
        for name in current.keys() - files.keys():
            (self.folder / name).unlink()

    def versions(self) -> list[Version]:
        """Those that are kept, the oldest first."""
        names = ((re.fullmatch(r"(\d+)-(\w+)", path.stem), path) for path in self._versions.glob("*.occam"))
        return sorted(Version(int(name[1]), name[2], path) for name, path in names if name)

    def version_of(self, digest: str) -> int | None:
        """The number of the version with this digest."""
        return next((each.number for each in self.versions() if each.digest == digest), None)

    @property
    def live(self) -> int | None:
        """The number of the version that is live."""
        return self.version_of(digest_of(path.read_bytes())) if (path := self.folder / JOB_FILE).exists() else None

    def keep(self, content: bytes) -> int:
        """Save a job's file as the next version, unless it is one already, and give its number. It does not go live."""
        if number := self.version_of(digest := digest_of(content)):
            return number
        versions, live = self.versions(), self.live
        number = versions[-1].number + 1 if versions else 1
        write_durably(private_folder(self.folder) / self._versions.name / f"{number:04}-{digest}.occam", content)
        for old in versions[: 1 - _MOST_VERSIONS]:
            if old.number != live:
                old.path.unlink(missing_ok=True)
        return number

    def job(self, version: int | None = None) -> Job | None:
        """A version of the job; by default the live one, if there is any."""
        if version is None:
            model = load_model(path) if (path := self.folder / JOB_FILE).exists() else None
            return model if isinstance(model, Job) else None
        if not (found := [each for each in self.versions() if each.number == version]):
            raise OccamError(f"there is no version {version} of this job")
        return as_model(found[0].path, Job)

    def publish(self, job: Job) -> None:
        """Put a job live. Classifiers and detectors that name nothing but its classes are withdrawn."""

        def is_replaced(content: bytes) -> bool:
            with suppress(OccamError):
                return set(decode_model(content).labels) <= set(job.labels)
            return False

        current = self._current()
        files = {name: content for name, content in current.items() if not is_replaced(content)} | {
            JOB_FILE: model_bytes(job)
        }
        if files != current:
            self._become(files)

    def restore(self) -> None:
        """Swap with the previous set, so that restoring twice changes nothing."""
        try:
            with zipfile.ZipFile(self._previous) as kept:
                files = {Path(name).name: kept.read(name) for name in kept.namelist()}
        except (FileNotFoundError, zipfile.BadZipFile) as error:
            raise OccamError("there are no previous models to restore") from error
        self._become(files)

    def withdraw(self) -> None:
        """Take the job out of service. Its versions stay."""
        self._become({name: content for name, content in self._current().items() if name != JOB_FILE})
