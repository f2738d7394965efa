"""What root does with an upgrade that the service has received: checks its signature, and tries it."""

import hmac
import shutil
import subprocess
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import msgspec

from occam.device.upgrading.folder import UpgradeFolder
from occam.device.upgrading.inbox import REQUEST, VERDICT, WHEEL
from occam.shared.errors import OccamError
from occam.shared.io.files import read_bytes, write_atomically
from occam.shared.link.protocol import MAX_REQUEST_BYTES, MAX_WHEEL_BYTES, TRIAL_S, Settle, Upgrade, UpgradeProgress
from occam.shared.link.signing import signature

_ON_TRIAL = "on trial"
_LAST_LINES, _LONGEST_LINE = 8, 300


def _taken(path: Path, limit: int) -> bytes:
    try:
        return read_bytes(path, limit)
    finally:
        path.unlink(missing_ok=True)


def _host_keeps(upgrade: Upgrade, state: Path) -> bool:
    """A release that its host cannot reach must not stay, as nobody could then take it back."""
    deadline = time.monotonic() + TRIAL_S
    while time.monotonic() < deadline:
        with suppress(OccamError, msgspec.DecodeError):
            verdict = msgspec.json.decode(read_bytes(state / VERDICT, MAX_REQUEST_BYTES), type=Settle)
            if verdict.id == upgrade.id:
                return verdict.keep
        time.sleep(0.2)
    return False


def _try(upgrade: Upgrade, wheel: Path, state: Path, folder: UpgradeFolder) -> UpgradeProgress:
    said: deque[str] = deque(maxlen=_LAST_LINES)
    with subprocess.Popen(
        ["occam-upgrade", wheel, "--ask"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as script:
        assert script.stdout
        for line in (each.strip()[:_LONGEST_LINE] for each in script.stdout):
            print(line, flush=True)
            if line.startswith(_ON_TRIAL):
                folder.record(UpgradeProgress(upgrade.id, "trial", line))
                print("keep" if _host_keeps(upgrade, state) else "back", file=script.stdin, flush=True)
            else:
                said.append(line)
                folder.record(UpgradeProgress(upgrade.id, "preparing", line))
    return UpgradeProgress(upgrade.id, "undone" if script.returncode else "kept", "\n".join(said))


def install_received(state: Path, folder: UpgradeFolder) -> None:
    """Install the upgrade that waits in the state folder. How that ends is recorded in `folder`."""
    try:
        upgrade = msgspec.json.decode(_taken(state / REQUEST, MAX_REQUEST_BYTES), type=Upgrade)
    except msgspec.DecodeError as error:
        raise OccamError(f"{state / REQUEST}: is damaged ({error})") from error
    # The service can change its own copy at any time.
    copy = folder.path / "wheel" / upgrade.name
    try:
        wheel = _taken(state / WHEEL, MAX_WHEEL_BYTES)
        signatures = (signature(token, upgrade.id, upgrade.name, wheel).encode() for token in folder.tokens())
        if not any(hmac.compare_digest(each, upgrade.signature.encode()) for each in signatures):
            raise OccamError("the wheel is damaged, or no allowed host signed it, so nothing was changed")
        write_atomically(copy, wheel)
        folder.record(UpgradeProgress(upgrade.id, "preparing"))
        folder.record(_try(upgrade, copy, state, folder))
    except (OccamError, OSError) as error:
        folder.record(UpgradeProgress(upgrade.id, "undone", str(error)))
    finally:
        shutil.rmtree(copy.parent, ignore_errors=True)
