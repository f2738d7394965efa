"""The root of every error that a user can cause and mend."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


class OccamError(Exception):
    """Its message is one line that names the file or setting, and the fix."""


def require_module(module: str, remedy: str) -> Any:
    """An optional library, or else an error that says how to get it."""
    try:
        return import_module(module)
    except (ImportError, ValueError) as error:  # The second is from one that was built for another NumPy.
        raise OccamError(f"{module} cannot be loaded ({error}); {remedy}") from error


@contextmanager
def error_context(subject: object) -> Iterator[None]:
    """Put `subject`, such as a file's path, in front of any such error raised inside."""
    try:
        yield
    except OccamError as error:
        raise OccamError(f"{subject}: {error}") from error
