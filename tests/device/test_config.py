import re

import pytest
from machine import ROOT
from msgspec.structs import fields

from occam import OccamError
from occam.device import config
from occam.device.config import example_text, read_config
from occam.device.settings import CaptureSettings
from occam.shared.settings import flatten


def read(tmp_path, text):
    (tmp_path / "rig.toml").write_bytes(text.encode())
    return read_config(tmp_path / "rig.toml")


def test_the_example_is_valid_also_from_notepad_and_explains_every_key(tmp_path):
    example = example_text()
    assert read(tmp_path, example) == read(tmp_path, "\ufeff" + example.replace("\n", "\r\n"))
    tables = config.RigConfig, config.FlashConfig, config.RingConfig, config.CameraConfig, config.SpoolConfig
    assert {field.name for table in tables for field in fields(table)} <= set(re.findall(r"(\w+)(?: =|\])", example))


def test_the_manual_lists_every_capture_setting():
    assert [
        key for key in flatten(CaptureSettings()) if f"`capture.{key}`" not in (ROOT / "docs/settings.md").read_text()
    ] == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_duty =", "max_dutty =", "max_dutty"),
        ("clock = 17", "clok = 17", "clok"),
        ("rate = 5", "rat = 5", "did you mean capture.rate"),
        ("# preview = 320", "contours.treshold = 3", "did you mean contours.threshold"),
        ('backend = "gpiod"', 'backend = "camera"', "Line17 is not among"),
        ("[camera]", "[kamera]", "kamera"),
        ("enable = 22", "", "needs a pin for enable"),
        ("enable = 22", "enable = 17", "pin 17 is used 2 times"),
        ('["reset"]', '["rest"]', "'rest'"),
        ("counter_states = 16", "counter_states = 4", "unconnected"),
        ("max_duty = 0.5", "max_duty = nan", "max_duty"),
        ("max_pulse_ms = 0", "max_pulse_ms = 1e6", "max_pulse_ms"),
        ("exposure_us = 0", "exposure_us = 300000", "shorter than flash.max_pulse_ms"),
        ("baseline_mm = 30", "baseline_mm = 12", "two flashes"),
        ('mode = "continuous"', 'mode = "input"', "needs a pin for input"),
        ('trigger = "software"', 'trigger = "Line3"', "needs a pin for trigger"),
        ("# [[visible]]", "[[visible]]", "its own serial"),
        ("bits = 8", "bits = eight", "line"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(OccamError, match=f"rig.toml: .*{re.escape(message)}"):
        read(tmp_path, example_text().replace(old, new))
