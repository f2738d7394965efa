"""Ctrl-C reaches every process on the terminal."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from helpers import OCCAM
from machine import until
from web_client import ask

import occam


def group_members(group):
    members = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, own, *_ = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        members += [path.parent.name] * (int(own) == group and state != "Z")
    return members


@contextmanager
def interrupted(*arguments):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([*OCCAM, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGINT)
        try:
            assert "Traceback" not in process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    until(lambda: not group_members(process.pid), 10)


def test_every_stack_that_is_left_is_whole(tmp_path):
    with interrupted("simulate", tmp_path, "--count", 1000):
        until(lambda: (tmp_path / "002").exists() and list(tmp_path.glob(".*/*.png")))
    assert {len(occam.read_stack(path).flashes) for path in tmp_path.iterdir()} == {8}
    assert not list(tmp_path.glob(".*"))


def test_training_leaves_no_model(shown, tmp_path):
    with interrupted("train", "detector", shown / "mugs", "-o", tmp_path / "mug.occam") as process:
        assert any("stage 2" in line for line in process.stderr)
    assert not list(tmp_path.iterdir())


def test_an_agent_takes_its_training_with_it(shown, tmp_path):
    (tmp_path / "data").symlink_to(shown / "classes")
    with interrupted(
        "host", "run", "--rig", f"ipc://{tmp_path}/none", "--web", "127.0.0.1:*", "--state", tmp_path
    ) as process:
        training = (
            next(found[1] for line in process.stderr if (found := re.search(r"page is at (\S+)", line)))
            + "api/training"
        )
        assert ask(training, "POST", {"label": "mug"})[0] == 202
        assert ask(training, "POST", {"label": "mug"})[0] == 400
        until(lambda: json.loads(ask(training)[1])["share"] > 0)
        assert len(group_members(process.pid)) > 1
    assert not (tmp_path / "models").exists()
