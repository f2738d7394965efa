"""Files in stored/ were written under Python 3.11: store1/ by commit df7b5c5, and the rest by ce0c0e1."""

import json
import shutil

import numpy as np
import pytest
from helpers import lines, occam
from machine import ROOT

from occam import Observation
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
