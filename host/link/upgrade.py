"""Upgrades rigs to a wheel: one first, and then the rest. Each keeps it only once this host has tried it."""

import re
import secrets
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Self

from occam.host.link.remote import Remote
from occam.shared.compute.workers import Progress
from occam.shared.errors import OccamError
from occam.shared.io.archives import reading_zip
from occam.shared.io.files import read_bytes
from occam.shared.link import protocol
from occam.shared.link.protocol import NO_UPGRADE_SERVICE, VERSION, Settle, Status, Upgrade, WheelPiece
from occam.shared.link.signing import signature, upgrade_token

_AT_ONCE, _GLANCE_S = 8, 2.0
# For the rig's root to begin; and for a rig to be heard again, which a release that cannot be reached never is.
_TO_BEGIN_S, _TO_RETURN_S = 300.0, 3 * protocol.TRIAL_S
_LONGEST_S = 3 * 3600.0


@dataclass(frozen=True)
class Wheel:
    """A release of OC-Cam."""

    name: str
    content: bytes

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a wheel, and check that it is whole and is OC-Cam's."""
        content = read_bytes(path, protocol.MAX_WHEEL_BYTES)
        if not re.match(protocol.WHEEL_NAME, path.name):
            raise OccamError(
                f"{path}: must keep the name that `make wheel` gave it, like occam_rig-0.2.0-py3-none-any.whl"
            )
        with reading_zip(BytesIO(content), f"{path}: is damaged, or is not from `make wheel`") as archive:
            archive.getinfo("occam/__init__.py")
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} is not whole")
        return cls(path.name, content)


@dataclass(frozen=True)
class Outcome:
    """How one rig's upgrade ended, in words."""

    rig: str
    upgraded: bool
    said: str


def _send(remote: Remote, wheel: Wheel, upgrade_id: str) -> None:
    if not (keys := remote.address.own_keys):
        raise OccamError("only a paired rig can be upgraded")
    token, size = upgrade_token(keys, remote.address.rig_key), protocol.WHEEL_PIECE_BYTES
    try:
        for offset in range(0, len(wheel.content), size):
            remote.ask(WheelPiece(VERSION, upgrade_id, offset, wheel.content[offset : offset + size]))
    except OccamError as error:
        if not str(error).endswith(protocol.NOT_ALLOWED_TO_UPGRADE):
            raise
        raise OccamError(
            f"{error}; on the rig, run: sudo occam device allow {keys.public} --upgrades {token}"
        ) from error
    remote.ask(Upgrade(VERSION, upgrade_id, wheel.name, signature(token, upgrade_id, wheel.name, wheel.content)))


def _fault(remote: Remote) -> str:
    """What is wrong with a trial capture, or with the rig after it."""
    try:
        return remote.trial().error or "; ".join(remote.status().problems)
    except OccamError as error:
        return str(error)


def _statuses(remote: Remote) -> Iterator[Status]:
    """The rig's status, again and again, through its restarts."""
    began = heard = time.monotonic()
    while time.monotonic() < min(heard + _TO_RETURN_S, began + _LONGEST_S):
        with suppress(OccamError):
            yield remote.status()
            heard = time.monotonic()
        time.sleep(_GLANCE_S * (1 + 4 * remote.address.dials))


def _see_through(remote: Remote, upgrade_id: str, tell: Progress) -> str:
    began, told, fault = time.monotonic(), "", None
    for status in _statuses(remote):
        if (progress := status.upgrade) is None or progress.id != upgrade_id:
            if time.monotonic() > began + _TO_BEGIN_S and not told:
                raise OccamError("it did not begin; on the rig, see `journalctl -u occam-upgrade`")
            continue
        if progress.stage == "kept":
            return f"runs {status.versions.get('occam')}"
        if progress.stage == "undone":
            reason = fault or "; ".join(progress.said.splitlines())
            raise OccamError(f"it went back to {status.versions.get('occam')}: {reason}")
        if progress.stage == "trial":
            fault = _fault(remote) if fault is None else fault
            with suppress(OccamError):
                remote.ask(Settle(VERSION, upgrade_id, keep=not fault))
        if (news := "trying a capture" if progress.stage == "trial" else progress.said or "preparing") != told:
            tell(f"{remote.address.name}: {(told := news)}")
    raise OccamError("it has not said how the upgrade ended; see `occam rig status`")


def _upgrade(remote: Remote, wheel: Wheel, tell: Progress) -> Outcome:
    name, upgrade_id = remote.address.name, secrets.token_hex(16)
    try:
        if not (status := remote.status()).upgradable:
            raise OccamError(NO_UPGRADE_SERVICE)
        if fault := _fault(remote):
            raise OccamError(f"it would fail its trial, so mend this first: {fault}")
        if status.upgrade and status.upgrade.stage in ("preparing", "trial"):
            raise OccamError("another upgrade is under way")
        tell(f"{name}: sending {wheel.name}")
        _send(remote, wheel, upgrade_id)
        return Outcome(name, True, _see_through(remote, upgrade_id, tell))
    except OccamError as error:
        return Outcome(name, False, str(error).removeprefix(f"{name}: "))


def upgrade_rigs(remotes: Sequence[Remote], wheel: Wheel, tell: Progress) -> Iterator[Outcome]:
    """Upgrade the first rig, and only if that went well the others, several at a time. `tell` gets the progress."""
    yield (first := _upgrade(remotes[0], wheel, tell))
    if not first.upgraded:
        yield from (Outcome(each.address.name, False, f"left alone, as {first.rig} failed") for each in remotes[1:])
        return
    # Its threads are daemons, so that Ctrl-C ends the command. A rig on trial then goes back by itself.
    with ThreadPool(_AT_ONCE) as pool:
        yield from pool.imap_unordered(partial(_upgrade, wheel=wheel, tell=tell), remotes[1:])
