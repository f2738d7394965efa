"""Lets one program of a kind at a time use a state folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

import filelock

from occam.shared.errors import OccamError
from occam.shared.io.files import private_folder


@contextmanager
def sole(role: Literal["agent", "device"], state: Path) -> Iterator[None]:
    """Hold the folder's lock for this role for the length of a block, or raise `OccamError`."""
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(private_folder(state) / f"{role}.lock", blocking=False, mode=0o600))
        except filelock.Timeout as error:
            raise OccamError(f"{state}: another {role} is running here; stop it, or give another --state") from error
        yield
