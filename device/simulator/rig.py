"""A whole simulated rig, which shows a new scene at each capture."""

import itertools
from collections.abc import Iterator
from typing import override

import msgspec
import numpy as np
from msgspec.structs import replace

from occam.device.capture.rig import Rig
from occam.device.capture.sequencer import FrameBuffer
from occam.device.config import RigConfig, example_text
from occam.device.settings import TOUR, CaptureSettings
from occam.device.simulator.camera import EXPOSURE_US
from occam.device.simulator.hardware import (
    Renderer,
    SimulatedHardware,
    checked_kinds,
    layered_scene,
    renderer_of,
    unlimited,
)
from occam.device.simulator.shapes import KINDS, STRANGERS
from occam.device.simulator.worktop import WORKTOP_KINDS
from occam.shared.errors import error_context
from occam.shared.stack import Stack

_EMPTY, TOUCHING = "empty", "touching"
# A scene that changed at every look would never be found at rest.
_LOOKS_AT_A_WATCHED_SCENE = 6


def _tour() -> Iterator[list[str]]:
    """Each kind of object in turn, then two together, then none."""
    for turn in itertools.count():
        yield from [*([kind] for kind in KINDS), [KINDS[turn % len(KINDS)], KINDS[(turn + 2) % len(KINDS)]], []]


class SimulatedRig(Rig):
    """A `Rig` whose every scene is new: other members of the kinds, in other places, before another wall."""

    def __init__(self, config: RigConfig, seed: int = 0) -> None:
        self._seed, self._shown, self._tour = seed, 0, _tour()
        self._name, self._looks = "", 0
        self._hardware = SimulatedHardware(config, self._renderer([KINDS[0]]))
        super().__init__(replace(config, flash=unlimited(config.flash)), self._hardware)
        self.scenes = [TOUR, TOUCHING, *KINDS, *STRANGERS, *WORKTOP_KINDS, _EMPTY]

    def _renderer(self, kinds: list[str], *, touching: bool = False) -> Renderer:
        random = np.random.default_rng((self._seed, self._shown))
        return renderer_of(layered_scene(kinds, random, touching=touching), random)

    def _kinds(self, scene: str) -> list[str]:
        with error_context(f"capture.scene may be {TOUR}, {TOUCHING}, or kinds joined by +"):
            return [] if scene in (TOUR, TOUCHING) else checked_kinds(scene.split("+"))

    @override
    def advance(self, settings: CaptureSettings) -> str:
        """Make the next scene, and name what is in it."""
        self._looks += 1
        if settings.mode != "change" or self._looks % _LOOKS_AT_A_WATCHED_SCENE == 1 or not self._name:
            kinds = next(self._tour) if settings.scene == TOUR else self._kinds(settings.scene)
            if touching := settings.scene == TOUCHING:
                # Every other heap has a stranger in it.
                kinds = np.random.default_rng((self._seed, self._shown)).permutation(KINDS)[:4].tolist()
                kinds[-1] = kinds[-1] if self._shown % 2 else STRANGERS[0]
            self._shown += 1
            self._hardware.renderer, self._name = (
                self._renderer(kinds, touching=touching),
                f"simulated/{'+'.join(kinds) or _EMPTY}",
            )
        return self._name

    @override
    def capture(self, settings: CaptureSettings, buffer: FrameBuffer) -> Stack:
        """Check `capture.scene`, and capture as a real rig does."""
        self._kinds(settings.scene)
        return super().capture(settings, buffer)


def simulated_config() -> RigConfig:
    """The example's circuit, with a simulated camera."""
    config = msgspec.toml.decode(example_text(), type=RigConfig)
    return replace(config, camera=replace(config.camera, backend="simulated"), capture={"exposure_us": EXPOSURE_US})
