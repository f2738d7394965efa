"""Asks the agent that runs on this machine, on the port that its state folder names."""

import socket
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec

from occam.host.job.answer import Answer
from occam.host.link.remote import checked_part
from occam.shared.errors import OccamError
from occam.shared.io.files import state_folder

PORT_FILE = "agent.port"
"""It holds a port on loopback, and the token that must be the first line sent there."""
_PATIENCE_S, _SWITCH_S = 2.0, 120.0


class NoAgentError(OccamError):
    """No agent runs on the state folder."""


class Station:
    """One rig and its job, as the agent on this machine runs them. It is for one thread at a time.

    `rig` is a name that the agent follows, and is needed only if there are several. `state` is the agent's folder.
    """

    def __init__(self, rig: str | None = None, *, state: str | Path | None = None) -> None:
        self._rig, self._state = rig, state_folder(state)

    def _ask(self, *fields: object, timeout_s: float) -> bytes:
        """Each request has a connection of its own, so that a late reply is never taken for the next."""
        with socket.socket() as line:
            line.settimeout(timeout_s + _PATIENCE_S)
            try:
                port, token = (self._state / PORT_FILE).read_text("ascii").split()
                line.connect(("127.0.0.1", int(port)))
            except (OSError, ValueError) as error:
                raise NoAgentError(
                    f"{self._state}: no agent runs here; start `occam host run`, or give its --state"
                ) from error
            lines = [(token,), ("RIG", self._rig or ""), fields]
            try:
                line.sendall("".join(",".join(quote(str(each)) for each in own) + "\n" for own in lines).encode())
                with line.makefile("rb") as replies:
                    chosen, reply = replies.readline(), replies.readline()
            except OSError as error:
                raise OccamError(f"the agent did not answer ({error})") from error
        if not reply.endswith(b"\n"):
            raise OccamError("the agent stopped before it answered")
        for each in (chosen, reply):
            if (own := each.split(b","))[0] == b"ERROR" and own[4:5] == [b"request"] and len(own) == 6:
                raise OccamError(unquote(own[5].strip()))
        return reply

    def trigger(self, part: str | None = None, *, timeout: float | None = None, on_edge: bool = False) -> Answer:
        """Capture now, or at the input pin's next edge, and give the answer with the caller's id for the `part`.

        If there is none within `timeout` seconds, by default the agent's deadline, its `verdict` is "ERROR".
        """
        seconds = "" if timeout is None else f"{timeout:.3f}"
        command, patience_s = "JSONNEXT" if on_edge else "JSON", timeout or (60 if on_edge else 10)
        return msgspec.json.decode(
            self._ask(command, checked_part(part) or "", seconds, timeout_s=patience_s), type=Answer
        )

    def use(self, job: str | int) -> None:
        """Switch to a job, by its name or number. Once this returns, no answer comes from the old one."""
        self._ask("JOB", job, timeout_s=_SWITCH_S)

    def status(self) -> dict[str, str]:
        """Its `state`: READY, BUSY or ERROR; its job's `number` and name; and any `cause` with its `message`."""
        fields = map(unquote, self._ask("STATUS", timeout_s=_PATIENCE_S).strip().split(b","))
        return dict(zip(("state", "number", "job", "cause", "message"), fields, strict=True))
