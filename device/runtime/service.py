"""Puts the device together and keeps it running."""

import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from occam.device.capture.rig import Rig
from occam.device.capture.warm_up import warm_up
from occam.device.config import RigConfig
from occam.device.flash_controller.lines import INPUT
from occam.device.link.authorized_keys import AuthorizedKeys
from occam.device.link.server import Server
from occam.device.link.spool import Spool
from occam.device.runtime.commands import CommandHandler
from occam.device.runtime.health import RecentLog
from occam.device.runtime.identity import rig_name
from occam.device.runtime.recorder import Recorder
from occam.device.runtime.runner import Runner
from occam.device.runtime.signals import Signals
from occam.device.runtime.sources import Source
from occam.device.settings import SettingsOverrides
from occam.shared.compute.threads import SupervisedThread
from occam.shared.errors import OccamError
from occam.shared.io.files import printable, private_folder
from occam.shared.io.lock import sole
from occam.shared.link.endpoints import endpoint_of

log = logging.getLogger(__name__)


def _tell_systemd(message: str) -> None:
    if sys.platform == "linux" and (address := os.environ.get("NOTIFY_SOCKET")):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(message.encode(), address.replace("@", "\0", address.startswith("@")))


def _heartbeat(*threads: SupervisedThread) -> None:
    for thread in threads:
        thread.check()
    _tell_systemd("WATCHDOG=1")


@contextmanager
def _serving(config: RigConfig, state: Path, config_text: str = "") -> Iterator[tuple[Server, Spool, CommandHandler]]:
    name, recent = rig_name(private_folder(state), config.name), RecentLog()
    with ExitStack() as stack:
        stack.enter_context(sole("device", state))
        logging.getLogger("occam").addHandler(recent)
        stack.callback(logging.getLogger("occam").removeHandler, recent)
        spool = stack.enter_context(closing(Spool(state / "spool.sqlite", config.spool)))
        commands = CommandHandler(spool, recent, state, config, config_text)
        server = stack.enter_context(
            Server(spool, endpoint_of(config.listen), name, AuthorizedKeys(state), commands, config.dial)
        )
        log.info("%s is listening on %s", name, server.endpoint)
        for host in config.dial:
            log.info("it dials %s", host.address)
        yield server, spool, commands


def _watch_input(rig: Rig, runner: Runner, stack: ExitStack) -> SupervisedThread:
    pin, stop = stack.enter_context(closing(rig.hardware.input())), threading.Event()
    arguments = pin, INPUT not in rig.config.active_low, lambda: runner.overrides.current.capture, stop
    watcher = SupervisedThread("input pin", partial(runner.triggers.watch, *arguments))
    stack.callback(watcher.join)
    stack.callback(stop.set)
    return watcher


def _prepare(rig: Rig, runner: Runner, stack: ExitStack) -> list[SupervisedThread]:
    try:
        rig.switch_off_leds()
    except OccamError as error:
        # Each capture tries again.
        log.warning("%s", error)
        runner.stats.failure = str(error)
    threads = [_watch_input(rig, runner, stack)] if INPUT in rig.config.pins else []
    if lines := rig.signal_lines():
        runner.signals, stop = Signals(lines, rig.config.signals.deadline_ms / 1000), threading.Event()
        threads.append(SupervisedThread("signals", partial(runner.signals.watch, stop)))
        stack.callback(threads[-1].join)
        stack.callback(stop.set)
    return threads


def _compile(config: RigConfig, overrides: SettingsOverrides) -> None:
    # If the settings fail on its test pattern, the rig must still start, so that a host can mend them.
    with suppress(OccamError):
        warm_up(overrides.current.observe, config.camera.bits)


def serve(
    config: RigConfig,
    source: Source,
    overrides: SettingsOverrides,
    state: Path,
    count: float,
    *,
    config_text: str,
    has_leds: bool,
) -> NoReturn:
    """Run the device until it is stopped. It captures `count` stacks unasked, and then only on command.

    `config_text` is its file's, for hosts to keep. If it `has_leds`, it compiles before it touches a pin.
    """
    # With no LEDs to mind it need not compile first, but a machine's first trigger must not come late.
    if not has_leds and overrides.current.capture.mode == "command":
        _compile(config, overrides)
    with _serving(config, state, config_text) as (server, spool, commands), ExitStack() as stack:
        runner = Runner(source, overrides, spool, Recorder(state / "recordings"))
        runner.triggers.ticks = count
        if overrides.changes:
            log.info("as a host asked: %s", " ".join(overrides.changes))
        stack.callback(runner.finish)
        stack.callback(source.close)
        if has_leds:
            _compile(config, overrides)
        threads = [server.thread, *(_prepare(source, runner, stack) if isinstance(source, Rig) else ())]
        commands.runner = runner
        _tell_systemd("READY=1")
        while runner.triggers.ticks > 0:
            runner.step()
            _heartbeat(*threads)
        log.info("captured %d; still serving", count)
        while True:
            runner.step()
            _heartbeat(*threads)


def serve_error(complaint: str, config: RigConfig, state: Path) -> NoReturn:
    """Run a device that cannot capture: it touches no pin, delivers its spool, and tells hosts why."""
    with _serving(config, state) as (server, _, commands):
        log.error("%s", complaint)
        commands.idle_because = printable(complaint)
        _tell_systemd("READY=1")
        while True:
            _heartbeat(server.thread)
            time.sleep(1)
