"""Root's folder for upgrades: which hosts may send them, and how the latest stands. The service can only look."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from occam.device.link.spool import boot_id
from occam.shared.errors import OccamError
from occam.shared.io.files import read_text, write_durably
from occam.shared.link.keys import checked_key
from occam.shared.link.protocol import UpgradeProgress

_PROGRESS, _TOKEN = "progress.json", ".token"


class _Recorded(msgspec.Struct):
    progress: UpgradeProgress
    boot: str


class UpgradeFolder:
    """The folder that `OCCAM_UPGRADES` names on an installed rig."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def installed(cls) -> Self | None:
        """None on a rig that has no service to install upgrades."""
        return cls(Path(path)) if (path := os.environ.get("OCCAM_UPGRADES")) else None

    def _token_file(self, host_key: str) -> Path:
        return self.path / f"{checked_key(host_key)}{_TOKEN}"

    def allow(self, host_key: str, token: str) -> None:
        """Let a host upgrade the rig."""
        write_durably(self._token_file(host_key), checked_key(token).encode(), mode=0o600)

    def withdraw(self, host_key: str | None = None) -> None:
        """Stop a host from upgrading the rig; by default, all."""
        for file in self.path.glob(f"{host_key or '*'}{_TOKEN}"):
            try:
                file.unlink()
            except OSError as error:
                raise OccamError(f"{file}: cannot be removed ({error.strerror}); run this as root") from error

    def allows(self, host_key: str) -> bool:
        """Whether a host may upgrade the rig."""
        return bool(host_key) and self._token_file(host_key).exists()

    def tokens(self) -> list[str]:
        """Those of every allowed host. Only root can read them."""
        return [read_text(file) for file in self.path.glob(f"*{_TOKEN}")]

    def record(self, progress: UpgradeProgress) -> None:
        """Say how an upgrade stands."""
        write_durably(self.path / _PROGRESS, msgspec.json.encode(_Recorded(progress, boot_id())), mode=0o644)

    def progress(self) -> UpgradeProgress | None:
        """Of the latest upgrade. One that a restart cut short is undone, since a trial lasts for one boot."""
        with suppress(OSError, msgspec.DecodeError):
            recorded = msgspec.json.decode((self.path / _PROGRESS).read_bytes(), type=_Recorded)
            if recorded.progress.stage in ("preparing", "trial") and recorded.boot != boot_id():
                return UpgradeProgress(recorded.progress.id, "undone", "the rig lost power or restarted meanwhile")
            return recorded.progress
        return None
