"""The text protocol: a line in, a line out. docs/plc.md describes it."""

import asyncio
import re
import secrets
import time
from collections.abc import Sequence
from typing import cast, override
from urllib.parse import quote, unquote

import msgspec

from occam.host.models.findings import Failure, SceneObject
from occam.host.plc.door import Door
from occam.host.plc.station import StationPort, cause_of, state_of, target_of
from occam.shared.errors import OccamError
from occam.shared.link.protocol import MAX_PART

DEFAULT_PORT = 5590
_LONGEST_LINE, _MOST_WAITING_LINES, _MOST_UNREAD_BYTES = 1024, 64, 4 << 20
_EDGE_WAIT_S = 60.0
_PLAIN = " !#$&'()*+-./:;<=>?@[]^_{|}~"


def _line(*fields: object) -> bytes:
    """All that is not plain ASCII is percent-encoded, so no name can break a reply."""
    return f"{','.join(quote(str(each), _PLAIN, errors='replace') for each in fields)}\r\n".encode()


def _object_fields(found: SceneObject) -> list[str]:
    numbers = [f"{each:.2f}" for each in target_of(found) or ()] or [""] * 4
    return [found.label, *numbers, state_of(found)]


class Session:
    """One client's commands. It remembers the rig that it chose, and its last answer."""

    def __init__(self, stations: Sequence[StationPort]) -> None:
        self._stations, self._station = stations, stations[0] if len(stations) == 1 else None
        self._objects: list[SceneObject] = []

    @property
    def station(self) -> StationPort:
        """The chosen rig."""
        if self._station is None:
            raise OccamError(f"choose a rig first: {', '.join(each.name for each in self._stations)}")
        return self._station

    def _capture(self, command: str, part: str, seconds: str, waited_s: float) -> bytes:
        self._objects, on_edge = [], command.endswith("NEXT")
        if seconds and not re.fullmatch(r"\d{1,3}(\.\d*)?", seconds):
            raise OccamError(f"{seconds!r} is not a number of seconds")
        within_s = float(seconds) if seconds else _EDGE_WAIT_S if on_edge else self.station.deadline_s
        answer = self.station.trigger(part or None, within_s=within_s - waited_s, on_edge=on_edge)
        if command.startswith("JSON"):
            return msgspec.json.encode(answer) + b"\r\n"
        self._objects, cause = answer.objects if answer.verdict != "ERROR" else [], cause_of(answer)
        objects = (field for each in self._objects for field in _object_fields(each))
        return _line(answer.verdict, len(self._objects), part, answer.job or "", cause.cause if cause else "", *objects)

    def _reply(self, command: str, first: str, second: str, waited_s: float) -> bytes:
        match command:
            case "TRIGGER" | "NEXT" | "JSON" | "JSONNEXT":
                return self._capture(command, first, second, waited_s)
            case "OBJECT" if first.isdecimal() and 1 <= int(first) <= len(self._objects):
                return _line("OK", first, *_object_fields(self._objects[int(first) - 1]))
            case "OBJECT":
                raise OccamError(f"the last answer has {len(self._objects)} objects, numbered from 1")
            case "JOB":
                if first:
                    self.station.use(first)
                status = self.station.status()
                return _line("OK", status.number, status.job, status.version)
            case "RIG":
                # After a wrong name, a trigger must not go to the rig that was chosen before.
                if first:
                    numbered = enumerate(self._stations, 1)
                    self._station = next((each for number, each in numbered if first in (each.name, str(number))), None)
                return _line("OK", self.station.name)
            case "STATUS":
                status = self.station.status()
                return _line(
                    status.state, status.number, status.job, *msgspec.structs.astuple(status.problem or Failure("", ""))
                )
        raise OccamError("the commands are TRIGGER, NEXT, OBJECT, JOB, RIG, STATUS and JSON")

    def reply(self, line: bytes, arrived: float) -> bytes:
        """The reply to a line that arrived at this time on the monotonic clock."""
        command, rest = (*re.split(r"\s*[, ]\s*", line.decode(errors="replace").strip(), maxsplit=1), "")[:2]
        first, second, *more = (*(unquote(each.strip()) for each in rest.split(",")), "")
        try:
            if any(more):
                raise OccamError("too many fields; write a comma within one as %2C")
            return self._reply(command.upper(), first, second, time.monotonic() - arrived)
        except OccamError as error:
            return _line("ERROR", 0, first[:MAX_PART], "", "request", error)


class TextProtocol(asyncio.Protocol):
    """One connection.

    Its lines are answered in order, on the pool's threads. With a `token`, the first must be that.
    """

    def __init__(self, stations: Sequence[StationPort], door: Door, token: str = "") -> None:
        self._token = token.encode()
        self._session, self._door, self._unended = Session(stations), door, b""
        self._lines: asyncio.Queue[tuple[bytes, float] | None] = asyncio.Queue()

    @override
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._task = asyncio.create_task(self._serve())
        self._door.admit(self._transport)

    @override
    def data_received(self, data: bytes) -> None:
        *lines, self._unended = re.split(rb"[\r\n]+", self._unended + data)
        # A browser can be made to send a request here, with commands in its body.
        is_http = any(b" HTTP/1." in line for line in lines)
        if self._token and lines and secrets.compare_digest(lines[0], self._token):
            self._token, lines = b"", lines[1:]
        if (
            is_http
            or (self._token and lines)
            or max(map(len, [*lines, self._unended])) > _LONGEST_LINE
            or self._lines.qsize() + len(lines) > _MOST_WAITING_LINES
        ):
            self._transport.write(
                _line("ERROR", 0, "", "", "request", "too long, too much at once, or not this protocol")
            )
            self._transport.close()
            return
        self._door.heard(self._transport)
        for line in filter(bytes.strip, lines):
            self._lines.put_nowait((line, time.monotonic()))

    @override
    def eof_received(self) -> bool:
        """A client that has finished writing still gets its replies."""
        self.data_received(b"\n")
        self._lines.put_nowait(None)
        return True

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._task.cancel()
        self._door.left(self._transport)

    async def _serve(self) -> None:
        try:
            while (waiting := await self._lines.get()) and self._transport.get_write_buffer_size() < _MOST_UNREAD_BYTES:
                self._transport.write(await asyncio.to_thread(self._session.reply, *waiting))
        finally:
            if self._transport.get_write_buffer_size() >= _MOST_UNREAD_BYTES:
                self._transport.abort()
            self._transport.close()
