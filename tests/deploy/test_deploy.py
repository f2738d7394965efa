import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from cell import agent_for
from helpers import OCCAM, lines, occam, ring
from machine import ROOT, free_port, program, until

from occam import OccamError, Remote
from occam.device.bringup.calibrate import write_rings
from occam.device.config import example_text, read_config
from occam.host.agent.config import read_host_config
from occam.shared.link.card import Network, Wifi

SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA== someone"
KERNEL_OPTIONS = "console=tty0 rootwait\n"


@pytest.fixture
def card(tmp_path):
    (card := tmp_path / "boot/firmware").mkdir(parents=True)
    (card / "config.txt").touch()
    (card / "cmdline.txt").write_text(KERNEL_OPTIONS)
    return card


def boot(card, tmp_path):
    shutil.rmtree(tmp_path / "run", ignore_errors=True)
    occam("device", "boot", card, tmp_path / "system", tmp_path / "run", "--state", tmp_path / "rig")
    return {path.name: path.read_text() for path in (tmp_path / "run").iterdir()}


def test_a_provisioned_card_gives_up_its_secrets_and_streams_to_this_host_alone(card, tmp_path, device):
    port, host = free_port(), tmp_path / "host"
    (tmp_path / "mine.toml").write_text(example_text().replace(":5570", f":{port}"))
    (tmp_path / "id.pub").write_text(f"{SSH_KEY}\r\n")
    options = ["--config", tmp_path / "mine.toml", "--simulate", "--ssh-key", tmp_path / "id.pub", "--state", host]
    options += ["--wifi", "IEEE", "--country", "gb", "--address", "127.0.0.1/8", "--gateway", "127.0.0.2"]
    subprocess.run([*OCCAM, "provision", card, "--name", "shed", *options], input=b"password\n", check=True)
    assert b"password" not in (card / "occam-secrets.toml").read_bytes()

    first = boot(card, tmp_path)
    assert sorted(path.name for path in card.iterdir()) == ["cmdline.txt", "config.txt", "rig.toml"]
    assert boot(card, tmp_path) == first
    assert (first["hostname"], first["authorized_keys"]) == ("shed\n", f"{SSH_KEY}\n")
    # The test vector of IEEE 802.11i.
    assert "psk=f42c6fc52df0ebef9ebb4b90b38a5f902e83fe1b135a70e23aed762e9710a12e\n" in first["wifi.conf"]
    assert ("Address=127.0.0.1/8" in first["wireless.network"], "DHCP" in first["wired.network"]) == (True, True)
    assert {path.stat().st_mode & 0o77 for path in (tmp_path / "run/wifi.conf", *tmp_path.glob("*/*.key"))} == {0}

    assert read_config(card / "rig.toml").listen == f"tcp://*:{port}"
    with device("--config", card / "rig.toml", listen=f"tcp://lo:{port}"):
        assert Remote("shed", state=host, timeout=300).trigger().observation.shape == (480, 640)
        with pytest.raises(OccamError, match="only paired"):
            Remote(f"127.0.0.1:{port}").status()


@pytest.mark.parametrize(
    ("saved", "reason"),
    [
        (lambda text: text.replace("clock = 17", "clok = 17").encode(), "clok"),
        (lambda text: text.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_configuration_has_its_reason_beside_it_until_mended_and_the_rig_keeps_its_name(
    card, tmp_path, saved, reason
):
    occam("provision", card, "--name", "shed", "--state", tmp_path / "host")
    text = (card / "rig.toml").read_bytes().decode()
    (card / "rig.toml").write_bytes(saved(text))
    assert boot(card, tmp_path)["hostname"] == "shed\n"
    assert reason in (card / "rig-error.txt").read_text()
    (card / "rig.toml").write_bytes(text.encode("utf-8-sig"))
    boot(card, tmp_path)
    assert not (card / "rig-error.txt").exists()


def test_a_card_with_its_own_agent_pairs_the_two_at_boot_and_reports_the_agents_mistakes(card, tmp_path, device):
    port, agent = free_port(), tmp_path / "agent"
    (tmp_path / "mine.toml").write_text(example_text().replace(":5570", f":{port}"))
    options = ["--config", tmp_path / "mine.toml", "--simulate", "--agent", "--allow", "10.0.0.0/24"]
    page = occam("provision", card, "--name", "cell", *options, "--state", tmp_path / "host").stdout
    boot(card, tmp_path)
    assert page == f"http://cell.local:5580/?token={(agent / 'web.token').read_text()}\n"
    assert sorted(path.name for path in card.iterdir()) == ["cmdline.txt", "config.txt", "host.toml", "rig.toml"]
    assert read_host_config(card / "host.toml").allow == ["10.0.0.0/24"]
    with device("--config", card / "rig.toml", listen=f"tcp://lo:{port}"):
        assert Remote("cell", state=agent, timeout=300).trigger("p1").part == "p1"

    (card / "host.toml").write_text("webb = 1")
    boot(card, tmp_path)
    assert "webb" in (card / "rig-error.txt").read_text()


def test_one_provision_replaces_a_dead_rig_with_its_leds_settings_network_and_history(
    card, tmp_path, device, monkeypatch
):
    host, address, upgrades = tmp_path / "host", f"127.0.0.1:{free_port()}", tmp_path / "upgrades"
    monkeypatch.setenv("OCCAM_UPGRADES", str(upgrades))
    (card / "rig.toml").write_text(example_text().replace('"continuous"', '"command"'))
    options = ["--simulate", "--dial", address, "--upgrades", "--address", "10.0.0.5/24"]
    occam("provision", card, "--name", "shed", *options, "--state", host)
    network = boot(card, tmp_path)
    write_rings(card / "rig.toml", calibrated := [ring(4, 12, 5), ring(4, 30, 5)])
    remote = Remote("shed", state=host, timeout=300)
    with ExitStack() as stack:
        with device("--config", card / "rig.toml"):
            agent = stack.enter_context(agent_for(host, "shed", alarm_after_s=30)).agent
            remote.trigger("old")
            occam("rig", "set", "shed", "contours.threshold=17", "relief=false", "capture.gain_db=1.5", "--state", host)
            settings = remote.status().settings
            until(lambda: agent.stats["shed"].results == 1)
        for lost in ("rig", "system", "upgrades"):
            shutil.rmtree(tmp_path / lost)
        (card / "rig.toml").write_text(example_text())
        occam("provision", card, "--name", "shed", "--replace", "--state", host)
        assert (boot(card, tmp_path), read_config(card / "rig.toml").rings) == (network, calibrated)
        assert len(list(upgrades.glob("*.token"))) == 1
        with device("--config", card / "rig.toml"):
            Remote("shed", state=host, timeout=300).trigger("new")
            assert Remote("shed", state=host).status().settings == settings
            until(lambda: agent.stats["shed"].results == 2)
        assert agent.problems == []
    stored = lines(occam("results", "--json", "--rig", "shed", "--state", host))
    assert [each["part"] for each in stored] == ["old", "new"]
    assert {path.stat().st_mode & 0o77 for path in (host / "rigs").iterdir()} == {0}


def test_edits_on_a_card_outlast_provisioning_it_but_another_rigs_configuration_does_not(card, tmp_path):
    def provisioned(name, *options):
        occam("provision", card, "--name", name, *options, "--state", tmp_path / "host")
        return read_config(card / "rig.toml").capture["rate"]

    def edit(rate, text=None):
        (card / "rig.toml").write_text(
            re.sub(r"(?m)^rate = .*", f"rate = {rate}", text or (card / "rig.toml").read_text())
        )

    assert provisioned("shed") == 5
    edit(6)
    assert provisioned("shed", "--replace") == 6
    edit(7, example_text())
    assert provisioned("shed", "--replace") == 7
    edit(8)
    assert (provisioned("barn"), provisioned("shed", "--replace")) == (8, 7)


def test_a_static_address_keeps_the_link_local_one_that_gige_cameras_need(card, tmp_path):
    occam("provision", card, "--name", "shed", "--address", "10.0.0.5/24", "--state", tmp_path / "host")
    assert {"Address=10.0.0.5/24", "LinkLocalAddressing=yes"} <= set(boot(card, tmp_path)["wired.network"].split())


def test_a_power_cut_while_the_secrets_are_wiped_loses_no_key(card, tmp_path):
    occam("provision", card, "--name", "shed", "--state", tmp_path / "host")
    boot(card, tmp_path)
    key = (tmp_path / "rig/device.key").read_text()
    (card / "occam-secrets.toml").write_bytes(bytes(200))
    boot(card, tmp_path)
    assert ((tmp_path / "rig/device.key").read_text(), list(card.glob("*-*"))) == (key, [])


def test_bad_provisioning_writes_nothing(card, tmp_path):
    (tmp_path / "id").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\n")
    for where, options, message in [
        (tmp_path, [], "boot partition"),
        (card, ["--name", "a b"], "cannot be called"),
        (card, ["--address", "10.0.0.5"], "/24"),
        (card, ["--allow", "10.0.0.5"], "--agent"),
        (card, ["--agent", "--allow", "the plc"], "the plc"),
        (card, ["--ssh-key", tmp_path / "id"], ".pub"),
    ]:
        assert (
            message in occam("provision", where, "--name", "a", *options, "--state", tmp_path / "host", status=2).stderr
        )
    assert (len(list(card.iterdir())), (tmp_path / "host").exists()) == (2, False)
    with pytest.raises(OccamError, match="8 to 63"):
        Wifi.joining("net", "short", "")
    with pytest.raises(OccamError, match="public SSH key"):
        Network(ssh_key=f"{SSH_KEY}\n{SSH_KEY}")


def test_the_device_tells_systemd_that_it_is_ready_and_alive_while_it_waits_for_a_trigger(
    tmp_path, monkeypatch, device
):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address := f"\0occam-test-{os.getpid()}")
        manager.settimeout(120)
        monkeypatch.setenv("NOTIFY_SOCKET", address.replace("\0", "@"))
        with device("--simulate", "--set", "capture.mode=command"):
            assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]


def test_the_installer_can_run_twice_lays_out_valid_units_and_uninstalls(card, tmp_path):
    def install(argument):
        subprocess.run([ROOT / "deploy/install.sh", argument], env=os.environ | {"ROOT": str(tmp_path)}, check=True)
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*") if not path.is_dir()}

    analyse = program("systemd-analyze")
    before = {path: path.read_bytes() for path in card.iterdir()}
    assert install(card / "config.txt") == install(card / "config.txt") != before
    assert (
        (card / "cmdline.txt").read_text().count("usbfs_memory_mb")
        == (card / "cmdline.txt").read_text().count("\n")
        == 1
    )

    system = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-system"), symlinks=True)
    shutil.copytree(ROOT / "deploy/image/files", system, dirs_exist_ok=True)
    shutil.copytree("/usr/lib/systemd/system", system / "usr/lib/systemd/system", symlinks=True)
    shutil.copy(ROOT / "deploy/occam-host.service", system / "etc/systemd/system")
    for name in ("usr/bin/find", "usr/bin/hostname", "usr/sbin/wpa_supplicant", "opt/occam/bin/occam"):
        (system / name).parent.mkdir(parents=True, exist_ok=True)
        (system / name).touch(0o755)
    units = sorted(path.name for path in system.glob("etc/systemd/system/occam-*.*"))
    verified = subprocess.run(
        [analyse, "verify", "--man=no", f"--root={system}", *units], capture_output=True, text=True
    )
    assert (len(units), verified.returncode, verified.stderr) == (8, 0, "")
    assert install("--uninstall") == before


@pytest.mark.parametrize("script", ["install.sh", "rig/occam-upgrade"])
def test_a_board_with_python_3_11_is_refused(tmp_path, script):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 11, 2)")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    done = subprocess.run([ROOT / "deploy" / script, "absent.whl"], env=environment, capture_output=True, text=True)
    assert (done.returncode, "needs Python 3.12" in done.stderr) == (2, True)


def test_the_scripts_pass_shellcheck():
    files = [path for folder in ("deploy", ".ci") for path in (ROOT / folder).rglob("*") if path.is_file()]
    scripts = [path for path in files if path.read_bytes().startswith(b"#!")]
    assert len(scripts) >= 10
    subprocess.run([program("shellcheck"), *scripts], check=True)
