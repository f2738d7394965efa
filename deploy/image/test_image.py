"""Boots the built image under QEMU, and uses it from outside. `make image-test` runs this; it takes two hours.

QEMU loads the kernel itself, so the Pi's firmware, config.txt and drivers are not exercised.
"""

import itertools
import json
import lzma
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from machine import ROOT, free_port

import occam
from occam.shared.link.protocol import STARTING

WORK = ROOT / "build/image"
BOOT_OFFSET, CARD_BYTES = 4 << 20, 4 << 30
PATIENCE_S = 5400
pytestmark = pytest.mark.timeout(2 * PATIENCE_S)


def run(*command, **options):
    return subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, **options).stdout


class Card:
    """A flashed and provisioned card, the machine that boots it, and a host's state folder."""

    def __init__(self, folder):
        self.folder, self.image, self.state, self.boot = folder, folder / "card.img", folder / "host", folder / "boot"
        self.link_port, self.ssh_port, self.text_port, self.web_port = (free_port() for _ in range(4))
        self.machine = None
        with lzma.open(ROOT / "dist/occam.img.xz") as packed, self.image.open("wb") as card:
            shutil.copyfileobj(packed, card)
            card.truncate(CARD_BYTES)
        self.boot.mkdir()
        self.on_boot_partition(
            "mcopy", "::config.txt", "::cmdline.txt", "::rig.toml", "::vmlinuz", "::initrd.img", self.boot
        )
        run("ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", folder / "key")
        self.provision()

    def provision(self, *options, rig='mode = "continuous"'):
        (config := self.boot / "rig.toml").unlink()
        said = self.occam(
            "provision",
            self.boot,
            "--name",
            "field",
            "--simulate",
            "--ssh-key",
            self.folder / "key.pub",
            "--upgrades",
            *options,
        )
        # An emulated board is slow, and must have time left over for the rest of the test.
        text = config.read_bytes().replace(b"rate = 5", b"rate = 0.3")
        config.write_bytes(text.replace(b'mode = "continuous"', rig.encode()))
        self.on_boot_partition("mcopy", "-o", config, self.boot / "occam-secrets.toml", "::")
        rigs = self.state / "rigs.toml"
        rigs.write_text(rigs.read_text().replace("field.local:5570", f"127.0.0.1:{self.link_port}"))
        self.rig = occam.Remote("field", state=self.state, timeout=300)
        return said

    def on_boot_partition(self, tool, *arguments):
        return run(tool, "-i", f"{self.image}@@{BOOT_OFFSET}", *arguments)

    def occam(self, *arguments):
        return run(sys.executable, "-m", "occam", *arguments, "--state", self.state, timeout=PATIENCE_S)

    def answers(self, count):
        return list(map(json.loads, self.occam("host", "run", "--web", "off", "--json", "--count", count).splitlines()))

    def ssh(self, command, **options):
        known = f"UserKnownHostsFile={self.folder / 'known_hosts'}"
        login = ["-F", "none", "-i", self.folder / "key", "-o", known, "-o", "StrictHostKeyChecking=accept-new"]
        return run("ssh", *login, "-p", self.ssh_port, "root@127.0.0.1", command, timeout=PATIENCE_S, **options)

    def status_when(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline and self.machine.poll() is None:
            try:
                if condition(status := self.rig.status()):
                    return status
            except occam.OccamError:
                pass
            time.sleep(1)
        pytest.fail((self.folder / "console").read_text(errors="replace")[-5000:])

    @contextmanager
    def running(self):
        """Ends as a power cut does. The guest can reach nothing outside."""
        options = (self.boot / "cmdline.txt").read_text().strip().replace("ttyS1", "ttyAMA0")
        ports = {self.link_port: 5570, self.ssh_port: 22, self.text_port: 5590, self.web_port: 5580}
        forwards = ",".join(f"hostfwd=tcp:127.0.0.1:{own}-:{guest}" for own, guest in ports.items())
        command = [
            "qemu-system-aarch64",
            "-M",
            "virt",
            "-cpu",
            "cortex-a72",
            "-smp",
            "2",
            "-m",
            "2G",
            "-display",
            "none",
        ]
        command += ["-kernel", self.boot / "vmlinuz", "-initrd", self.boot / "initrd.img", "-append", options]
        command += ["-drive", f"file={self.image},format=raw,if=virtio", "-serial", f"file:{self.folder / 'console'}"]
        command += ["-netdev", f"user,id=n,restrict=on,{forwards}", "-device", "virtio-net-pci,netdev=n,romfile="]
        with subprocess.Popen(command) as self.machine:
            try:
                yield
            finally:
                self.machine.kill()


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    run("sha256sum", "--check", "occam.img.xz.sha256", cwd=ROOT / "dist")
    return Card(tmp_path_factory.mktemp("card"))


def test_the_image_holds_no_password_key_or_machine_id():
    root = WORK / "root"
    assert all(line.split(":")[1][:1] in ("*", "!") for line in (root / "etc/shadow").read_text().splitlines())
    assert (root / "etc/machine-id").read_text() == ""
    assert [
        *root.glob("etc/ssh/ssh_host_*"),
        *root.glob("var/lib/occam/*"),
        *root.glob("var/lib/systemd/random-seed"),
    ] == []


@pytest.mark.parametrize("board", ["4-b", "400", "cm4-io"])
def test_the_image_has_the_firmware_device_tree_and_drivers_of_each_board_that_it_claims(board):
    boot = WORK / "root/boot"
    assert {"start4.elf", "fixup4.dat", "vmlinuz", "initrd.img"} <= {
        path.name for path in (boot / "firmware").iterdir()
    }
    tree, kernel = (boot / f"firmware/bcm2711-rpi-{board}.dtb").read_bytes(), next(boot.glob("config-*")).read_text()
    drivers = {
        "gpio": "PINCTRL_BCM2835",
        "emmc2": "MMC_SDHCI_IPROC",
        "genet-v5": "BCMGENET",
        "pcie": "PCIE_BRCMSTB",
        "thermal": "BCM2711_THERMAL",
        "pm": "BCM2835_WDT",
    }
    for device, option in drivers.items():
        assert f"brcm,bcm2711-{device}".encode() in tree
        assert re.search(rf"(?m)^CONFIG_{option}=[ym]$", kernel)


def test_it_streams_and_outlasts_three_power_cuts_with_its_identity_and_its_spool(card):
    with card.running():
        card.status_when(lambda status: status.results)
        assert [answer["errors"] for answer in card.answers(3)] == [[]] * 3
        assert card.ssh("systemctl --failed --no-legend; hostname; findmnt -no OPTIONS / | cut -c1-2").split() == [
            "field",
            "ro",
        ]
        assert "field.local" in card.ssh("resolvectl query --protocol=mdns field.local")
        assert card.ssh('/opt/occam/bin/python -c \'import gpiod, gi; gi.require_version("Aravis", "0.8")\'') == ""
        assert card.rig.status().disk_free_mb > 1500
        synced = [card.rig.trigger()]
    assert "occam-secrets" not in card.on_boot_partition("mdir", "-b")
    for _ in range(2):
        with card.running():
            card.status_when(lambda status: status.results > 1)
            synced.append(card.rig.trigger())
    with card.running():
        card.status_when(lambda status: status.results)
        last = card.rig.trigger()
        while (card.answers(1)[0]["epoch"]) != last.epoch:
            pass
    stored = list(map(json.loads, card.occam("results", "--json").splitlines()))
    assert {(result.epoch, result.seq) for result in synced} <= {(answer["epoch"], answer["seq"]) for answer in stored}
    assert len({answer["epoch"] for answer in stored}) == 4
    for before, answer in itertools.pairwise(stored):
        same_run = answer["epoch"] == before["epoch"]
        assert (answer["seq"], answer["unclean"]) == ((before["seq"] + 1, False) if same_run else (1, True))


def wheel_that_compiles_nothing(folder, fault=b""):
    wheel = next((ROOT / "dist").glob("*.whl"))
    with zipfile.ZipFile(wheel) as good, zipfile.ZipFile(folder / wheel.name, "w") as changed:
        for name in good.namelist():
            content = good.read(name) + fault * name.endswith("device/runtime/service.py")
            changed.writestr(name, b"def warm_up(*_): pass" if name.endswith("warm_up.py") else content)
    return folder / wheel.name


def test_an_upgrade_from_the_host_is_undone_if_it_is_broken_or_loses_power_and_is_otherwise_kept(card, tmp_path):
    def upgrading(wheel):
        command = [sys.executable, "-m", "occam", "rig", "upgrade", wheel, "field", "--state", card.state]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def ended(upgrade):
        print(said := upgrade.communicate(timeout=PATIENCE_S)[0])
        return upgrade.returncode, said

    with card.running():
        card.status_when(lambda status: status.results)
        card.rig.set("preview=160")
        status, said = ended(upgrading(wheel_that_compiles_nothing(tmp_path, b"\nraise SystemExit(3)\n")))
        assert (status, "it went back" in said) == (1, True)
        card.status_when(lambda status: status.results and not status.problems)
        assert card.ssh("ls /var/lib/occam/releases") == ""
        cut_short = upgrading(wheel_that_compiles_nothing(tmp_path))
        card.status_when(lambda status: status.upgrade.said == "switching")
    with card.running():
        assert "lost power" in ended(cut_short)[1]
        card.status_when(lambda status: status.results and not status.problems)
        assert "/var/lib/occam/releases/" not in card.ssh("systemctl status occam-device")
        assert ended(upgrading(next((ROOT / "dist").glob("*.whl"))))[0] == 0
        assert card.rig.status().changes == ["preview=160"]
        assert "/var/lib/occam/releases/" in card.ssh("systemctl status occam-device")


def test_a_bad_configuration_is_reported(card):
    with card.running():
        card.status_when(lambda status: status.results)
        card.ssh("sed -i s/max_duty/max_dutty/ /boot/firmware/rig.toml && systemctl restart occam-setup occam-device")
        assert (
            "max_dutty"
            in card.status_when(lambda status: status.problems and STARTING not in status.problems).problems[0]
        )
        assert "max_dutty" in card.ssh("cat /boot/firmware/rig-error.txt")


def test_with_its_own_agent_it_answers_a_controller_and_serves_its_page_in_600_mb(card, tmp_path):
    camera = occam.calibrate([occam.simulate("tilted" if n else "board", seed=n) for n in range(8)])
    drops = {kind: [occam.simulate(kind, seed=n) for n in range(12)] for kind in ("bracket", "cam")}
    occam.train_job(drops, calibration=camera).save(tmp_path / "plates.occam")
    # QEMU's forwarded connections come from 10.0.2.2.
    page = card.provision("--replace", "--agent", "--allow", "10.0.2.2", rig='mode = "command"').strip()
    (config := card.boot / "host.toml").write_bytes(b"deadline_ms = 120000\r\n" + config.read_bytes())
    card.on_boot_partition("mcopy", "-o", config, card.boot / "occam-token.txt", "::")

    def say(request):
        with suppress(OSError), socket.create_connection(("127.0.0.1", card.text_port), PATIENCE_S) as line:
            line.sendall(f"{request}\r\n".encode())
            return line.makefile().readline().rstrip().split(",")
        return [""]

    with card.running():
        card.status_when(lambda status: not status.problems and say("STATUS")[0] == "ERROR")
        with (tmp_path / "plates.occam").open("rb") as file:
            card.ssh("cat >/tmp/plates.occam", stdin=file)
        card.ssh("runuser -u occam -- occam job add plates /tmp/plates.occam --state /var/lib/occam/agent")
        assert say("JOB,plates")[0] == "OK"
        # Compiling leaves memory in use, which no later start does.
        card.ssh("systemctl restart occam-device occam-agent")
        card.status_when(lambda status: not status.problems and say("STATUS")[0] == "READY")
        for scene, due in ("bracket+cam", "PASS,2,p1,plates,"), ("chipped", "FAIL,1,p1,plates,bracket: missing"):
            card.rig.set(f"capture.scene={scene}", "capture.exposure_us=4000")
            assert [",".join(say("TRIGGER,p1")[:5]) for _ in range(4)] == [due] * 4
        asked = urllib.request.Request(
            f"http://127.0.0.1:{card.web_port}/metrics", headers={"Authorization": f"Bearer {page.partition('=')[2]}"}
        )
        assert b"occam_" in urllib.request.urlopen(asked, timeout=300).read()
        used = card.ssh(
            "for n in $(systemctl show -P MainPID occam-device occam-agent); do grep ^Pss: /proc/$n/smaps_rollup; done"
        )
        print(used)
        assert 200_000 < sum(map(int, used.split()[1::3])) < 600_000


def test_the_contour_tests_pass_on_aarch64():
    inside = WORK / "root/tmp/source"
    shutil.rmtree(inside, ignore_errors=True)
    shutil.copytree(ROOT / "tests", inside / "tests")
    wheels = [shutil.copy(path, inside) for path in (WORK / "test-wheels").glob("*.whl")]
    path = ":".join(f"/tmp/source/{Path(each).name}" for each in wheels) + ":/tmp/source/tests/support"
    names = "finder", "tracing", "registration", "objects"
    tests = [f"/tmp/source/tests/shared/contours/test_{name}.py" for name in names]
    command = [f"PYTHONPATH={path}", "/opt/occam/bin/python", "-m", "pytest", "-q", *tests]
    here = Path(__file__).parent
    subprocess.run([here / "emulated.sh", here / "inside.sh", WORK / "root", *command], check=True)
