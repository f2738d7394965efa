"""Opens the rig that a configuration describes. Only this module knows both real hardware and the simulator."""

from contextlib import closing
from pathlib import Path

from occam.device.bringup.calibrate import locate_leds, write_rings
from occam.device.capture.hardware import RealHardware
from occam.device.capture.rig import Rig
from occam.device.capture.sequencer import FrameBuffer
from occam.device.config import RigConfig, read_config
from occam.shared.stack import Flash


def rig_for(config: RigConfig, seed: int = 0) -> Rig:
    """A real rig, or a simulated one whose scenes follow from `seed`."""
    if config.camera.backend != "simulated":
        return Rig(config, RealHardware(config))
    from occam.device.simulator.rig import SimulatedRig  # A real rig never loads it.

    return SimulatedRig(config, seed)


def calibrate_leds(config_file: str | Path) -> list[list[Flash]]:
    """Work out where each LED is from an object before a wall, and write that to the rig's configuration.

    Run it on the rig, with the device stopped. `[r][n]` of the result is the LED on output `n` of ring `r`.
    """
    config = read_config(Path(config_file))
    with closing(rig_for(config)) as rig:
        rings = locate_leds(rig.capture(config.settings.capture, FrameBuffer()), config)
    write_rings(Path(config_file), rings)
    return rings
