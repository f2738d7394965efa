"""A host's named jobs, and which of them each rig runs."""

import itertools
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NamedTuple
from urllib.parse import quote

import filelock
import msgspec
from msgspec import Meta

from occam.host.teaching.model_store import ModelStore
from occam.host.teaching.samples import checked_name
from occam.shared.errors import OccamError
from occam.shared.io.files import private_folder, read_toml, write_durably
from occam.shared.settings import Table

DEFAULT = "default"
"""The job of a rig that was given none. Its number is 0."""
MAX_NUMBER = 65_535


class Assignment(Table, frozen=True):
    """The job that a rig was given. Unless it runs `alone`, the rig's configured models run too."""

    job: str = DEFAULT
    alone: bool = False


class Catalogue(Table, frozen=True):
    """Each job's number by its name, and each rig's job."""

    numbers: dict[str, Annotated[int, Meta(ge=1, le=MAX_NUMBER)]] = {}
    rigs: dict[str, Assignment] = {}

    def find(self, job: str | int) -> str:
        """A job's name, given that in any case, or its number."""
        wanted = str(job).strip().casefold()
        for name, number in ({DEFAULT: 0} | self.numbers).items():
            if wanted == name.casefold() or (wanted.isdecimal() and wanted.lstrip("0") == str(number).lstrip("0")):
                return name
        raise OccamError(f"there is no job {job!r}; this host has {', '.join([DEFAULT, *self.numbers])}")

    def of(self, rig: str) -> Assignment:
        """What a rig runs."""
        return self.rigs.get(rig, Assignment())


class NamedJob(NamedTuple):
    """A job's name and number, its models, and the folder of its samples."""

    name: str
    number: int
    models: ModelStore
    samples: Path


class JobLibrary:
    """The jobs in a state folder. Several programs may use it at once. `data` holds the default job's samples."""

    def __init__(self, state: Path, data: Path | None = None) -> None:
        self.state, self._data, self.file = state, data or state / "data", state / "jobs.toml"

    def catalogue(self) -> Catalogue:
        """As it stands now."""
        return read_toml(self.file, Catalogue) if self.file.exists() else Catalogue()

    @contextmanager
    def _changing(self) -> Iterator[Catalogue]:
        import tomlkit

        with filelock.FileLock(private_folder(self.state) / "jobs.lock", mode=0o600):
            yield (catalogue := self.catalogue())
            write_durably(self.file, tomlkit.dumps(msgspec.to_builtins(catalogue)).encode())

    def _named(self, name: str, number: int) -> NamedJob:
        if name == DEFAULT:
            return NamedJob(name, 0, ModelStore(self.state / "models"), self._data)
        folder = self.state / "jobs" / checked_name(name)
        return NamedJob(name, number, ModelStore(folder), folder / "samples")

    def get(self, job: str | int, catalogue: Catalogue | None = None) -> NamedJob:
        """A job, by its name or number."""
        catalogue = catalogue or self.catalogue()
        return self._named(name := catalogue.find(job), catalogue.numbers.get(name, 0))

    def all(self) -> list[NamedJob]:
        """Every job, in the order of their numbers."""
        numbers = {DEFAULT: 0} | self.catalogue().numbers
        return [self._named(name, numbers[name]) for name in sorted(numbers, key=numbers.__getitem__)]

    def has(self, name: str) -> bool:
        """Whether a job has this name, in any case."""
        return name.strip().casefold() in (each.name.casefold() for each in self.all())

    @contextmanager
    def creating(self, name: str, number: int | None = None) -> Iterator[NamedJob]:
        """A new job, by default with the least free number. It exists only if the block that fills it ends well."""
        with self._changing() as catalogue:
            if (name := checked_name(name)).isdecimal() or self.has(name):
                raise OccamError(f"a new job cannot be called {name!r}; that is a number, or another job's name")
            taken = catalogue.numbers.values()
            number = min(set(range(1, len(taken) + 2)) - set(taken)) if number is None else number
            if number in taken or not 1 <= number <= MAX_NUMBER:
                raise OccamError(f"a new job cannot have the number {number}; choose a free one from 1 to {MAX_NUMBER}")
            job = self._named(name, number)
            try:
                yield job
            except BaseException:
                shutil.rmtree(job.models.folder, ignore_errors=True)
                raise
            catalogue.numbers[name] = number

    def remove(self, job: str | int) -> Path:
        """Take a job that no rig runs off the list. Its folder is moved aside, to the path that this gives."""
        with self._changing() as catalogue:
            own = self.get(job, catalogue)
            if own.name == DEFAULT or any(each.job == own.name for each in catalogue.rigs.values()):
                raise OccamError(f"{own.name} is in use; give its rigs another job first")
            del catalogue.numbers[own.name]
            aside = private_folder(self.state / "jobs" / ".removed") / secrets.token_hex(4)
            return private_folder(own.models.folder).rename(aside)

    def assign(self, rig: str, job: str | int, *, alone: bool = True) -> None:
        """Give a rig a job. With the default one, its configured models run again."""
        with self._changing() as catalogue:
            name = catalogue.find(job)
            catalogue.rigs[rig] = Assignment(name, alone and name != DEFAULT)

    def own_job(self, rig: str, title: str, others: Sequence[str]) -> NamedJob:
        """The job to teach a rig in. If one of the `others` runs its job too, it first gets a copy named `title`."""
        catalogue = self.catalogue()
        shared = self.get(catalogue.of(rig).job, catalogue)
        if not any(catalogue.of(other).job == shared.name for other in others if other != rig):
            return shared
        title = title if shared.name == DEFAULT else f"{shared.name[:20]} on {title}"
        name = next(
            each
            for n in itertools.count(1)
            if not self.has(each := f"{title} ({n})" if n > 1 or title.isdecimal() else title)
        )
        with self.creating(name) as copy:
            for source, target in ((shared.models.folder, copy.models.folder), (shared.samples, copy.samples)):
                if source.exists():
                    shutil.copytree(source, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
        self.assign(rig, name, alone=catalogue.of(rig).alone)
        return copy

    def calibration_file(self, rig: str) -> Path:
        """Where a rig's calibration is kept."""
        return self.state / "calibrations" / f"{quote(rig, safe='')}.toml"
