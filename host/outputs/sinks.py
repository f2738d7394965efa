"""The outputs that answers are written to: a JSON Lines file, and an MQTT broker."""

import io
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Protocol
from urllib.parse import quote

import msgspec
from msgspec import Meta

from occam.host.store.store import Store, Stored
from occam.shared.errors import require_module
from occam.shared.io.files import printable
from occam.shared.settings import Table

_ACKNOWLEDGED_WITHIN_S = 2.0
_LINE_START, _LONGEST_LINE = b'{"rig":', 1 << 24


class Sink(Protocol):
    """An output. `name` is for messages, and the store keeps its place under that."""

    name: str

    def send(self, answers: Sequence[Stored], store: Store) -> None:
        """Deliver answers, or raise `OSError`. Then the same ones are offered again."""

    def close(self) -> None:
        """Release what it holds."""


class MqttConfig(Table, frozen=True):
    """The `[mqtt]` table of the host's configuration."""

    host: Annotated[str, Meta(min_length=1)]
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    topic: Annotated[str, Meta(pattern=r"\A[^#+\x00]{1,256}\Z")] = "occam"
    username: str | None = None
    password: str | None = None
    tls: bool = False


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
    """Publishes each answer under its rig's name, percent-encoded, and waits for the broker to acknowledge it."""

    def __init__(self, config: MqttConfig) -> None:
        paho = require_module("paho.mqtt.client", "install OC-Cam with its mqtt extra: pip install '.[mqtt]'")
        port = config.port or (8883 if config.tls else 1883)
        self.name, self._topic = f"MQTT at {config.host}:{port}", config.topic
        self._client = client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self._refusal, self._tried = "no broker answers", threading.Event()
        self._unacknowledged: dict[tuple[str, int], Any] = {}
        client.on_connect = lambda _client, _data, _flags, reason, _: self._note(reason if reason.is_failure else "")
        client.on_connect_fail = lambda *_: self._note("no broker answers")
        client.reconnect_delay_set(1, 10)
        client.username_pw_set(config.username, config.password)
        if config.tls:
            client.tls_set()
        client.connect_async(config.host, port)
        client.loop_start()

    def _note(self, refusal: object) -> None:
        self._refusal = str(refusal)
        self._tried.set()

    def send(self, answers: Sequence[Stored], store: Store) -> None:
        """Publish those that are not on their way already."""
        self._tried.wait(_ACKNOWLEDGED_WITHIN_S)
        if not self._client.is_connected():
            raise ConnectionError(self._refusal or "the connection is lost")
        for answer in (each.answer for each in answers):
            sent = self._unacknowledged.get(key := (answer.epoch, answer.seq))
            if sent is None or sent.rc:
                topic = f"{self._topic}/{quote(answer.rig, safe='')}"
                self._unacknowledged[key] = self._client.publish(topic, msgspec.json.encode(answer), qos=1)
        for message in self._unacknowledged.values():
            if not message.rc:
                message.wait_for_publish(_ACKNOWLEDGED_WITHIN_S)
            if message.rc or not message.is_published():
                raise TimeoutError("the broker does not acknowledge")
        self._unacknowledged.clear()

    def close(self) -> None:
        """Disconnect."""
        self._client.disconnect()
        self._client.loop_stop()
