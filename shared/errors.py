"""The root of every error that a user can cause and mend."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


class OccamError(Exception):
    """An error that a user can mend. Its message is one line that names the file or setting, and the fix."""


def require_module(module: str, remedy: str) -> Any:
    """Import an optional library, or else raise an error that says how to get it."""
    try:
        return import_module(module)
    except (ImportError, ValueError) as error:  # The second is from one that was built for another NumPy.
        raise OccamError(f"{module} cannot be loaded ({error}); {remedy}") from error


@contextmanager
def error_context(subject: object) -> Iterator[None]:
    """Put `subject`, such as a file's path, in front of the message of any `OccamError` raised in the block."""
    try:
        yield
    except OccamError as error:
        raise OccamError(f"{subject}: {error}") from error


def wrong_type(expected: str, given: object) -> OccamError:
    """The error for an argument of the wrong kind, as in "expected a Stack, not a list"."""
    shape, kind = getattr(given, "shape", None), type(given).__name__
    what = f"an array of {dtype} with shape {shape}" if (dtype := getattr(given, "dtype", None)) is not None else kind
    return OccamError(f"expected {expected}, not {what}")
