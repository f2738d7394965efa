"""Serves the controllers' ports and the one for this machine's own commands, on one thread."""

import asyncio
import logging
import secrets
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from occam.host.plc import text
from occam.host.plc.client import PORT_FILE
from occam.host.plc.door import MOST_CLIENTS, Door
from occam.host.plc.station import StationPort
from occam.shared.compute.threads import SupervisedThread
from occam.shared.errors import OccamError
from occam.shared.io.files import write_atomically

log = logging.getLogger(__name__)

MODBUS_PORT = 502
_OWN = "own"
_TO_FINISH_S, _GLANCE_S = 1.0, 0.1


async def _serve(
    stations: Sequence[StationPort], ports: Sequence[tuple[str, socket.socket, Door]], token: str, stop: threading.Event
) -> None:
    loop, servers = asyncio.get_running_loop(), []
    # Each client may be waiting for a rig, and none must wait for a thread.
    loop.set_default_executor(ThreadPoolExecutor(len(ports) * MOST_CLIENTS + len(stations)))
    for kind, listener, door in ports:
        if kind == "Modbus":
            from occam.host.plc.modbus import modbus_connections

            servers.append(await loop.create_server(modbus_connections(stations, door), sock=listener))
        else:
            protocol = partial(text.TextProtocol, stations, door, token * (kind == _OWN))
            servers.append(await loop.create_server(protocol, sock=listener))
    while not stop.is_set():
        await asyncio.sleep(_GLANCE_S)
    for server, (_, _, door) in zip(servers, ports, strict=True):
        server.close()
        door.close()


@contextmanager
def serving_controllers(
    stations: Sequence[StationPort], state: Path, *, text_address: str, modbus_address: str, allowed: Sequence[str]
) -> Iterator[SupervisedThread]:
    """Serve for the length of a block. A port whose address is empty is off."""
    with ExitStack() as stack:
        own, token = stack.enter_context(socket.create_server(("127.0.0.1", 0))), secrets.token_hex(16)
        try:
            write_atomically(state / PORT_FILE, f"{own.getsockname()[1]} {token}\n".encode(), mode=0o600)
        except OccamError as error:  # An agent must start on a full disk.
            log.warning("%s. Commands on this machine cannot reach the agent until it is restarted.", error)
        stack.callback((state / PORT_FILE).unlink, missing_ok=True)
        ports = [(_OWN, own, Door(()))]
        for kind, address, port in (("text", text_address, text.DEFAULT_PORT), ("Modbus", modbus_address, MODBUS_PORT)):
            if address:
                listener = stack.enter_context((door := Door(allowed)).listen(address, port, f"--{kind.lower()}"))
                ports.append((kind, listener, door))
                log.info("%s is at %s:%d", kind, *listener.getsockname())
        stop = threading.Event()
        thread = SupervisedThread("controllers", lambda: asyncio.run(_serve(stations, ports, token, stop)))
        stack.callback(thread.join, _TO_FINISH_S)
        stack.callback(stop.set)
        yield thread
