import json
import re
import zipfile

import msgspec
import numpy as np
import pytest
from cell import rig_in
from helpers import lines
from helpers import occam as command

import occam
from occam.device.config import example_text
from occam.host.link.connection import Connection
from occam.shared.link.protocol import Trigger

ON_COMMAND = "--simulate", "--set", "capture.mode=command"


def test_a_trigger_gives_its_own_result_once_and_a_stack_comes_whole(device):
    with device(*ON_COMMAND) as (_, endpoint), occam.subscribe(endpoint, timeout=60) as results:
        rig = occam.Remote(endpoint)
        assert rig.trigger().seq == 1
        for _ in range(2):
            with Connection(rig.address) as connection:
                connection.send(Trigger(1, "sent twice"))
                assert connection.receive().results[0].seq == 2
        stack = rig.stack()
        streamed = [next(results) for _ in range(3)][-1]
        assert (rig.status().results, rig.status().problems) == (3, [])
    assert stack.frames.shape == (8, 480, 640)
    assert np.array_equal(occam.observe(stack).contours.points, streamed.observation.contours.points)


def test_settings_are_checked_kept_across_restarts_and_undone_if_capture_fails(device, shown, tmp_path):
    with device(*ON_COMMAND) as (_, endpoint):
        command("rig", "set", endpoint, "capture.scene=mug", "preview=400")
        for change, message in [
            ("previw=1", "did you mean"),
            ("contours.ring=3", "undone"),
            ("capture.mode=input", "pin"),
        ]:
            with pytest.raises(occam.OccamError, match=message):
                occam.Remote(endpoint).set("preview=128", change)
        assert "changed settings: capture.scene=mug" in command("rig", "logs", endpoint).stdout
    with device(*ON_COMMAND) as (_, endpoint):
        assert "\npreview=400\n" in command("rig", "set", endpoint).stdout
        (answer,) = lines(command("rig", "trigger", endpoint, "--model", shown / "classes.occam", "--json"))
        assert (answer["source"], answer["label"]) == ("simulated/mug", "mug")
        command("rig", "stack", endpoint, "-o", tmp_path / "raw")
        assert len(occam.read_stack(tmp_path / "raw").flashes) == 8
        command("rig", "set", endpoint, "--reset")
        assert occam.Remote(endpoint).status().settings["preview"] == 320
        occam.Remote(endpoint).set("capture.mode=command")
    with device("--replay", shown / "new") as (_, endpoint), occam.subscribe(endpoint, timeout=60) as results:
        assert next(results).source == "000"


def test_status_of_several_rigs_fails_if_one_is_silent(device, tmp_path):
    with device(*ON_COMMAND) as (_, endpoint):
        occam.Remote(endpoint).trigger()
        assert ": well" in command("rig", "status", endpoint).stdout
        both = lines(command("rig", "status", endpoint, f"ipc://{tmp_path}/nobody", "--json", status=1))
        assert (
            "another device is running"
            in command("device", "run", "--simulate", "--state", tmp_path / "rig", status=2).stderr
        )
    assert [each["well"] for each in both] == [True, False]
    assert both[0].keys() >= {field.name for field in msgspec.structs.fields(occam.shared.link.protocol.Status)}


def test_a_command_to_a_rig_that_is_down_does_not_fire_later(device, tmp_path):
    endpoint = f"ipc://{tmp_path}/rig.socket"
    with pytest.raises(occam.OccamError, match="silent"):
        occam.Remote(endpoint, timeout=0.3).trigger()
    with device(*ON_COMMAND, listen=endpoint):
        assert occam.Remote(endpoint).trigger().seq == 1


def test_a_rig_with_an_input_pin_waits_for_it_and_stops_cleanly(device, tmp_path):
    text = example_text().replace('"aravis"', '"simulated"').replace("# input = 26", "input = 26")
    (config := tmp_path / "rig.toml").write_text(text.replace('mode = "continuous"', 'mode = "input"'))
    with device("--config", config) as (process, endpoint):
        assert occam.Remote(endpoint, timeout=300).trigger().seq == 1
    assert process.returncode == 143


def test_unattended_a_bad_configuration_is_given_to_status(device, tmp_path):
    (config := tmp_path / "rig.toml").write_text(example_text().replace("max_duty", "max_dutty"))
    assert "max_dutty" in command("device", "run", "--config", config, status=2).stderr
    with device("--config", config, "--unattended") as (_, endpoint):
        assert "max_dutty" in command("rig", "status", endpoint, status=1).stdout
        with pytest.raises(occam.OccamError, match="max_dutty"):
            occam.Remote(endpoint).trigger()


def test_the_widest_ring_of_three_can_be_chosen_and_the_rig_still_starts(device, tmp_path):
    rings = "".join(f"[[ring]]\nbaseline_mm = {mm}\nangles = [0, 90, 180, 270]\n" for mm in (8, 16, 32))
    pins = "clock = 1\nreset = 2\nenable = 3\nring0 = 4\nring1 = 5"
    (tmp_path / "rig.toml").write_text(f'[camera]\nbackend = "simulated"\n[flash.pins]\n{pins}\n{rings}')
    for change in ("contours.ring=3", "--reset"):
        with device("--config", tmp_path / "rig.toml", "--set", "capture.mode=command") as (_, endpoint):
            assert occam.Remote(endpoint).trigger().error is None
            command("rig", "set", endpoint, change)


def test_a_report_has_the_status_log_checks_and_a_stack_that_opens_but_no_key(tmp_path, device):
    with device("--simulate", "--set", "capture.mode=command") as (_, endpoint):
        command("rig", "report", endpoint, "-o", tmp_path / "report.zip")
    with zipfile.ZipFile(tmp_path / "report.zip") as archive:
        archive.extractall(folder := tmp_path / "report")
    assert json.loads((folder / "status.json").read_text())["settings"]["capture.mode"] == "command"
    assert (folder / "checks.txt").read_text().count("Lights") == len(occam.read_stack(folder / "stack").frames) == 8
    assert "listening" in (folder / "log.txt").read_text()
    assert not any(re.search(rb"[0-9a-f]{64}", path.read_bytes()) for path in folder.glob("*.*"))


def test_settings_are_compared_and_copied(tmp_path):
    with rig_in(tmp_path / "a") as first, rig_in(tmp_path / "b") as second:
        occam.Remote(first.endpoint).set("preview=160", "contours.steady=false", "capture.rate=2.5")
        differing = command("rig", "compare", first.endpoint, second.endpoint, status=1).stdout.splitlines()
        assert sorted(line.split()[0] for line in differing) == ["capture.rate", "contours.steady", "preview"]
        command("rig", "copy", first.endpoint, second.endpoint)
        assert command("rig", "compare", first.endpoint, second.endpoint).stdout == ""
