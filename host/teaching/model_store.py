"""The taught models, in the folder that the agent runs them from, and the set that came before."""

import zipfile
from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from occam.host.job.job import Job
from occam.host.models.file import decode_model, load_model, model_bytes
from occam.shared.errors import OccamError
from occam.shared.io.files import private_folder, write_atomically

JOB_FILE = "job.occam"


class ModelStore:
    """The `models` folder of a state folder."""

    def __init__(self, state: Path) -> None:
        self.folder = state / "models"
        self._previous = self.folder / "previous.zip"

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
        private_folder(self.folder.parent)
        private_folder(self.folder)
        write_atomically(self._previous, archive.getvalue())
        for name, content in files.items():
            if content != current.get(name):
                write_atomically(self.folder / name, content)
        for name in current.keys() - files.keys():
            (self.folder / name).unlink()

    def job(self) -> Job | None:
        """The job that was taught so far, if any."""
        model = load_model(path) if (path := self.folder / JOB_FILE).exists() else None
        return model if isinstance(model, Job) else None

    def publish(self, job: Job) -> None:
        """Put a job live. Classifiers and detectors that name nothing but its classes are withdrawn."""

        def is_replaced(content: bytes) -> bool:
            with suppress(OccamError):
                return set(decode_model(content).labels) <= set(job.labels)
            return False

        others = {name: content for name, content in self._current().items() if not is_replaced(content)}
        self._become(others | {JOB_FILE: model_bytes(job)})

    def restore(self) -> None:
        """Swap with the previous set, so that restoring twice changes nothing."""
        try:
            with zipfile.ZipFile(self._previous) as kept:
                files = {Path(name).name: kept.read(name) for name in kept.namelist()}
        except (FileNotFoundError, zipfile.BadZipFile) as error:
            raise OccamError("there are no previous models to restore") from error
        self._become(files)
