"""The model files that an agent runs, loaded again when they change."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from occam.host.agent.config import ModelConfig
from occam.host.agent.model_set import LoadedModel, ModelBinding, ModelSet
from occam.host.models.model import Role
from occam.shared.errors import OccamError
from occam.shared.io.files import printable

log = logging.getLogger(__name__)


def _stamp(file: str) -> tuple[int, ...]:
    try:
        found = Path(file).stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns


class ModelRegistry:
    """Each rig runs its `configured` models and those in the `taught` folder.

    A job or classifier of its own replaces a taught classifier.
    At the start a bad file is an error. Later, it is an error in each answer, and what the file held before
    no longer runs: that may be another product's model.
    """

    def __init__(self, configured: Mapping[str, Sequence[ModelConfig]], taught: Path) -> None:
        self._configured, self._taught = configured, taught
        self._named = {each.file for own in configured.values() for each in own}
        self._stamps = {file: _stamp(file) for file in self._named}
        self._loaded = {file: LoadedModel.read(file) for file in self._named}
        self._errors: dict[str, str] = {}
        self.model_sets = self._model_sets(self._loaded)
        self.refresh(announce=False)

    def _model_sets(self, loaded: Mapping[str, LoadedModel]) -> dict[str, ModelSet]:
        taught = [ModelBinding(loaded[file], ModelConfig(file)) for file in sorted(loaded.keys() - self._named)]
        model_sets = {}
        for rig, configs in self._configured.items():
            own = [ModelBinding(loaded[each.file], each) for each in configs if each.file in loaded]
            classifies = any(each.role >= Role.CLASSIFY for each in own)
            others = [each for each in taught if not (classifies and each.role == Role.CLASSIFY)]
            foreign = self._named - {each.file for each in configs}
            errors = [error for file, error in self._errors.items() if file not in foreign]
            model_sets[rig] = ModelSet([*own, *others], errors)
        return model_sets

    def refresh(self, *, announce: bool = True) -> None:
        """Load the files that are new or changed, and withdraw taught ones that have gone."""
        files = self._named | {str(path) for path in self._taught.glob("*.occam")}
        for file in sorted(files | self._stamps.keys()):
            if (stamp := _stamp(file)) == self._stamps.get(file):
                continue
            self._stamps[file] = stamp
            self._loaded.pop(file, None)
            self._errors.pop(file, None)
            try:
                loaded = self._loaded | ({file: LoadedModel.read(file)} if file in files else {})
                self.model_sets, self._loaded = self._model_sets(loaded), loaded
            except OccamError as error:
                log.warning("%s; until that is mended, every answer has this error", error)
                self._errors[file] = printable(str(error))
                self.model_sets = self._model_sets(self._loaded)
                continue
            if announce:
                log.info("%s is %s", file, "live" if file in files else "withdrawn")
