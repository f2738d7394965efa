"""The name by which hosts know this rig."""

import secrets
from pathlib import Path

from occam.shared.errors import OccamError
from occam.shared.io.files import read_text, write_durably

_LONGEST_NAME = 63


def rig_name(state: Path, configured: str = "") -> str:
    """The configured name, or else what the file `name` in the state folder says. The first run makes one up."""
    path = state / "name"
    if not path.exists():
        write_durably(path, f"{configured or f'rig-{secrets.token_hex(2)}'}\n".encode())
    name = configured or read_text(path).strip()
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise OccamError(f"{path}: must hold the rig's name, on one line of 1 to {_LONGEST_NAME} characters")
    return name
