"""Files in stored/ were written under Python 3.11: store1/ by commit df7b5c5, and the rest by ce0c0e1."""

import io
import json
import shutil
import subprocess
import tarfile
from contextlib import ExitStack

import numpy as np
import pytest
from cell import agent_for
from helpers import lines, occam
from machine import ROOT, until

from occam import Observation, Remote
from occam.device.config import SpoolConfig
from occam.device.link.spool import Spool
from occam.shared import wire
from occam.shared.link import raw_stack
from occam.shared.link.protocol import VERSION, Cursor, Entry, Fetch, Reply


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/stored", tmp_path / "stored")


def printed(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize(
    ("command", "model", "key"), [("classify", "classifier", "objects"), ("detect", "detector", "detections")]
)
def test_a_model_says_what_it_said_of_a_saved_observation(stored, command, model, key):
    (now,) = lines(occam(command, stored / f"{model}.occam", stored / "mug.obs", "--json"))[0][key]
    (then,) = printed(stored / f"{command}.json")[0][key]
    assert (now["label"], now.keys()) == (then["label"], then.keys())
    assert [now["score"], *now["box"]] == pytest.approx([then["score"], *then["box"]], abs=0.02)


@pytest.mark.parametrize("version", ["store1", "store2"])
def test_a_store_gives_what_its_agent_printed(stored, version):
    answers, then = (
        lines(occam("results", "--state", stored / version, "--json")),
        printed(stored / version / "printed.json"),
    )
    assert len(answers) == 2
    for old, new in zip(then, answers, strict=True):
        objects = old.pop("detections") + old.pop("objects")
        assert old.items() <= new.items()
        assert "detections" not in new
        assert all(each.items() <= now.items() for each, now in zip(objects, new["objects"], strict=True))


def test_a_spool_serves_the_result_that_was_waiting(stored):
    spool = Spool(stored / "spool.sqlite", SpoolConfig())
    (entry,) = spool.read(Fetch(VERSION, Cursor(printed(stored / "store2/printed.json")[0]["epoch"], 2))).results
    spool.close()
    assert (entry.seq, Observation.from_bytes(entry.observation).shape) == (3, (480, 640))


def test_a_raw_stack_and_a_reply_decode(stored):
    stack = raw_stack.unpack((stored / "raw_stack.bin").read_bytes())
    assert (np.array_equal(stack.frames.ravel(), range(48)), stack.capture.exposure_us) == (True, 500)
    reply = wire.decode((stored / "reply.bin").read_bytes(), Reply, VERSION, "the reply")
    assert (reply.results, reply.lost) == ([Entry(7, "camera", None, "no frame", 5, 6, True)], 2)


@pytest.mark.slow
def test_a_host_follows_and_commands_a_rig_of_the_released_main(tmp_path, monkeypatch, device, job_file):
    archive = subprocess.run(["git", "archive", "ce0c0e1"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy of the project has no history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as released:
        released.extractall(tmp_path / "released", filter="data")
    for package in ("device", "host", "shared"):
        (tmp_path / "released" / package).rename(tmp_path / "released/occam" / package)
    host, options = tmp_path / "host", ("--simulate", "--set", "capture.mode=command")
    with ExitStack() as stack:
        with monkeypatch.context() as patch:
            patch.setenv("PYTHONPATH", str(tmp_path / "released"))
            _, endpoint = stack.enter_context(device(*options, python=["-P"]))
        remote = Remote(endpoint, timeout=300)
        remote.set("preview=160")
        assert (remote.status().changes, remote.status().spool_limit_mb) == (["preview=160"], None)
        agent = stack.enter_context(agent_for(host, endpoint, model=job_file, alarm_after_s=5)).agent
        answer = agent.station(endpoint).trigger("p1", within_s=120)
        assert (answer.part, answer.errors, answer.seq) == ("p1", [], 1)
        until(lambda: agent.stats[endpoint].results == 1 and agent.lookout.watches[endpoint].status)
        assert agent.lookout.book.raised == []
