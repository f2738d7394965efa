"""The taught models, in the folder that the agent runs them from, and the set that came before."""

import zipfile
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

from occam.host.model_file import Model, model_bytes
from occam.shared.errors import OccamError
from occam.shared.files import write_atomically

CLASSIFIER_FILE = "classifier.occam"


def detector_file(label: str) -> str:
    return f"detector-{label}.occam"


class Shelf:
    def __init__(self, state: Path) -> None:
        self.folder = state / "models"
        self._previous = self.folder / "previous.zip"

    @property
    def can_restore(self) -> bool:
        return self._previous.exists()

    def _current(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.folder.glob("*.occam")}

    def _become(self, files: Mapping[str, bytes]) -> None:
        current, archive = self._current(), BytesIO()
        with zipfile.ZipFile(archive, "w") as kept:
            for name, content in current.items():
                kept.writestr(name, content)
        write_atomically(self._previous, archive.getvalue())
        for name, content in files.items():
            if content != current.get(name):
                write_atomically(self.folder / name, content)
        for name in current.keys() - files.keys():
            (self.folder / name).unlink()

    def publish(self, models: Mapping[str, Model]) -> None:
        self._become(self._current() | {name: model_bytes(model) for name, model in models.items()})

    def restore(self) -> None:
        """Swap with the previous set, so that restoring twice changes nothing."""
        try:
            with zipfile.ZipFile(self._previous) as kept:
                files = {Path(name).name: kept.read(name) for name in kept.namelist()}
        except (FileNotFoundError, zipfile.BadZipFile) as error:
            raise OccamError("there are no previous models to restore") from error
        self._become(files)
