"""The models that each rig runs, loaded again when their files, its job or its calibration change."""

import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import cast

from occam.host.agent.config import FollowedRig, ModelConfig
from occam.host.agent.model_set import LoadedModel, ModelBinding, ModelSet
from occam.host.job.calibration.camera import Calibration
from occam.host.job.job import Job
from occam.host.job.rehearsal import rehearse
from occam.host.models.model import Role
from occam.host.teaching.library import DEFAULT, Assignment, Catalogue, JobLibrary, NamedJob
from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import printable

log = logging.getLogger(__name__)

type Stamp = tuple[int, ...]


def stamp_of(file: str | Path) -> Stamp:
    """What changes whenever a file does."""
    try:
        found = os.stat(file)  # noqa: PTH116 (this runs at every trigger)
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns


class ModelRegistry:
    """Each rig runs the job that it was given; or else its configured models and the default job.

    Any thread may call it. At the start a bad configured file is an error. Later, it is an error in each answer, and
    what the file held before no longer runs: that may be another product's model. A job that was taught with a
    calibration uses it on a rig that has none, but only if there is no other rig that it could be of.
    """

    def __init__(self, rigs: Sequence[FollowedRig], library: JobLibrary) -> None:
        self.library, self._rigs, self._lock = library, {each.name: each for each in rigs}, threading.RLock()
        self._read = lru_cache(maxsize=16 + 4 * len(rigs))(lambda file, _: LoadedModel.read(file))
        self._catalogue = lru_cache(maxsize=1)(lambda _: library.catalogue())
        self._built: dict[str, tuple[object, ModelSet]] = {}
        for rig in rigs:
            ModelSet([ModelBinding(self._read(each.file, stamp_of(each.file)), each) for each in rig.model])
            if rig.calibration:
                Calibration.load(rig.calibration)
            if rig.model and (given := library.catalogue().of(rig.name)).alone:
                log.warning(
                    "%s runs the job %s, and not its models; `occam job use default` brings them back",
                    rig.name,
                    given.job,
                )
            self.model_set(rig.name)

    def calibration_file(self, rig: str) -> Path:
        """The configured one, or else the state folder's."""
        return Path(self._rigs[rig].calibration or self.library.calibration_file(rig))

    def calibration(self, rig: str) -> Calibration | None:
        """The rig's own, if it has one."""
        file = self.calibration_file(rig)
        return Calibration.load(file) if self._rigs[rig].calibration or file.exists() else None

    def calibration_for(self, rig: str, job: Job) -> Calibration | None:
        """The one that a job uses on a rig."""
        return self.calibration(rig) or (job.calibration if len(self._rigs) == 1 else None)

    def files(self, rig: str) -> list[str]:
        """The files of the models that a rig runs, its configured ones first."""
        catalogue = self.library.catalogue()
        _, configs, taught = self._files(rig, catalogue.of(rig), catalogue)
        return [*(each.file for each in configs), *taught]

    def _build(self, rig: str, job: NamedJob, configs: Sequence[ModelConfig], taught: Sequence[str]) -> ModelSet:
        bindings, errors = list[ModelBinding](), list[str]()
        for config in (*configs, *map(ModelConfig, taught)):
            try:
                binding = ModelBinding(self._read(config.file, stamp_of(config.file)), config)
                # A job or a classifier of the rig's own replaces a taught classifier.
                if (
                    config.file in taught
                    and binding.role == Role.CLASSIFY
                    and any(each.role >= Role.CLASSIFY and each.config in configs for each in bindings)
                ):
                    continue
                if binding.job:
                    calibration = self.calibration_for(rig, binding.job)
                    binding = replace(binding, calibration=calibration)
                    with error_context(binding.loaded.name):
                        rehearse(cast(Job, binding.job), calibration)
                ModelSet([*bindings, binding])
                bindings.append(binding)
            except OccamError as error:
                errors.append(printable(str(error)))
        jobs = [each for each in bindings if each.job]
        if not jobs or jobs[0].config in configs:
            return ModelSet(
                bindings,
                errors,
                Path(jobs[0].loaded.name).stem if jobs else None if job.name == DEFAULT else job.name,
                job.number,
            )
        return ModelSet(bindings, errors, job.name, job.number, job.models.version_of(jobs[0].loaded.digest))

    def _files(
        self, rig: str, given: Assignment, catalogue: Catalogue
    ) -> tuple[NamedJob, list[ModelConfig], list[str]]:
        job = self.library.get(given.job, catalogue)
        return job, [] if given.alone else self._rigs[rig].model, sorted(map(str, job.models.folder.glob("*.occam")))

    def model_set(self, rig: str) -> ModelSet:
        """What a rig runs as of now. It is the same object for as long as nothing changes."""
        with self._lock:
            try:
                catalogue = self._catalogue(stamp_of(self.library.file))
                job, configs, taught = self._files(rig, catalogue.of(rig), catalogue)
            except OccamError as error:
                self._built[rig] = None, ModelSet([], [printable(str(error))])
                return self._built[rig][1]
            files = [*(each.file for each in configs), *taught, str(self.calibration_file(rig))]
            key = job.name, [(file, stamp_of(file)) for file in files]
            if (before := self._built.get(rig)) is None or before[0] != key:
                self._built[rig] = key, (built := self._build(rig, job, configs, taught))
                for problem in built.errors:
                    log.warning("%s; until that is mended, every answer of %s has this error", problem, rig)
                if before and not built.errors:
                    log.info(
                        "%s now runs %s", rig, ", ".join(each.config.file for each in built.bindings) or "no model"
                    )
            return self._built[rig][1]

    def trial(self, rig: str, job: str | int) -> str:
        """Load a job for a rig without running it, and give its name. Raises whatever would stop it from answering."""
        catalogue = self.library.catalogue()
        name = catalogue.find(job)
        built = self._build(rig, *self._files(rig, Assignment(name, name != DEFAULT), catalogue))
        if built.errors:
            raise OccamError(built.errors[0])
        return name

    def loaded(self, rig: str) -> ModelSet:
        """What a rig ran when that was last looked up. This never waits."""
        return self._built[rig][1]
