"""Small simulated rigs in any wiring."""

import itertools

from occam.device.config import CameraConfig, FlashConfig, RigConfig, RingConfig, check_config
from occam.device.flash_controller.lines import ring_select


def wired(wiring, rings, *, visible=0, trigger="software", **flash):
    pins = itertools.count()
    counter = {"counter": ["clock", "reset", "enable"], "two-wire": ["clock"]}.get(wiring)
    lines = [*(counter + ring_select(len(rings)) if counter else []), "trigger", "input"]
    tables = [
        RingConfig(
            [led.baseline_mm for led in ring],
            [led.angle for led in ring],
            [] if counter else [next(pins) for _ in ring],
        )
        for ring in rings
    ]
    flash = FlashConfig(
        wiring, pins=dict(zip(lines, pins, strict=False)), **{"max_duty": 1, "max_pulse_ms": 1e6} | flash
    )
    main, *others = (CameraConfig("simulated", str(number), trigger) for number in range(1 + visible))
    return check_config(RigConfig(flash=flash, ring=tables, camera=main, visible=others))
