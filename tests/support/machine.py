"""What some tests need of the machine. They skip by name without it, but fail where CI demands them all."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PRIVATE = ["unshare", "--map-root-user", "--net", "--mount"]


def needs(present, name):
    if not present:
        (pytest.fail if os.environ.get("OCCAM_REQUIRE_ALL") else pytest.skip)(f"this machine lacks {name}")


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    needs(found, name)
    return found


@cache
def has_namespaces():
    return bool(shutil.which("unshare")) and subprocess.run([*PRIVATE, "true"]).returncode == 0


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return outcome


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def stuff(path):
    """Fill the small disk that this file is on."""
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))
