"""Serves the controllers' ports and the state folder's own socket, on one thread."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from occam.host.plc import text
from occam.host.plc.client import SOCKET_FILE, socket_address
from occam.host.plc.door import MOST_CLIENTS, Door
from occam.host.plc.station import StationPort
from occam.shared.compute.threads import SupervisedThread
from occam.shared.io.files import make_private

log = logging.getLogger(__name__)

MODBUS_PORT = 502
_TO_FINISH_S, _GLANCE_S = 1.0, 0.1


async def _serve(
    stations: Sequence[StationPort], ports: Sequence[tuple[str, socket.socket, Door]], stop: threading.Event
) -> None:
    loop, servers = asyncio.get_running_loop(), []
    # Each client may be waiting for a rig, and none must wait for a thread.
    loop.set_default_executor(ThreadPoolExecutor(len(ports) * MOST_CLIENTS + len(stations)))
    for kind, listener, door in ports:
        if kind == "Modbus":
            from occam.host.plc.modbus import modbus_connections

            servers.append(await loop.create_server(modbus_connections(stations, door), sock=listener))
        else:
            servers.append(await loop.create_server(partial(text.TextProtocol, stations, door), sock=listener))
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
        own = stack.enter_context(socket.socket(socket.AF_UNIX))
        (state / SOCKET_FILE).unlink(missing_ok=True)
        with socket_address(state) as path:
            own.bind(path)
        stack.callback((state / SOCKET_FILE).unlink, missing_ok=True)
        make_private(state / SOCKET_FILE)
        own.listen()
        ports = [("text", own, Door(()))]
        for kind, address, port in (("text", text_address, text.DEFAULT_PORT), ("Modbus", modbus_address, MODBUS_PORT)):
            if address:
                listener = stack.enter_context((door := Door(allowed)).listen(address, port, f"--{kind.lower()}"))
                ports.append((kind, listener, door))
                log.info("%s is at %s:%d", kind, *listener.getsockname())
        stop = threading.Event()
        thread = SupervisedThread("controllers", lambda: asyncio.run(_serve(stations, ports, stop)))
        stack.callback(thread.join, _TO_FINISH_S)
        stack.callback(stop.set)
        yield thread
