"""Lets one program at a time act as a state folder's agent."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from occam.shared.errors import OccamError
from occam.shared.io.files import private_folder


@contextmanager
def sole_agent(state: Path) -> Iterator[None]:
    """Hold the folder's lock for the length of a block, or raise `OccamError`."""
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(private_folder(state) / "agent.lock", blocking=False, mode=0o600))
        except filelock.Timeout as error:
            raise OccamError(f"{state}: another agent is running here; stop it, or give another --state") from error
        yield
