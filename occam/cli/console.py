"""What the commands print. Results go to standard output; progress and complaints go to standard error."""

import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

UNWELL, MISTAKE = 1, 2


def plain(text: object) -> str:
    """Text with its control characters escaped, so that a name from a file or a rig cannot steer the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))


def complain(error: Exception) -> None:
    """Print an error as one line."""
    print(f"occam: {plain(error)}", file=sys.stderr)


def tell(message: str) -> None:
    """Print a message for people, apart from the results."""
    print(plain(message), file=sys.stderr)


def timed_progress() -> Callable[[str], None]:
    """A `Progress` that prints each step with the seconds since now."""
    started = time.monotonic()
    return lambda message: tell(f"{time.monotonic() - started:5.1f} s  {message}")


def with_bar[Step](steps: Iterable[Step], total: int) -> Iterable[Step]:
    """With a progress bar, if there are several steps and a terminal to show it on."""
    if total < 2 or not sys.stderr.isatty():
        return steps
    from rich.console import Console
    from rich.progress import track

    return track(steps, "", total, console=Console(stderr=True))


def print_json(record: Any) -> None:
    """Print a record as one line of JSON."""
    print(msgspec.json.encode(record).decode(), flush=True)
