"""The gpiod back end against the kernel's own simulated chip, inside the machine that .ci/gpio-kernel prepares."""

from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from pin_contract import InputContract, OutputContract

from occam.device.flash_controller.gpiod_pins import GpiodInput, GpiodPins
from occam.device.flash_controller.lines import LinesError


def line(pin):
    return next(Path("/sys/devices/platform").glob(f"gpio-sim.*/gpiochip*/sim_gpio{pin}"))


class TestGpiod(OutputContract, InputContract):
    @pytest.fixture
    def board(self):
        return SimpleNamespace(
            claim=partial(GpiodPins, ""),
            level=lambda pin: (line(pin) / "value").read_text().strip() == "1",
            listen=partial(GpiodInput, "", pull_up=False),
            drive=lambda pin, high: (line(pin) / "pull").write_text("pull-up" if high else "pull-down"),
        )


def test_a_pin_in_use_one_that_is_not_there_and_a_wrong_chip_are_explained():
    with closing(GpiodPins("", {7: False})), pytest.raises(LinesError, match="GPIO 7 cannot be claimed"):
        GpiodPins("", {7: False})
    with pytest.raises(LinesError, match="GPIO 99 cannot be claimed"):
        GpiodPins("", {99: False})
    with pytest.raises(LinesError, match=r"this machine's \(pinctrl-rp1\)"):
        GpiodPins("other", {7: False})
