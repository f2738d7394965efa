"""Pins through the kernel's GPIO character device."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from occam.device.flash_controller.lines import LinesError
from occam.shared.errors import require_module

# Chips' numbers and lines' names vary between kernels; labels and offsets do not.
_PI_LABELS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")
_MOST_WAITING_EDGES = 1024


def _gpiod() -> Any:
    return require_module("gpiod", "install OC-Cam with its rig extra: pip install '.[rig]'")


def _request(label: str, settings: Mapping[int, Any]) -> Any:
    gpiod, chips = _gpiod(), {}
    try:
        for path in map(str, sorted(Path("/dev").glob("gpiochip*"))):
            with gpiod.Chip(path) as chip:
                chips[chip.get_info().label] = path
        if found := next((chips[each] for each in ([label] if label else _PI_LABELS) if each in chips), None):
            return gpiod.request_lines(found, dict(settings), "occam", _MOST_WAITING_EDGES)
    except PermissionError as error:
        raise LinesError("no permission for GPIO; add this user to the gpio group, and log in again") from error
    except (OSError, ValueError) as error:
        fix = "stop whatever else uses them, and check flash.pins"
        raise LinesError(f"GPIO {', '.join(map(str, settings))} cannot be claimed ({error}); {fix}") from error
    there = ", ".join(chips) or "none"
    raise LinesError(
        f"no GPIO chip is labelled {label or 'as a Pi'}; set flash.chip to one of this machine's ({there})"
    )


class _Claim:
    _request: Any

    def close(self) -> None:
        """Release the lines."""
        if self._request:
            self._request.release()


class GpiodPins(_Claim):
    """`Pins` on the chip with this label, or on a Raspberry Pi's own."""

    def __init__(self, chip: str, levels: Mapping[int, bool]) -> None:
        gpiod = _gpiod()
        self._values = gpiod.line.Value.INACTIVE, gpiod.line.Value.ACTIVE
        outputs = [gpiod.LineSettings(gpiod.line.Direction.OUTPUT, output_value=value) for value in self._values]
        self._request = _request(chip, {pin: outputs[high] for pin, high in levels.items()})

    def write(self, pin: int, high: bool) -> None:
        """Set a pin's level."""
        try:
            self._request.set_value(pin, self._values[high])
        except OSError as error:
            raise LinesError(f"GPIO {pin} cannot be set ({error.strerror})") from error


class GpiodInput(_Claim):
    """An `InputPin` whose edges the kernel timestamps and queues."""

    def __init__(self, chip: str, pin: int, *, pull_up: bool) -> None:
        gpiod = _gpiod()
        bias = gpiod.line.Bias.PULL_UP if pull_up else gpiod.line.Bias.PULL_DOWN
        self._request = _request(
            chip, {pin: gpiod.LineSettings(gpiod.line.Direction.INPUT, gpiod.line.Edge.BOTH, bias)}
        )

    def next_change(self, timeout_s: float) -> tuple[float, bool] | None:
        """The next edge's time and new level, or None if none comes in time."""
        if not self._request.wait_edge_events(timeout_s):
            return None
        (event,) = self._request.read_edge_events(1)
        return event.timestamp_ns / 1e9, event.event_type is event.Type.RISING_EDGE
