import re
import socket
import struct
import subprocess
import sys
from contextlib import ExitStack, suppress
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pytest
from cell import talking
from helpers import occam as command
from machine import ROOT, program, until
from worktop import taught

import occam
from occam.host.job.editing import relabelled
from occam.host.plc.door import Door


def test_text_gives_the_objects_in_millimetres_and_no_name_breaks_a_line(cell):
    name = "a,b\r\nPASS é"
    relabelled(taught(), "cross", name).save(cell.state.parent / "parts.occam")
    with talking(cell.text) as say:
        assert say("status")[:3] == ["READY", "0", "parts"]
        verdict, count, part, _, cause, *fields = say("TRIGGER A%2C7")
        objects = {unquote(label): rest for label, *rest in np.reshape(fields, (2, 6)).tolist()}
        assert (verdict, count, part, cause, objects[name][-1]) == ("PASS", "2", "A%2C7", "", "ok")
        assert list(map(float, objects[name][:4])) == pytest.approx([45, 20, 10, 10], abs=0.8)
        assert say("OBJECT,2")[2:] == fields[6:]
        cell.rig.table.scene = "bitten"
        assert [*(reply := say("TRIGGER"))[:2], reply[4], reply[-1]] == ["FAIL", "1", "bracket: missing", "faulty"]
        for wrong in ("OBJECT,2", "HELLO", "JOB,none", "TRIGGER,a,soon", "TRIGGER," + "x" * 200, "TRIGGER,a,1,c"):
            assert say(wrong)[:2] == ["ERROR", "0"]


def modbus(port, kind, address, *, count=1, values=()):
    """By mbpoll, which shares no code with the server."""
    line = [program("mbpoll"), "-m", "tcp", "-p", port, "-0", "-1", "-B", "-t", kind, "-r", address]
    done = subprocess.run(
        list(map(str, [*line, *([] if values else ["-c", count]), "127.0.0.1", *values])),
        capture_output=True,
        text=True,
        check=True,
    )
    return [int(each) for each in re.findall(r"^\[\d+\]:\s+(-?\d+)", done.stdout, re.MULTILINE)]


def test_modbus_answers_each_new_trigger_number_once(cell):
    def answer(number, *more):
        modbus(cell.modbus, 4, 0, values=[number, *more])
        return until(lambda: (words := modbus(cell.modbus, 3, 0, count=22))[0] == number and words)

    words = answer(7, 0, 1, 2)
    assert (words[1:4], words[7:10], words[20:]) == ([1, 2, 1], [0, 1, 2], [1, 1])
    first = 100 if modbus(cell.modbus, 3, 100) == [2] else 112
    assert modbus(cell.modbus, "3:int", first + 4, count=4) == pytest.approx([45_000, 20_000, 10_000, 10_000], abs=800)
    cell.rig.table.scene = "bitten"
    assert answer(7, 0, 1, 2)[1] == 1
    assert ((words := answer(8))[1:3], words[7]) == ([2, 1], 15)
    assert until(lambda: modbus(cell.modbus, 3, 4) != [words[4]])
    cell.rig.table.scene = "good"
    # There is no such job, and so the part must not be judged by the old one.
    assert ((words := answer(9, 5))[1:3], words[7], words[10]) == ([3, 0], 4, 2)
    command("job", "add", "fifth", cell.state.parent / "parts.occam", "--number", 6, "--state", cell.state)
    assert ((words := answer(10, 6))[1], words[5:7], words[10]) == (1, [6, 1], 1)
    assert next(iter(occam.read_results(cell.state))).part == str(1 << 16 | 2)


@pytest.mark.parametrize("kind", ["text", "modbus"])
def test_malformed_slow_and_flooding_clients_harm_nobody_else(cell, kind):
    random, port = np.random.default_rng(0), getattr(cell, kind)
    request = struct.pack(">3H2B2H", 1, 0, 6, 1, 4, 0, 3)
    with (
        talking(cell.text) as say,
        socket.create_connection(("127.0.0.1", cell.modbus), 30) as plc,
        ExitStack() as stack,
    ):
        say("STATUS")
        plc.sendall(request)
        plc.recv(99)
        floods = [
            random.bytes(300),
            bytes(50_000),
            b"TRIG",
            request[:5],
            b"STATUS\n" * 9999,
            request * 9999,
            b"POST / HTTP/1.1\r\n\r\nTRIGGER\r\n",
        ]
        for content in [*floods, *[b""] * 100]:
            with suppress(OSError):
                stack.enter_context(socket.create_connection(("127.0.0.1", port), 5)).sendall(content)
        assert say("TRIGGER")[:2] == ["PASS", "2"]
        plc.sendall(request)
        assert plc.recv(99)[7] == 4
    assert until(lambda: [each.seq for each in occam.read_results(cell.state)]) == [1]


def test_beyond_loopback_only_listed_addresses_are_served():
    with pytest.raises(occam.OccamError, match="--allow"):
        Door([]).listen("0.0.0.0:*", 0, "--text")
    door, cut = Door(["10.1.0.0/24", "10.2.0.9"]), []
    for address in ("10.1.0.7", "10.2.0.9", "127.0.0.1", "10.2.0.8", "10.1.1.7"):
        details = {"peername": (address, 1), "socket": SimpleNamespace(setsockopt=lambda *_: None)}
        door.admit(
            type(
                "Transport",
                (),
                {"get_extra_info": staticmethod(details.get), "abort": lambda _, own=address: cut.append(own)},
            )()
        )
    assert cut == ["10.2.0.8", "10.1.1.7"]


@pytest.mark.parametrize("kind", ["text", "modbus"])
def test_the_example_clients_work(cell, kind):
    line = [sys.executable, ROOT / f"examples/{kind}_client.py", "127.0.0.1", str(getattr(cell, kind))]
    said = subprocess.run(line, capture_output=True, text=True, check=True).stdout.splitlines()
    assert (said[0], len(said)) == ("PASS", 3)


def test_the_port_for_this_machines_commands_serves_only_those_who_can_read_the_state_folder(cell):
    port, token = (cell.state / "agent.port").read_text().split()
    with talking(int(port)) as say:
        assert say("STATUS")[::4] == ["ERROR", "request"]
    with talking(int(port)) as say:
        assert say(f"{token}\nRIG")[0] == "OK"
