"""Receives a host's upgrade, and leaves it in the state folder for root."""

import os
from pathlib import Path

import msgspec

from occam.device.upgrading.folder import UpgradeFolder
from occam.shared.errors import OccamError
from occam.shared.io.files import write_durably
from occam.shared.link.protocol import (
    NO_UPGRADE_SERVICE,
    NOT_ALLOWED_TO_UPGRADE,
    Settle,
    Upgrade,
    UpgradeCommand,
    WheelPiece,
)

WHEEL, REQUEST, VERDICT = "upgrade.whl", "upgrade.json", "upgrade.verdict"


class UpgradeInbox:
    """Takes one upgrade at a time. Each command may be repeated."""

    def __init__(self, state: Path, folder: UpgradeFolder | None) -> None:
        self._state, self.folder = state, folder
        self._receiving = self._submitted = ""

    def take(self, command: UpgradeCommand, host_key: str) -> None:
        """Carry out a command from the host with this key, or raise `OccamError`."""
        if self.folder is None:
            raise OccamError(NO_UPGRADE_SERVICE)
        if not self.folder.allows(host_key):
            raise OccamError(NOT_ALLOWED_TO_UPGRADE)
        match command:
            case Settle():
                write_durably(self._state / VERDICT, msgspec.json.encode(command))
            case _ if command.id == self._submitted:
                pass
            case WheelPiece(offset=0) if command.id != self._receiving:
                self._receiving = command.id
                write_durably(self._state / WHEEL, command.piece)
            case _ if command.id != self._receiving:
                raise OccamError("the rig restarted, or began another upgrade, while this one was sent; try again")
            case WheelPiece():
                self._append(command)
            case Upgrade():
                write_durably(self._state / REQUEST, msgspec.json.encode(command))
                self._submitted = command.id

    def _append(self, command: WheelPiece) -> None:
        try:
            with (self._state / WHEEL).open("r+b") as file:
                if command.offset > file.seek(0, os.SEEK_END):
                    raise OccamError("a piece of the wheel is missing; try again")
                file.seek(command.offset)
                file.write(command.piece)
        except OSError as error:
            raise OccamError(f"the rig cannot store the wheel ({error.strerror}); make room on its card") from error
