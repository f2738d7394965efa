"""Finds where a two-wire counter stands, by looking at every state and seeing which are dark."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from occam.device.capture.camera import CaptureError
from occam.device.capture.grabber import FrameGrabber
from occam.device.capture.miscount import lit_leds, sample_lines
from occam.device.flash_controller.controller import FlashController
from occam.device.flash_controller.wirings import TwoWireWiring
from occam.shared.image import white_level


def _levels(
    flashes: FlashController, wiring: TwoWireWiring, grabber: FrameGrabber, ring: int
) -> tuple[np.ndarray, int]:
    samples = []
    for state in range(wiring.states):
        with flashes.pulse(partial(wiring.show, ring, state)):
            samples.append(sample_lines(grabber.take("a frame to find the parking place")[0].pixels))
    return np.mean(samples, axis=1), white_level(np.array(samples))


def home_counter(
    flashes: FlashController,
    wiring: TwoWireWiring,
    grabber: FrameGrabber,
    dead: Sequence[Collection[int]],
    *,
    tracked: bool,
) -> None:
    """Find the counter's state from a frame of every output, and correct the wiring's count.

    `dead` has each ring's dead LEDs. If `tracked`, the count was right not long ago.
    """
    with flashes.burst():
        grabber.begin()
        levels, whites = zip(*(_levels(flashes, wiring, grabber, ring) for ring in range(len(dead))), strict=True)
        grabber.end()
        lit = np.array([lit_leds(own - np.min(levels), max(whites)) for own in levels])
        states = np.arange(wiring.states)
        wired = states < np.array(wiring.sizes)[:, None]
        alive = wired & ~np.array([np.isin(states, list(own)) for own in dead])
        # Light from an unconnected output is impossible, whereas an LED may die or recover.
        shifted = [np.roll(lit, -shift, axis=1) for shift in states]
        misfits = np.array([100 * np.sum(seen & ~wired) + np.sum(seen != alive) for seen in shifted])
        best = np.flatnonzero(misfits == misfits.min())
        shift = int(best[np.minimum(best, wiring.states - best).argmin()])
        wiring.count = (wiring.count - shift) % wiring.states
    if misfits.min() >= 100:
        raise CaptureError("miscount", "more outputs light than the rings have LEDs; check flash.counter_states")
    if len(best) > 1 and not (tracked and shift == 0):
        fix = "face the rig to a nearby surface, shade it, and replace any dead LED"
        raise CaptureError("miscount", f"the frames do not show where the counter starts; {fix}")
