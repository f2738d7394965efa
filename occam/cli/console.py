"""What the commands print. Results go to standard output; progress and complaints go to standard error."""

import sys
import time
from collections.abc import Callable
from typing import Any

import msgspec

MISTAKE = 2


def plain(text: object) -> str:
    """Names come from files and from rigs; none may move the cursor or start a new line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))


def complain(error: Exception) -> None:
    print(f"occam: {plain(error)}", file=sys.stderr)


def tell(message: str) -> None:
    print(plain(message), file=sys.stderr)


def timed_progress() -> Callable[[str], None]:
    started = time.monotonic()
    return lambda message: tell(f"{time.monotonic() - started:5.1f} s  {message}")


def print_json(record: Any) -> None:
    print(msgspec.json.encode(record).decode(), flush=True)
