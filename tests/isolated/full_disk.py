import json
import subprocess
from contextlib import closing

import numpy as np
import pytest
from machine import stuff
from serving import agent_answers, fill, serving

import occam
from occam.device.config import SpoolConfig
from occam.device.link.spool import Spool
from occam.shared.link.protocol import Cursor, Fetch


def test_on_a_full_disk_results_wait_in_memory_and_a_run_that_kept_none_is_still_reported(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16M", "none", tmp_path], check=True)
    path = tmp_path / "spool.sqlite"
    with closing(Spool(path, SpoolConfig())) as first:
        first.acknowledge("agent", None)
        stuff(tmp_path / "hog")
        fill(first, 5, bytes(90_000)).keep(at_once=True)
        assert "disk is full" in first.disk_error
        assert len(first.read(Fetch(1)).results) == 5
        (tmp_path / "hog").unlink()
        first.keep(at_once=True)
        assert first.disk_error == ""
    stuff(tmp_path / "hog")
    with closing(Spool(path, SpoolConfig())) as second:
        fill(second, 3, bytes(900_000))
    (tmp_path / "hog").unlink()
    with closing(fill(Spool(path, SpoolConfig()), 1)) as third:
        assert len(third.read(Fetch(1, Cursor(first.epoch, 0))).results) == 5
        reply = third.read(Fetch(1, Cursor(first.epoch, 5)))
        assert reply.epoch == third.epoch
        assert reply.lost == 3 or reply.unclean


@pytest.mark.parametrize("megabytes", [8, 40])
def test_answers_go_on_being_stored_when_observations_fill_the_disk(tmp_path, megabytes, caplog):
    (state := tmp_path / "state").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}M", "none", state], check=True)
    noise = occam.observe(np.random.default_rng(0).integers(0, 255, (300, 400), np.uint8)).to_bytes()
    count = 2 * (megabytes << 20) // len(noise)
    with serving(tmp_path / "rig") as rig:
        fill(rig.spool, count, noise)
        agent_answers(state, count, rig.endpoint)
        assert "given up early" in caplog.text
        stuff(state / "hog")
        fill(rig.spool, 50, noise)
        agent_answers(state, 50, rig.endpoint)
    assert [each.seq for each in occam.read_results(state)] == list(range(1, count + 51))


def test_a_file_on_a_full_disk_holds_only_whole_lines_and_then_all(tmp_path):
    (out := tmp_path / "out").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1M", "none", out], check=True)
    with serving(tmp_path / "rig", 100) as rig:
        agent_answers(tmp_path, 1, rig.endpoint, jsonl=str(out / "all.jsonl"))
        stuff(out / "hog")
        agent_answers(tmp_path, 98, rig.endpoint, jsonl=str(out / "all.jsonl"))
        assert (out / "all.jsonl").read_text().endswith("}\n")
        (out / "hog").unlink()
        agent_answers(tmp_path, 1, rig.endpoint, jsonl=str(out / "all.jsonl"))
    assert [json.loads(line)["seq"] for line in (out / "all.jsonl").read_text().splitlines()] == list(range(1, 101))
