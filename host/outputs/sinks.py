"""The outputs that answers are written to: a JSON Lines file, and an MQTT broker."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol
from urllib.parse import quote

import msgspec

from occam.host.outputs.mqtt import Broker, MqttConfig
from occam.host.store.store import Store, Stored
from occam.shared.io.files import printable

_LINE_START, _LONGEST_LINE = b'{"rig":', 1 << 24


class Sink(Protocol):
    """An output. `name` is for messages, and the store keeps its place under that."""

    name: str

    def send(self, answers: Sequence[Stored], store: Store) -> None:
        """Deliver answers, or raise `OSError`. Then the same ones are offered again."""

    def close(self) -> None:
        """Release what it holds."""


def _end_of_whole_lines(file: io.FileIO) -> int:
    """Cut off half an answer that a crash left, and give the file's size. Others' text is kept, and its line ended."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - 1, 0))
    if file.read(1) in (b"", b"\n"):
        return size
    file.seek(max(size - _LONGEST_LINE, 0))
    half = file.readall().rpartition(b"\n")[2]
    return (
        file.truncate(size - len(half))
        if _LINE_START.startswith(half[: len(_LINE_START)])
        else size + file.write(b"\n")
    )


class JsonLines:
    """Appends whole lines to a file. It is opened for each write, so it may be rotated."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = f"jsonl {printable(path.absolute())}", path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def send(self, answers: Sequence[Stored], store: Store) -> None:
        """Write all of the lines to the disk, or none."""
        lines = msgspec.json.Encoder().encode_lines([each.answer for each in answers])
        if self._path.exists() and not self._path.is_file():  # A pipe or a terminal.
            self._path.write_bytes(lines)
            return
        with io.FileIO(self._path, "a+") as file:
            size, left = _end_of_whole_lines(file), memoryview(lines)
            try:
                while left:
                    left = left[file.write(left) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise

    def close(self) -> None:
        """Do nothing, since the file is not held open."""


class Mqtt:
    """Publishes each answer under its rig's name, percent-encoded."""

    def __init__(self, config: MqttConfig) -> None:
        self._broker, self._topic = Broker(config), config.topic
        self.name = self._broker.name

    def send(self, answers: Sequence[Stored], store: Store) -> None:
        """Publish them, and wait for the broker to acknowledge them."""
        self._broker.publish(
            {
                (answer.epoch, answer.seq): (f"{self._topic}/{quote(answer.rig, safe='')}", msgspec.json.encode(answer))
                for answer in (each.answer for each in answers)
            }
        )

    def close(self) -> None:
        """Disconnect."""
        self._broker.close()
