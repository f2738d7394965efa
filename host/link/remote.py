"""Commands to a rig. Each has a socket to itself, so none waits behind a batch of results or outlives its caller."""

import math
import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, override

from occam.host.link.connection import Connection, NotConnectedError
from occam.host.link.results import Dater, Result, results_in
from occam.host.link.rigs import Address, address_of
from occam.host.link.switchboard import NOT_CONNECTED
from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import printable
from occam.shared.link.endpoints import DEFAULT_ENDPOINT
from occam.shared.link.protocol import (
    MAX_PART,
    VERSION,
    AskChunk,
    AskLogs,
    AskPicture,
    AskStatus,
    Change,
    Cursor,
    Fetch,
    Reply,
    Request,
    Status,
    Trigger,
)

if TYPE_CHECKING:
    from occam.shared.stack import Stack

_TO_CONNECT_S, _GLANCE_MS = 3.0, 100
# A slow board that is still compiling its kernels takes this long over a capture.
_DEFAULT_TIMEOUT_S = 60.0
_RESEND_S = 10.0
# A rig dials at least every 8 s, and this program may only now have begun to listen.
_TO_DIAL_S, _REDIAL_S = 15.0, 0.25


def checked_part(part: str | None) -> str | None:
    """A caller's id for a part, or None for an empty one."""
    if part is not None and not (isinstance(part, str) and len(part) <= MAX_PART and printable(part) == part):
        raise OccamError(f"a part's id is text of at most {MAX_PART} characters")
    return part or None


def _set_up_trigger() -> Trigger:
    return Trigger(VERSION, secrets.token_hex(16), keep_stack=True)


class Remote:
    """Commands to one rig, by its paired name or loopback endpoint.

    Every method raises `OccamError` if it cannot be done within `timeout` seconds.
    """

    def __init__(
        self,
        rig: str | Address = DEFAULT_ENDPOINT,
        *,
        state: str | Path | None = None,
        timeout: float = _DEFAULT_TIMEOUT_S,
    ) -> None:
        self.address = rig if isinstance(rig, Address) else address_of(rig, state)
        self._timeout_s = timeout

    def _connection(self) -> AbstractContextManager[Connection]:
        return Connection(self.address)

    def _ask_once(self, command: Request, patience_s: float) -> Reply:
        with self._connection() as connection:
            connection.send(command)
            started = time.monotonic()
            while not connection.socket.poll(
                min(_GLANCE_MS, max(math.ceil(1000 * (started + patience_s - time.monotonic())), 1))
            ):
                if rejection := connection.rejection():
                    raise OccamError(rejection)
                if connection.was_cut:
                    raise NotConnectedError(NOT_CONNECTED)
                waited = time.monotonic() - started
                if not connection.greeted and waited > min(_TO_CONNECT_S, patience_s):
                    raise OccamError(f"it is silent at {self.address.endpoint}; check that it is on, and the network")
                if waited > patience_s:
                    raise TimeoutError
            return connection.receive()

    def ask(self, command: Request, timeout_s: float | None = None) -> Reply:
        """Send any request, and wait for its reply. It is sent again if need be, as the rig knows it by its id."""
        timeout_s = timeout_s or self._timeout_s
        deadline, patience_s, dial_by = time.monotonic() + timeout_s, _RESEND_S, math.inf
        with error_context(self.address.name):
            while (left := deadline - time.monotonic()) > 0:
                try:
                    return self._ask_once(command, min(left, patience_s))
                except TimeoutError:
                    patience_s *= 2
                except NotConnectedError:
                    dial_by = min(dial_by, time.monotonic() + _TO_DIAL_S, deadline - 2 * _REDIAL_S)
                    # A machine's trigger cannot wait: by then another part may be there.
                    if time.monotonic() > dial_by or getattr(command, "followed", False):
                        raise
                    time.sleep(_REDIAL_S)
            raise OccamError(f"it did not answer within {timeout_s:g} s; see `occam rig logs`")

    def status(self) -> Status:
        """Its health, counts and settings."""
        if (status := self.ask(AskStatus(VERSION)).status) is None:
            raise OccamError(f"{self.address.name}: its reply holds no status")
        return status

    def logs(self) -> list[str]:
        """Its recent log lines, oldest first."""
        return list(self.ask(AskLogs(VERSION)).logs)

    def set(self, *changes: str, reset: bool = False) -> None:
        """Apply `key=value` changes, which last across reboots; with `reset`, after dropping all earlier ones."""
        self.ask(Change(VERSION, secrets.token_hex(16), changes, reset))

    def _capture(self, trigger: Trigger, timeout_s: float | None = None) -> tuple[Result, int]:
        asked_ns, reply = time.time_ns(), self.ask(trigger, timeout_s)
        name = self.address.name if self.address.own_keys else reply.rig
        if len(results := results_in(reply, name, self.address.endpoint, Dater(), asked_ns, time.time_ns())) != 1:
            raise OccamError(f"{self.address.name}: its reply holds no result")
        return results[0], reply.stack_bytes

    def trigger(self, part: str | None = None) -> Result:
        """Capture now, and wait for that result. It is in the rig's stream too, with the caller's id for the `part`."""
        return self._capture(Trigger(VERSION, secrets.token_hex(16), part=checked_part(part)))[0]

    def trial(self) -> Result:
        """Capture now for set-up, which no count or output sees."""
        return self._capture(_set_up_trigger())[0]

    def picture(self, of: Cursor) -> bytes:
        """A recent result's whole picture as a JPEG; nothing if the rig no longer has it."""
        return self.ask(AskPicture(VERSION, of)).chunk

    def stack(self) -> "Stack":
        """Capture now with every ring, and fetch the raw frames."""
        from occam.shared.link import raw_stack

        trigger = _set_up_trigger()
        (result, size), content = self._capture(trigger), bytearray()
        while len(content) < size and (chunk := self.ask(AskChunk(VERSION, trigger.id, len(content))).chunk):
            content += chunk
        with error_context(self.address.name):
            if result.error:
                raise OccamError(result.error)
            return raw_stack.unpack(bytes(content))

    def cursor(self) -> Cursor:
        """The place of its newest result, after which only new ones come."""
        reply = self.ask(Fetch(VERSION, newest=True, wait_ms=0))
        return Cursor(reply.epoch, reply.results[-1].seq if reply.results else 0)


class OpenLine(Remote):
    """A `Remote` whose connections stay open, since a machine's triggers cannot wait for a handshake.

    Any thread may call it, and may give it another `address`.
    """

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._idle = [Connection(address)]

    @override
    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            while (connection := self._idle.pop()).address != self.address or connection.was_cut:
                connection.close()
        except IndexError:
            connection = Connection(self.address)
        try:
            yield connection
        except BaseException:
            # Its reply may yet come, and must never be taken for the next part's.
            connection.close()
            raise
        self._idle.append(connection)

    def capture(self, trigger: Trigger) -> Result:
        """The trigger's result, within its time."""
        return self._capture(trigger, trigger.within_ms / 1000)[0]

    def close(self) -> None:
        """Close the connections."""
        while self._idle:
            self._idle.pop().close()
