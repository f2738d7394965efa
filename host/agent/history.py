"""Reads what a host agent stored."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from occam.host.job.answer import Answer
from occam.host.store.store import check_store, open_store
from occam.host.store.tags import Filter
from occam.shared.errors import OccamError
from occam.shared.io.files import state_folder


def _nanoseconds(moment: datetime | str, what: str) -> int:
    try:
        return round((datetime.fromisoformat(moment) if isinstance(moment, str) else moment).timestamp() * 1e6) * 1000
    except (ValueError, OverflowError, AttributeError) as error:
        raise OccamError(f"--{what} cannot be {moment!r}; write it like 2030-01-31 or 2030-01-31T14:30Z") from error


def filter_of(
    rig: str | None, label: str | None, since: datetime | str | None, until: datetime | str | None, **more: Any
) -> Filter:
    """The filter for `read_results`'s arguments."""
    times: dict[str, Any] = {
        f"{end}_ns": _nanoseconds(moment, end) for end, moment in (("since", since), ("until", until)) if moment
    }
    return Filter(rig, label, **(more | times))


def read_results(
    state: str | Path | None = None,
    *,
    rig: str | None = None,
    label: str | None = None,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
    passed: bool | None = None,
    pinned: bool = False,
    models: Sequence[str | Path] = (),
    cluster: str | None = None,
) -> Iterator[Answer]:
    """The answers that a host agent stored, oldest first. The agent may be running.

    Parameters
    ----------
    state : path, optional
        The agent's state folder.
    rig, label : str, optional
        Only this rig's answers, and only those that name this class.
    since, until : datetime or ISO text, optional
        The first is included and the second is not. A time with no zone is local.
    passed : bool, optional
        Only those that passed, or only those that did not.
    pinned : bool
        Only those that are pinned.
    models : list of paths
        Answer the stored observations anew with these models. The store is left as it is.
    cluster : str, optional
        The address of a Dask scheduler to do that on.
    """
    folder, chosen = state_folder(state), filter_of(rig, label, since, until, passed=passed, pinned=pinned)
    check_store(folder)

    def stored() -> Iterator[Answer]:
        with open_store(folder, create=False) as store:
            yield from (each.answer for each in store.stored(chosen))

    if not models:
        return stored()
    # These load the models' code, which plain reading starts sooner without.
    from occam.host.agent.model_set import ModelSet
    from occam.host.agent.rerun import rerun

    return rerun(folder, chosen, ModelSet.read(models), cluster)
