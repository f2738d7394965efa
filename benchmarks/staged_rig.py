"""A whole device above frames that were drawn beforehand: `staged_rig.py FOLDER ENDPOINT`.

It shows the stack in FOLDER/scenes whose number is the byte in FOLDER/shown, as a part that is put on the table.
"""

import math
import sys
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import occam
from occam.device.capture.rig import Rig
from occam.device.runtime import service
from occam.device.settings import SettingsOverrides
from occam.device.simulator.hardware import SimulatedHardware, unlimited
from occam.device.simulator.rig import simulated_config


def staged_rig(folder: Path) -> Rig:
    stacks = [occam.read_stack(path) for path in sorted((folder / "scenes").iterdir())]
    pictures = [dict(zip(each.flashes, each.frames, strict=True)) | {None: each.dark} for each in stacks]
    shown, config = np.memmap(folder / "shown", mode="r"), simulated_config()
    hardware = SimulatedHardware(config, lambda flash, _: pictures[shown[0]][flash])
    return Rig(replace(config, flash=unlimited(config.flash)), hardware)


if __name__ == "__main__":
    folder, config = Path(sys.argv[1]), replace(simulated_config(), listen=sys.argv[2])
    overrides = SettingsOverrides.load(
        folder / "changes", config.settings, config.check_settings, ["capture.mode=command"]
    )
    service.serve(config, staged_rig(folder), overrides, folder / "rig", math.inf, config_text="", has_leds=False)
