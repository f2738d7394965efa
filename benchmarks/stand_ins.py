"""Rigs for the link's benchmark, paired with the host in STATE: `stand_ins.py STATE COUNT`. Prints once they are up.

One is a whole device above frames drawn beforehand. Many replay saved observations through real spools and servers,
as two cores cannot find contours for them all.
"""

import itertools
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec.structs import replace

import occam
from occam.device.capture.rig import Rig
from occam.device.config import RigConfig, SpoolConfig
from occam.device.link.authorized_keys import AuthorizedKeys
from occam.device.link.server import Server
from occam.device.link.spool import Spool
from occam.device.runtime.commands import CommandHandler
from occam.device.runtime.health import RecentLog
from occam.device.runtime.recorder import Recorder
from occam.device.runtime.runner import Runner
from occam.device.settings import SettingsOverrides
from occam.device.simulator.hardware import SimulatedHardware, simulate
from occam.device.simulator.rig import simulated_config
from occam.host.link.rigs import pair
from occam.shared.link.keys import HOST_KEY, KeyPair
from occam.shared.stack import Capture

RATE = 10
state, count = Path(sys.argv[1]), int(sys.argv[2])
stacks = [simulate(kind, seed=77 + seed) for seed, kind in enumerate(["mug", "horse", "car", "mug", "bottle"])]

with ExitStack() as opened:
    spools = []
    for number in range(count):
        authorized_keys = AuthorizedKeys(folder := state / f"rig{number}")
        authorized_keys.allow(KeyPair.at(state / HOST_KEY).public)
        spools.append(spool := opened.enter_context(closing(Spool(folder / "spool", SpoolConfig()))))
        server = opened.enter_context(
            Server(spool, "tcp://lo:*", "", authorized_keys, CommandHandler(spool, RecentLog(), folder, RigConfig()))
        )
        pair(state, f"rig{number}", server.endpoint, authorized_keys.keys.public)
    observations = itertools.cycle([occam.observe(stack).to_bytes() for stack in stacks])
    print(flush=True)

    if count == 1:
        config = simulated_config()
        config, bench = (
            replace(config, flash=replace(config.flash, max_duty=1)),
            SimulatedHardware(config, lambda *_: stacks[0].dark),
        )
        overrides = SettingsOverrides.load(
            folder / "changes", config.settings, config.check_settings, [f"capture.rate={RATE}"]
        )
        runner = Runner(Rig(config, bench), overrides, spool, Recorder(folder / "recordings"))
        for stack in itertools.cycle(stacks):
            pictures = dict(zip(stack.flashes, stack.frames, strict=True)) | {None: stack.dark}
            bench.renderer = lambda flash, _, pictures=pictures: pictures[flash]
            runner.step()
    started = time.monotonic()
    for turn, spool in enumerate(itertools.cycle(spools)):
        time.sleep(max(started + turn / (RATE * count) - time.monotonic(), 0))
        spool.append(
            "replayed", Capture(None, None, time.time_ns(), time.monotonic_ns()), observation=next(observations)
        )
