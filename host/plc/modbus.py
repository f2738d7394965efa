"""The Modbus TCP server. Each rig is a unit, numbered from 1."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast, override

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from occam.host.plc.door import Door
from occam.host.plc.registers import INPUTS, Holding, RegisterBank
from occam.host.plc.station import StationPort

_READ_INPUTS, _WRITE_HOLDINGS = 4, (6, 16, 22, 23)
_MOST_AT_ONCE, _MOST_UNREAD_BYTES = 2048, 64 << 10


async def _access(
    bank: RegisterBank,
    code: int,
    _start: int,
    address: int,
    count: int,
    registers: list[int],
    values: list[int] | list[bool] | None,
) -> ExcCodes | None:
    if code == _READ_INPUTS:
        registers[address : address + count] = bank.read(address, count)
    elif values and code in _WRITE_HOLDINGS:
        bank.write(address, values)
    return None


def _unit(number: int, station: StationPort) -> SimDevice:
    bits = [[SimData(0, values=False, datatype=DataType.BITS)] for _ in range(2)]
    words = [[SimData(0, count=count, values=0, datatype=DataType.REGISTERS)] for count in (int(Holding.END), INPUTS)]
    return SimDevice(number, (bits[0], bits[1], words[0], words[1]), action=partial(_access, RegisterBank(station)))


class _Connection(ServerRequestHandler):
    """One client, which is cut off if it floods the port or leaves its replies unread."""

    def __init__(self, server: ModbusTcpServer, door: Door) -> None:
        super().__init__(server, None, None, None)
        self._door = door

    @override
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._stream = cast(asyncio.Transport, transport)
        if self._door.admit(self._stream):
            super().connection_made(transport)

    @override
    def data_received(self, data: bytes) -> None:
        if len(data) > _MOST_AT_ONCE or self._stream.get_write_buffer_size() > _MOST_UNREAD_BYTES:
            self._stream.abort()
        else:
            self._door.heard(self._stream)
            super().data_received(data)

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._door.left(self._stream)
        super().connection_lost(exc)


def modbus_connections(stations: Sequence[StationPort], door: Door) -> Callable[[], Any]:
    """What makes each connection's protocol. Call it in the event loop."""
    # A stranger's malformed requests would fill the log.
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
    server = ModbusTcpServer([_unit(number, each) for number, each in enumerate(stations[:247], 1)])
    return partial(_Connection, server, door)
