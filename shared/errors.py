"""The root of every error that a user can cause and mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class OccamError(Exception):
    """Its message is one line that names the file or setting, and the fix."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put `subject`, such as a file's path, in front of any such error raised inside."""
    try:
        yield
    except OccamError as error:
        raise OccamError(f"{subject}: {error}") from error
