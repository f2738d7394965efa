"""From a controller's trigger to its reply: the time that each way adds, and the answers when things go wrong."""

import http.client
import itertools
import json
import logging
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
from measure import OCCAM, command_cost, table
from pymodbus import ModbusException
from pymodbus.client import ModbusTcpClient
from staged_rig import staged_rig

import occam
from occam.device.capture.baseline import needs_wider_ring
from occam.device.capture.sequencer import FrameBuffer
from occam.device.simulator.rig import simulated_config
from occam.shared.compute.processes import running

_SCENES = [("bracket", "cam"), ("cam",), ("chipped", "cam"), ("bracket",), ("cam", "cam"), ("chipped",)] * 2
_JOBS = {"five": ("bracket", "cam", "mug", "horse", "car"), "cams": ("cam",)}
_TIMED, _SOAKED, _DEADLINE_MS = 400, 10_000, 400


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cell:
    """A rig and an agent, each a process, with two jobs. `shown[0]` is the number of the scene on the table."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.ports = folder, {name: _free_port() for name in ("rig", "text", "modbus", "web")}
        self.shown, self.processes, self._open = np.memmap(folder / "shown", mode="w+", shape=1), {}, ExitStack()
        for number, kinds in enumerate(_SCENES):
            occam.write_stack(occam.simulate(*kinds, seed=(1, number)), folder / "scenes" / f"{number:02}")
        camera = occam.calibrate([occam.simulate("tilted" if n else "board", seed=n) for n in range(8)])
        drops = {kind: [occam.simulate(kind, seed=(2, n)) for n in range(12)] for kind in _JOBS["five"]}
        self.jobs = {
            name: occam.train_job({kind: drops[kind] for kind in kinds}, calibration=camera)
            for name, kinds in _JOBS.items()
        }
        for name, job in self.jobs.items():
            job.save(folder / "job.occam")
            command_cost("job", "add", name, folder / "job.occam", "--state", folder / "host")
        ports = "".join(f'{name} = "127.0.0.1:{self.ports[name]}"\n' for name in ("text", "modbus", "web"))
        (folder / "host.toml").write_text(f"deadline_ms = {_DEADLINE_MS}\n{ports}")

    def start(self, which: str) -> None:
        rig = f"tcp://127.0.0.1:{self.ports['rig']}"
        command = [sys.executable, Path(__file__).with_name("staged_rig.py"), self.folder, rig]
        if which == "agent":
            command = [*OCCAM, "host", "run", "--rig", rig, "--config", self.folder / "host.toml"]
            command += ["--state", self.folder / "host"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.processes[which] = self._open.enter_context(running(*command, **quiet))

    def megabytes(self) -> float:
        """Both processes' resident memory, in which the libraries that they share count twice."""
        maps = [Path(f"/proc/{each.pid}/smaps_rollup").read_text() for each in self.processes.values()]
        return sum(int(each.partition("Rss:")[2].split()[0]) for each in maps) / 1000

    def close(self) -> None:
        self._open.close()


@contextmanager
def _text(port: int) -> Iterator[Callable[[str], list[str]]]:
    with socket.create_connection(("127.0.0.1", port), 30) as line, line.makefile() as replies:

        def say(request: str) -> list[str]:
            line.sendall(f"{request}\r\n".encode())
            if not (reply := replies.readline()):
                raise ConnectionError
            return reply.rstrip().split(",")

        yield say


def _over_modbus(plc: ModbusTcpClient, number: int, pause_s: float = 0.0005) -> list[int]:
    """The first input registers, and the first object's, once they answer this trigger."""
    plc.write_register(0, number)
    while (inputs := plc.read_input_registers(0, count=112).registers)[0] != number:
        time.sleep(pause_s)
    return inputs


def _ready(cell: Cell) -> None:
    while True:
        with suppress(OSError), _text(cell.ports["text"]) as say:
            if say("JOB,five")[0] == "OK" and say("TRIGGER")[0] != "ERROR":
                return
        time.sleep(0.2)


def _times(cell: Cell) -> Iterator[list[str]]:
    rig, buffer, settings = staged_rig(cell.folder), FrameBuffer(), simulated_config().settings
    buffer.wants_more = partial(needs_wider_ring, settings)
    numbers, job = itertools.count(1), cell.jobs["five"]
    remote, station = occam.Remote(f"tcp://127.0.0.1:{cell.ports['rig']}"), occam.Station(state=cell.folder / "host")
    with (
        _text(cell.ports["text"]) as say,
        ModbusTcpClient("127.0.0.1", port=cell.ports["modbus"]) as plc,
        closing(http.client.HTTPConnection("127.0.0.1", cell.ports["web"])) as web,
    ):

        def post() -> bool:
            web.request("POST", "/api/trigger", "{}", {"Content-Type": "application/json"})
            return json.load(web.getresponse())["pass"]

        ways = {
            "Capture, `observe` and `run`, in one process": lambda: (
                job.run(occam.observe(rig.capture(settings.capture, buffer))).passed
            ),
            "`Remote.trigger` and `run`, with the link": lambda: job.run(remote.trigger().observation).passed,
            "Text": lambda: say("TRIGGER")[0] == "PASS",
            "Modbus, polled each 0.5 ms": lambda: _over_modbus(plc, next(numbers))[1] == 1,
            "`Station.trigger`": lambda: station.trigger().passed,
            "HTTP": post,
        }
        times, cell.shown[0] = np.empty((_TIMED, len(ways))), 0
        for turn, (which, way) in itertools.product(range(_TIMED), enumerate(ways.values())):
            # The agent stores one answer before the next part comes.
            time.sleep(0.012)
            started = time.perf_counter()
            if not way():
                raise RuntimeError("a good part did not pass")
            times[turn, which] = 1000 * (time.perf_counter() - started)
    middle, late = np.percentile(times[10:], (50, 99), axis=0)
    for name, own, worst in zip(ways, middle, late, strict=True):
        yield [name, f"{own:.1f} ms", f"{own - middle[0]:+.1f} ms", f"{worst:.1f} ms: {worst / own:.2f}x"]


def _soak(cell: Cell) -> list[object]:
    """Each reply is held against what its own scene gives under the job that was last acknowledged."""
    stacks = [occam.read_stack(path) for path in sorted((cell.folder / "scenes").iterdir())]
    due = {name: [job.run(each) for each in stacks] for name, job in cell.jobs.items()}
    random, seen, job, later = np.random.default_rng(0), Counter(), "five", []

    def upset() -> None:
        process = cell.processes[which := random.choice(["rig", "agent"]).item()]
        if is_kill := random.random() < 0.3:
            process.kill()
            process.wait()
            cell.start(which)
        else:
            process.send_signal(signal.SIGSTOP)
            time.sleep(random.uniform(0.05, 0.9))
            process.send_signal(signal.SIGCONT)
        seen["kills" if is_kill else "stalls"] += 1

    with ThreadPoolExecutor(1) as pool:
        while seen["triggers"] < _SOAKED:
            with (
                suppress(OSError, ModbusException),
                _text(cell.ports["text"]) as say,
                ModbusTcpClient("127.0.0.1", port=cell.ports["modbus"], retries=0) as plc,
            ):
                while seen["triggers"] < _SOAKED:
                    if random.random() < 0.01 and all(each.done() for each in later):
                        # It lands in the middle of a trigger.
                        later = [pool.submit(time.sleep, random.uniform(0, 0.02)), pool.submit(upset)]
                    if job is None or random.random() < 0.03:
                        job, wanted = None, random.choice(list(_JOBS)).item()
                        if say(f"JOB,{wanted}")[0] != "OK":
                            continue
                        job, seen["switches"] = wanted, seen["switches"] + 1
                    cell.shown[0], seen["triggers"] = random.integers(len(stacks)), seen["triggers"] + 1
                    right, number = due[job][cell.shown[0]], seen["triggers"]
                    if number % 2:
                        verdict, count, part, _, _, *first = say(f"TRIGGER,{number}")
                        x = float(first[1]) if first else 0
                    else:
                        inputs = _over_modbus(plc, number, 0.002)
                        verdict, count, part = ("PASS", "FAIL", "ERROR")[inputs[1] - 1], inputs[2], inputs[0]
                        x = plc.convert_from_registers(inputs[104:106], plc.DATATYPE.INT32) / 1000
                    if verdict == "ERROR":
                        time.sleep(0.1)
                        continue
                    seen["answered"] += 1
                    seen["false"] += verdict == "PASS" and not right.passed
                    is_own = (int(part), int(count), verdict == "PASS") == (number, len(right.objects), right.passed)
                    seen["wrong"] += not is_own or abs(x - right.objects[0].table.x) > 0.2
            time.sleep(0.2)
    counts = [seen[name] for name in ("triggers", "kills", "stalls", "switches")]
    return [*counts, seen["triggers"] - seen["answered"], seen["wrong"], seen["false"]]


def run(_: Path) -> None:
    logging.getLogger("pymodbus").disabled = logging.getLogger("pymodbus.logging").disabled = True
    with tempfile.TemporaryDirectory() as folder, closing(Cell(Path(folder))) as cell:
        cell.start("rig")
        cell.start("agent")
        _ready(cell)
        table("From trigger to reply", ["Way", "Median", "Added", "99th percentile"], _times(cell))
        print(f"\nRig and agent together hold {cell.megabytes():.0f} MB.")
        heading = [
            "Triggers",
            "Kills",
            "Stalls",
            "Job switches",
            "`ERROR` or no reply",
            "Wrong answers",
            "False `PASS`",
        ]
        table("With faults", heading, [_soak(cell)])
