"""Tries each part of a rig in turn, and says what to do about any that fails."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from occam.device.capture.miscount import led_pattern, lit_leds
from occam.device.capture.rig import Rig
from occam.device.capture.sequencer import FrameBuffer
from occam.device.capture.warm_up import warm_up
from occam.shared.errors import OccamError
from occam.shared.observation.observer import observe
from occam.shared.stack import Stack

_USB_MEMORY_MB = 256
_LEAST_FLASH_SHARE, _DIM_SHARE = 0.25, 0.5
_TIMED_STACKS = 5
_AGAINST_DAYLIGHT = "shade the scene, move the rig closer, or fit the camera with a filter for the LEDs' colour"


@dataclass(frozen=True)
class CheckResult:
    """What one check of a `subject` has `found`, and the `fix`, which is empty if all is well."""

    subject: str
    found: str
    fix: str = ""


def _failed(subject: str, error: OccamError) -> CheckResult:
    found, _, fix = str(error).rpartition("; ")
    return CheckResult(subject, found or "failed", fix)


def _tried(subject: str, step: Callable[[], object], success: str) -> CheckResult:
    try:
        step()
    except OccamError as error:
        return _failed(subject, error)
    return CheckResult(subject, success)


def _system(rig: Rig, modules: Path) -> Iterator[CheckResult]:
    config = rig.config
    if config.flash.backend != "camera":
        if any(path.read_text().startswith("Y") for path in modules.glob("pinctrl_*/parameters/persist_gpio_outputs")):
            fix = "add dtparam=strict_gpiod to /boot/firmware/config.txt, and reboot"
            yield CheckResult("strict_gpiod", "outputs keep their level after a crash, so an LED could stay on", fix)
        else:
            yield CheckResult("strict_gpiod", "the kernel is not set to keep outputs' levels")
    limit = modules / "usbcore/parameters/usbfs_memory_mb"
    if config.camera.backend in ("aravis", "pyspin") and limit.exists():
        megabytes = int(limit.read_text())
        fix = "USB cameras need more: add usbcore.usbfs_memory_mb=1000 to /boot/firmware/cmdline.txt, and reboot"
        yield CheckResult("USB memory", f"{megabytes or 'unlimited'} MB", fix * (0 < megabytes < _USB_MEMORY_MB))


def _lights(rig: Rig, stack: Stack) -> Iterator[CheckResult]:
    ambient = float(stack.dark.mean())
    light = stack.frames.mean(axis=(1, 2)) - ambient
    lit, usual = lit_leds(light, stack.white), max(float(np.median(light)), 1e-6)
    share = usual / (usual + ambient)
    if not lit.any():
        fix = f"if none lights, check the supply and enable; if one stays lit, the clock; else {_AGAINST_DAYLIGHT}"
        yield CheckResult("Flash", "frames with a flash look like the one without", fix)
        return
    yield CheckResult("Flash", f"{share:.0%} of the light", _AGAINST_DAYLIGHT * (share < _LEAST_FLASH_SHARE))
    rings = [[stack.flashes.index(flash) for flash in ring] for ring in rig.config.rings]
    for number, ring in enumerate(rings, 1):
        twins = led_pattern(stack.frames[ring], stack.dark).twins
        for led, index in enumerate(ring):
            fix = "it is dim: check its resistor, and that nothing covers it" * bool(light[index] < _DIM_SHARE * usual)
            fix = (
                "its shadows are the previous LED's: check the counter's wires to the decoder" if led in twins else fix
            )
            fix = fix if lit[index] else "it gives no light: check its polarity, its driver and its wire"
            yield CheckResult(f"Ring {number} LED {led + 1}", f"{max(light[index], 0) / usual:.0%} of the usual", fix)
    for (first, these), (second, those) in itertools.combinations(enumerate(rings, 1), 2):
        pairs = [stack.frames[[these[led], those[led]]] for led in range(min(len(these), len(those)))]
        across = max(_unlike(one, other, usual) for one, other in pairs)
        if 8 * across < _unlike(stack.frames[these[0]], stack.frames[these[1]], usual):
            yield CheckResult(
                "Rings", f"rings {first} and {second} cast the same shadows", "check the ring select lines"
            )


def _unlike(first: np.ndarray, second: np.ndarray, light: float) -> int:
    return int(np.count_nonzero(np.abs(first.astype(np.float32) - second) > 0.4 * light))


def _rate(rig: Rig, buffer: FrameBuffer) -> CheckResult:
    settings, started = rig.config.settings, time.monotonic()
    for _ in range(_TIMED_STACKS):
        stack = rig.capture(settings.capture, buffer)
    captured = time.monotonic()
    observe(stack, settings.observe)
    rate = min(_TIMED_STACKS / (captured - started), 1 / (time.monotonic() - captured))
    slow = settings.capture.mode == "continuous" and rate < settings.capture.rate / len(rig.config.ring)
    fix = "lower capture.rate, or shorten the exposure, bin the camera or give it a region"
    return CheckResult("Rate", f"{rate:.1f} stacks a second with every ring", fix * slow)


def check_rig(rig: Rig, modules: Path = Path("/sys/module")) -> Iterator[CheckResult]:
    """Try the system, the lines, the cameras and each LED. Stops at a failure that later checks would repeat."""
    config, buffer = rig.config, FrameBuffer()
    warm_up(config.settings.observe, config.camera.bits)
    if config.camera.backend != "simulated":
        yield from _system(rig, modules)
    opened = [_tried("Lines", rig.claim_lines, f"{len(config.pins)} claimed")]
    opened.append(_tried("Cameras", rig.open_cameras, f"{1 + len(config.visible)} open"))
    yield from opened
    if any(finding.fix for finding in opened):
        return
    try:
        stack = rig.capture(config.settings.capture, buffer)
        quality = observe(stack, config.settings.observe).quality
        advice = "; ".join(quality[flag] for flag in ("clipped", "too_dark", "motion") if flag in quality)
        yield CheckResult("Capture", f"{stack.shape[1]}x{stack.shape[0]} at {stack.capture.exposure_us:.0f} us", advice)
        yield from _lights(rig, stack)
        yield _rate(rig, buffer)
    except OccamError as error:
        yield _failed("Capture", error)
