"""Real devices, host and installer. A script stands in for occam-upgrade, which the image's own test runs."""

import os
import threading
import zipfile
from contextlib import ExitStack

import numpy as np
import pytest
from cell import in_a_thread, rig_in
from helpers import occam as command
from machine import free_port, until
from serving import dialling

import occam
from occam.device.upgrading import folder as folder_module
from occam.device.upgrading import installer
from occam.device.upgrading.folder import UpgradeFolder
from occam.device.upgrading.inbox import REQUEST, WHEEL
from occam.host.link import upgrade
from occam.host.link.upgrade import Wheel, upgrade_rigs
from occam.shared.link.protocol import VERSION, Upgrade, UpgradeProgress, WheelPiece
from occam.shared.link.signing import signature, upgrade_token

NAME = "occam_rig-9.0-py3-none-any.whl"
SCRIPT = """#!/bin/sh
rig="$(dirname "$1")/.."
[ ! -e "$rig/broken" ] || { echo "the upgrade failed; the old version is running" >&2; exit 1; }
echo "on trial; type keep, or it goes back" >&2
read -r verdict
[ "$verdict" = keep ] && cp "$1" "$rig/installed"
"""


@pytest.fixture
def wheel(tmp_path):
    with zipfile.ZipFile(tmp_path / NAME, "w") as archive:
        archive.writestr("occam/__init__.py", np.random.default_rng(0).bytes(100_000))
    return tmp_path / NAME


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a rig that dials, with a thread in the place of root's service."""
    (tmp_path / "occam-upgrade").write_text(SCRIPT)
    (tmp_path / "occam-upgrade").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(upgrade, "_GLANCE_S", 0.02)
    address, host = f"127.0.0.1:{free_port()}", tmp_path / "host"

    def start(name, allowed=True):
        state, folder = tmp_path / name, UpgradeFolder(tmp_path / f"{name}-upgrades")
        monkeypatch.setenv("OCCAM_UPGRADES", str(folder.path))
        rig = stack.enter_context(rig_in(state, dial=dialling(host, state, address, name)))
        rig.state, rig.folder, rig.remote = state, folder, occam.Remote(name, state=host)
        keys = rig.remote.address.own_keys
        rig.token = upgrade_token(keys, rig.remote.address.rig_key)
        if allowed:
            folder.allow(keys.public, rig.token)
        idle = threading.Event()
        stack.enter_context(
            in_a_thread(
                lambda: installer.install_received(state, folder) if (state / REQUEST).exists() else idle.wait(0.02)
            )
        )
        return rig

    with ExitStack() as stack:
        yield start


def outcomes(wheel, *rigs, tell=print):
    return {
        each.rig: (each.upgraded, each.said)
        for each in upgrade_rigs([rig.remote for rig in rigs], Wheel.read(wheel), tell)
    }


def installed(rig):
    return (rig.folder.path / "installed").exists() and (rig.folder.path / "installed").read_bytes()


def test_the_first_is_tried_first_and_the_rest_follow_each_by_itself(start, wheel):
    rigs = first, good, broken = start("first"), start("good"), start("broken")
    (broken.folder.path / "broken").touch()
    told = []
    ended = outcomes(wheel, *rigs, tell=lambda news: told.append((news.partition(":")[0], bool(installed(first)))))
    assert {rig: upgraded for rig, (upgraded, _) in ended.items()} == {"first": True, "good": True, "broken": False}
    assert "the old version is running" in ended["broken"][1]
    assert all(was_done for rig, was_done in told if rig != "first")
    assert list(map(installed, rigs)) == [wheel.read_bytes(), wheel.read_bytes(), False]
    assert not (good.state / WHEEL).exists()


def test_a_release_that_fails_the_hosts_capture_goes_back_and_reaches_no_other_rig(start, wheel):
    first, second = start("first"), start("second")
    ended = outcomes(wheel, first, second, tell=lambda _: setattr(first.table, "scene", "capped"))
    assert ("went back" in ended["first"][1], "too dark" in ended["first"][1]) == (True, True)
    assert ended["second"] == (False, "left alone, as first failed")
    assert (installed(first), second.folder.progress()) == (False, None)
    assert "mend this first" in outcomes(wheel, first)["first"][1]


def test_only_the_owners_command_lets_a_host_upgrade_and_it_can_be_taken_back(start, wheel, tmp_path):
    rig, arguments = start("shed", allowed=False), ("rig", "upgrade", wheel, "--all", "--state", tmp_path / "host")
    refusal = command(*arguments, status=1).stdout
    assert ("has not allowed" in refusal, (rig.state / WHEEL).exists()) == (True, False)
    _, allow, key, *option = refusal.partition("sudo occam ")[2].split()
    command("device", allow, key, *option, "--state", rig.state)
    assert outcomes(wheel, rig)["shed"][0]
    command("device", allow, key, "--state", rig.state)
    assert "has not allowed" in outcomes(wheel, rig)["shed"][1]


def test_root_installs_nothing_that_the_host_did_not_sign(start, wheel):
    rig = start("shed")
    rig.remote.ask(WheelPiece(VERSION, "u", 0, b"another wheel"))
    rig.remote.ask(Upgrade(VERSION, "u", NAME, signature(rig.token, "u", NAME, wheel.read_bytes())))
    assert "no allowed host signed it" in until(lambda: rig.remote.status().upgrade).said
    assert installed(rig) is False


def test_a_trial_that_no_host_settles_is_undone(start, wheel, monkeypatch):
    monkeypatch.setattr(installer, "TRIAL_S", 0.3)
    upgrade._send((rig := start("shed")).remote, Wheel.read(wheel), "u")
    until(lambda: (progress := rig.remote.status().upgrade) and progress.stage == "undone")
    assert installed(rig) is False


def test_an_upgrade_that_a_power_cut_ended_is_reported_as_undone(tmp_path, monkeypatch):
    (folder := UpgradeFolder(tmp_path)).record(UpgradeProgress("u", "trial"))
    assert folder.progress().stage == "trial"
    monkeypatch.setattr(folder_module, "boot_id", lambda: "the next")
    assert (folder.progress().stage, "lost power" in folder.progress().said) == ("undone", True)


def test_a_wheel_that_is_cut_renamed_or_of_something_else_is_refused(wheel, tmp_path):
    whole = wheel.read_bytes()
    (renamed := tmp_path / "occam_rig-9.0 (1).whl").write_bytes(whole)
    with pytest.raises(occam.OccamError, match="keep the name"):
        Wheel.read(renamed)
    for content in (whole[:5000], whole[:5000] + b"?" + whole[5001:], whole.replace(b"occam/", b"other/")):
        wheel.write_bytes(content)
        with pytest.raises(occam.OccamError, match="damaged"):
            Wheel.read(wheel)
