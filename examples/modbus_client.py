"""Triggers once over Modbus TCP, as a PLC would, and prints what is there: python modbus_client.py HOST PORT"""

import sys
import time

from pymodbus.client import ModbusTcpClient

with ModbusTcpClient(sys.argv[1], port=int(sys.argv[2])) as plc:
    number = plc.read_holding_registers(0).registers[0] % 65535 + 1
    plc.write_register(0, number)
    deadline = time.monotonic() + 10
    while (answer := plc.read_input_registers(0, count=8).registers)[0] != number:
        if time.monotonic() > deadline:
            sys.exit("no answer")
        time.sleep(0.005)
    if answer[1] == 3:
        sys.exit(f"error {answer[7]}")
    print({1: "PASS", 2: "FAIL"}[answer[1]])
    for at in range(answer[2]):
        label, state, _flags, _score, *words = plc.read_input_registers(100 + 12 * at, count=12).registers
        x, y, angle, height = (each / 1000 for each in plc.convert_from_registers(words, plc.DATATYPE.INT32))
        print(f"class {label} in state {state} at {x}, {y} mm and {angle} degrees, {height} mm high")
