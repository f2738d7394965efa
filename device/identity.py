"""The name by which hosts know this rig."""

import secrets
from pathlib import Path

from occam.shared.errors import OccamError
from occam.shared.files import read_text, write_atomically

_LONGEST_NAME = 63


def rig_name(state: Path) -> str:
    """What the file `name` in the state folder says. The first run makes one up."""
    path = state / "name"
    if not path.exists():
        write_atomically(path, f"rig-{secrets.token_hex(2)}\n".encode())
    name = read_text(path).strip()
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise OccamError(f"{path}: must hold the rig's name, on one line of 1 to {_LONGEST_NAME} characters")
    return name
