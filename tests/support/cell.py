"""A rig that replays known scenes on command, and a host agent that answers for it."""

import queue
import socket
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import worktop
from machine import free_port, until
from worktop import Plate, bracket, cross

import occam
from occam.device.config import RigConfig, SpoolConfig
from occam.device.flash_controller.lines import Lines
from occam.device.link.authorized_keys import AuthorizedKeys
from occam.device.link.server import Server
from occam.device.link.spool import Spool
from occam.device.runtime.commands import CommandHandler
from occam.device.runtime.health import RecentLog
from occam.device.runtime.recorder import Recorder
from occam.device.runtime.runner import Runner
from occam.device.runtime.signals import Signals
from occam.device.settings import RigSettings, SettingsOverrides
from occam.host.agent.agent import open_agent
from occam.host.agent.config import FollowedRig, HostConfig, ModelConfig
from occam.host.web.server import serving_page
from occam.shared.compute.threads import SupervisedThread
from occam.shared.stack import Capture

BITTEN = bracket(notch=[(4, -20), (4, -16), (12, -16), (12, -20)])


@cache
def scenes():
    plates = {
        "good": [Plate(bracket(), -50, 0, 30), Plate(cross(), 45, 20, 10, 10)],
        "bitten": [Plate(BITTEN)],
        "empty": [],
    }
    stacks = {name: worktop.stack_of(*own) for name, own in plates.items()}
    return stacks | {"capped": occam.Stack(stacks["good"].frames // 64, worktop.FLASHES)}


class Table:
    """A source that shows whichever `scene` it is set to, while it is `free`."""

    ready_at, discarded, scenes = 0.0, {}, []

    def __init__(self):
        self.scene, self.free = "good", threading.Event()
        self.free.set()

    def advance(self, settings):
        return self.scene

    def capture(self, settings, buffer):
        self.free.wait(60)
        return replace(scenes()[self.scene], capture=Capture(None, None, time.time_ns(), time.monotonic_ns()))

    def retry_now(self):
        pass


class Levels(dict):
    """Output pins that keep their levels."""

    def write(self, pin, high):
        self[pin] = high

    def close(self):
        pass


@contextmanager
def in_a_thread(step):
    stop = threading.Event()
    thread = threading.Thread(target=lambda: [step() for _ in iter(stop.is_set, True)], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(30)


@contextmanager
def rig_in(state, name="rig", mode="command", dial=()):
    """Its output pins are in `pins`, by name."""
    state.mkdir(exist_ok=True)
    with ExitStack() as stack:
        spool, table, pins = (
            stack.enter_context(closing(Spool(state / "spool.sqlite", SpoolConfig()))),
            Table(),
            Levels(),
        )
        commands = CommandHandler(spool, RecentLog(), state, RigConfig())
        overrides = SettingsOverrides.load(state / "changes", RigSettings(), lambda _: None, [f"capture.mode={mode}"])
        commands.runner = runner = Runner(table, overrides, spool, Recorder(state / "recordings"))
        runner.signals = Signals(Lines(lambda _: pins, {line: line for line in ("ready", "pass", "fail")}, ()), 2)
        stop = threading.Event()
        stack.callback(SupervisedThread("signals", lambda: runner.signals.watch(stop)).join)
        stack.callback(stop.set)
        server = stack.enter_context(Server(spool, "tcp://127.0.0.1:*", name, AuthorizedKeys(state), commands, dial))
        stack.callback(runner.finish)
        stack.enter_context(in_a_thread(runner.step))
        stack.callback(table.free.set)
        yield SimpleNamespace(endpoint=server.endpoint, table=table, pins=pins, runner=runner, spool=spool)


@contextmanager
def agent_for(state, *rigs, model=None, **options):
    """It runs on a thread of its own, with both ports open, and its page."""
    ports, ready, stop = {kind: free_port() for kind in ("text", "modbus")}, queue.Queue(), threading.Event()
    followed = [
        FollowedRig(getattr(each, "endpoint", each), [ModelConfig(str(model))] if model else []) for each in rigs
    ]
    config = HostConfig(followed, web="127.0.0.1:*", **{kind: str(port) for kind, port in ports.items()}, **options)

    def run():
        with suppress(occam.OccamError), open_agent(config, state) as agent, serving_page(agent, config, state) as page:
            agent.threads.append(SupervisedThread("test", stop.wait))
            ready.put((agent, page))
            for _ in agent.answers():
                pass

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        agent, page = ready.get(timeout=200)
        until(lambda: all(each.up for each in agent.stats.values()))
        yield SimpleNamespace(agent=agent, page=page, state=state, **ports)
    finally:
        stop.set()
        thread.join(30)


@contextmanager
def talking(port):
    """A function from a line to its reply's fields."""
    with socket.create_connection(("127.0.0.1", port), 30) as line, line.makefile("rb") as replies:

        def say(text):
            line.sendall(text.encode() + b"\r\n")
            return replies.readline().decode().removesuffix("\r\n").split(",")

        yield say
