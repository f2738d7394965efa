"""Opens the rig that a configuration describes. Only this module knows both real hardware and the simulator."""

from occam.device.capture.hardware import RealHardware
from occam.device.capture.rig import Rig
from occam.device.config import RigConfig


def rig_for(config: RigConfig, seed: int = 0) -> Rig:
    """A real rig, or a simulated one whose scenes follow from `seed`."""
    if config.camera.backend != "simulated":
        return Rig(config, RealHardware(config))
    from occam.device.simulator.rig import SimulatedRig  # A real rig never loads it.

    return SimulatedRig(config, seed)
