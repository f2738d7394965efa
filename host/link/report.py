"""Gathers what a bug report needs from a rig into one ZIP file."""

import platform
import re
import tempfile
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import msgspec

from occam.host.link.remote import Remote
from occam.shared.contours.finder import find_stages
from occam.shared.contours.led_verdicts import led_verdicts
from occam.shared.contours.settings import ContourSettings
from occam.shared.errors import OccamError
from occam.shared.io.files import replacing
from occam.shared.io.stacks import write_stack

# Logs name the keys of hosts that were refused or allowed.
_KEY = re.compile(r"[0-9a-f]{64}", re.IGNORECASE)


def _checked_stack(remote: Remote, archive: zipfile.ZipFile) -> str:
    stack = remote.stack()
    with tempfile.TemporaryDirectory() as scratch:
        write_stack(stack, folder := Path(scratch, "stack"))
        for path in sorted(folder.iterdir()):
            archive.write(path, f"stack/{path.name}")
    stages = find_stages(stack, ContourSettings())
    lines = [f"{flash}: {said}" for flash, (said, _) in zip(stack.flashes, led_verdicts(stages), strict=True)]
    return "\n".join([*lines, *(f"{flag}: {advice}" for flag, advice in stages.contours.quality.items())])


def write_report(remote: Remote, path: Path) -> list[str]:
    """Write the rig's status and settings, its log, a new stack and the checks on that. Gives what could not be had."""
    status, missing = msgspec.structs.replace(remote.status(), backlogs={}), []
    with replacing(path, mode=0o600) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        parts: dict[str, Callable[[], str]] = {
            "status.json": lambda: msgspec.json.format(msgspec.json.encode(status)).decode(),
            "checks.txt": lambda: _checked_stack(remote, archive),
            "log.txt": lambda: "\n".join(remote.logs()),
            "host.txt": lambda: (
                f"occam {version('occam-rig')}, Python {platform.python_version()}, {platform.platform()}"
            ),
        }
        for name, text_of in parts.items():
            try:
                text = text_of()
            except OccamError as error:
                missing.append(text := f"{name} could not be made: {error}")
            archive.writestr(name, _KEY.sub("(a key)", text) + "\n")
    return missing
