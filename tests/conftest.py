import itertools
import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from filelock import FileLock, Timeout
from helpers import OCCAM, occam
from machine import until
from worktop import taught

from occam.shared.compute.processes import running


def pytest_configure():
    # A shell's background jobs and nohup ignore these, and so would every child that a test means to stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def _private_state(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def data():
    """The public benchmark sets, which are not part of the project."""
    if not os.environ.get("OCCAM_DATA"):
        pytest.skip("OCCAM_DATA is not set")
    return Path(os.environ["OCCAM_DATA"])


@pytest.fixture(scope="session")
def shown(tmp_path_factory):
    """Simulated stacks and models of them, made by the commands that a user would type. Workers share them."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shown"
    with FileLock(folder.with_suffix(".stacks")):
        if not folder.exists():
            for kind in ("mug", "horse"):
                occam("simulate", folder / "classes" / kind, kind, "--count", 8)
            occam("simulate", folder / "mugs/backgrounds", "empty", "horse", "bottle", "car", "--count", 8)
            occam("simulate", folder / "new", "mug", "horse", "empty", "--count", 3, "--seed", 9)
            (folder / "mugs/images").symlink_to(folder / "classes/mug")
    models = {"job": ("classes", "job"), "classifier": ("classes", "classes"), "detector": ("mugs", "mug")}
    # On a cold start each takes its own kernels to compile, so a worker first takes one that no other has begun.
    for patience, (kind, (data, name)) in itertools.product((0, -1), models.items()):
        with suppress(Timeout), FileLock(folder.with_suffix(f".{kind}"), patience):
            if not (folder / f"{name}.occam").exists():
                occam("train", kind, folder / data, "-o", folder / f"{name}.occam")
    return folder


@pytest.fixture
def job_file(tmp_path):
    """A job for the plates of `cell.scenes`."""
    taught().save(tmp_path / "parts.occam")
    return tmp_path / "parts.occam"


@contextmanager
def _service(command, log, greeting):
    with log.open("w") as errors, running(*command, stdout=subprocess.DEVNULL, stderr=errors) as process:
        until(lambda: re.search(greeting, log.read_text()) or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield process, re.search(greeting, log.read_text())[1]


@pytest.fixture
def device(tmp_path):
    """Runs `occam device run` for the length of a block, and gives its process and endpoint."""

    def start(*options, listen="tcp://127.0.0.1:*", python=()):
        command = [OCCAM[0], *python, *OCCAM[1:], "device", "run", "--listen", listen, "--state", tmp_path / "rig"]
        return _service([*command, *options], tmp_path / "device.log", r"listening on (\S+)\n")

    return start


@pytest.fixture
def agent(tmp_path):
    """Runs `occam host run` for the length of a block, and gives its process and its page's address."""

    def start(rig, web="127.0.0.1:*"):
        command = [*OCCAM, "host", "run", "--rig", rig, "--web", web, "--state", tmp_path / "host"]
        return _service(command, tmp_path / "agent.log", r"the page is at (\S+)\n")

    return start
