"""The model files that an agent runs, loaded again when they change."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from occam.host.agent.config import ModelConfig
from occam.host.agent.model_set import LoadedModel, ModelBinding, ModelSet
from occam.host.job.job import Job
from occam.host.models.classification.classifier import Classifier
from occam.host.models.file import model_from
from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import printable, read_bytes
from occam.shared.limits import MAX_MODEL_BYTES

log = logging.getLogger(__name__)


def load(file: str | Path) -> LoadedModel:
    content = read_bytes(Path(file), MAX_MODEL_BYTES)
    with error_context(file):
        if isinstance(model := model_from(content), Job):
            model.prepare()
        return LoadedModel(printable(Path(file).name), model, hashlib.sha256(content).hexdigest()[:16])


def model_set_of(files: Sequence[Path]) -> ModelSet:
    return ModelSet([ModelBinding(load(file), ModelConfig(str(file))) for file in files])


def _stamp(file: str) -> tuple[int, ...]:
    try:
        found = Path(file).stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns


class ModelRegistry:
    """Each rig runs its `configured` models and those in the `taught` folder.

    A job or classifier of its own replaces a taught classifier.
    At the start a bad file is an error. Later, the last good version of it goes on running.
    """

    def __init__(self, configured: Mapping[str, Sequence[ModelConfig]], taught: Path) -> None:
        self._configured, self._taught = configured, taught
        self._named = {each.file for own in configured.values() for each in own}
        self._stamps = {file: _stamp(file) for file in self._named}
        self._loaded = {file: load(file) for file in self._named}
        self.model_sets = self._model_sets(self._loaded)
        self.refresh(announce=False)

    def _model_sets(self, loaded: Mapping[str, LoadedModel]) -> dict[str, ModelSet]:
        taught = [ModelBinding(loaded[file], ModelConfig(file)) for file in sorted(loaded.keys() - self._named)]
        model_sets = {}
        for rig, configs in self._configured.items():
            own = [ModelBinding(loaded[each.file], each) for each in configs]
            classifies = any(isinstance(each.loaded.model, Classifier | Job) for each in own)
            others = [each for each in taught if not (classifies and isinstance(each.loaded.model, Classifier))]
            model_sets[rig] = ModelSet([*own, *others])
        return model_sets

    def refresh(self, *, announce: bool = True) -> None:
        files = self._named | {str(path) for path in self._taught.glob("*.occam")}
        for file in sorted(files | self._stamps.keys()):
            if (stamp := _stamp(file)) == self._stamps.get(file):
                continue
            self._stamps[file] = stamp
            try:
                loaded = {name: each for name, each in self._loaded.items() if name != file}
                loaded |= {file: load(file)} if file in files else {}
                self.model_sets, self._loaded = self._model_sets(loaded), loaded
            except OccamError as error:
                log.warning("%s; the models stay as they were", error)
                continue
            if announce:
                log.info("%s is %s", file, "live" if file in files else "withdrawn")
