"""Runs each file in isolated/ where it belongs: in a network and mounts of its own, or in a virtual machine."""

import base64
import ctypes.util
import importlib.util
import platform
import shlex
import subprocess
import sys

import pytest
from machine import PRIVATE, ROOT, has_namespaces, needs, program

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def pytest_on(name):
    return [sys.executable, "-m", "pytest", "-qs", "-p", "no:cacheprovider", f"{ROOT}/tests/isolated/{name}.py"]


@pytest.mark.parametrize("name", ["aravis", "faults", "full_disk", "nat", "open_network"])
def test_in_a_network_of_its_own(name):
    needs(has_namespaces(), "user namespaces")
    if name == "aravis":
        needs(importlib.util.find_spec("gi") and ctypes.util.find_library("aravis-0.8"), "Aravis and PyGObject")
    ip = program("ip")
    addresses = " && ".join(f"{ip} address add 127.0.0.{number}/8 dev lo" for number in (2, 3))
    script = f"{ip} link set lo up && {addresses} && exec {shlex.join(pytest_on(name))}"
    assert subprocess.run([*PRIVATE, "sh", "-c", script], timeout=1800).returncode == 0


def test_gpiod_against_the_kernels_simulated_chip():
    kernel = ROOT / "build/gpio-sim"
    needs((kernel / "initrd").exists() and platform.machine() == "x86_64", "a gpio-sim kernel (.ci/gpio-kernel)")
    needs(importlib.util.find_spec("gpiod"), "gpiod")
    light = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", *pytest_on("gpio_sim"), "--noconftest"]
    command = base64.b64encode(shlex.join(light).encode()).decode()
    machine = [program("qemu-system-x86_64"), "-accel", "tcg", "-cpu", "max", "-m", "1G", "-nic", "none", "-nographic"]
    machine += ["-no-reboot", "-kernel", kernel / "vmlinuz", "-initrd", kernel / "initrd"]
    machine += ["-append", f"console=ttyS0 quiet panic=-1 command={command}"]
    machine += ["-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"]
    done = subprocess.run(
        machine, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=900
    )
    assert "exit status 0" in done.stdout, done.stdout + done.stderr
