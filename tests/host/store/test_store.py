import csv
import io
import json
import sqlite3
import time
from contextlib import closing

import pytest
from helpers import lines, occam

from occam.host.job.answer import Answer
from occam.host.models.findings import SceneObject
from occam.host.store.schema import STEPS
from occam.host.store.store import open_store
from occam.host.store.summary import summarise
from occam.host.store.tags import Filter
from occam.shared.link.protocol import Cursor

DAY_NS = 86_400 * 10**9


def answer(seq, **fields):
    return Answer(
        **{"rig": "ab"[seq % 2], "epoch": "e", "seq": seq, "source": "", "utc_ns": seq * DAY_NS, "label": "mug"}
        | fields
    )


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path, create=True) as store:
        cow = {"objects": [SceneObject("cow", 0.9, (0, 0, 1, 1), (2, 3))]}
        store.add([(answer(seq, **(cow if seq % 3 == 0 else {})), bytes(100)) for seq in range(1, 13)], {}, 450)
        yield store


def seqs(stored):
    return [each.answer.seq for each in stored]


def test_filters_pages_and_counts_agree(store):
    assert seqs(store.stored(Filter(rig="a", label="cow"))) == [6, 12]
    assert seqs(store.stored(Filter(since_ns=3 * DAY_NS, until_ns=6 * DAY_NS))) == [3, 4, 5]
    assert seqs(store.latest(Filter(label="cow"), 2)) == [12, 9]
    assert seqs(store.latest(Filter(label="cow"), 9, before=9)) == [6, 3]
    assert [each.answers for each in summarise(store, Filter(), 3).periods] == [6, 6]
    assert store.names() == (["a", "b"], ["cow", "mug"])


def test_observations_stay_under_their_cap_and_answers_outlast_them(store):
    assert [each.has_observation for each in store.stored(Filter())] == [False] * 8 + [True] * 4
    assert store.add([(answer(12), b"again"), (answer(13), bytes(300))], {"a": Cursor("e", 13)}, 450) == [None, 13]
    assert ([store.observation(number) for number in (11, 12)], store.cursor("a").seq) == ([None, bytes(100)], 13)


def test_a_correction_moves_an_answer_to_its_label_and_old_answers_can_expire(store):
    store.amend(3, corrected="dog")
    assert (seqs(store.stored(Filter(label="dog"))), seqs(store.stored(Filter(label="cow")))) == ([3], [6, 9, 12])
    now = time.time_ns()
    store.add([(answer(13), None), (answer(14), None)], {}, 0)
    store.expire(now)
    assert seqs(store.stored(Filter())) == [13, 14]


def test_the_command_filters_by_time_and_its_csv_holds_no_formula(store, tmp_path):
    store.add([(answer(20, source=' =1+1,"x"\n', label="@cow", rig="-é"), None)], {}, 0)
    chosen = lines(
        occam("results", "--state", tmp_path, "--json", "--rig", "b", "--since", "1970-01-06T00:00Z", "--label", "mug")
    )
    assert [each["seq"] for each in chosen] == [5, 7, 9, 11]
    *_, row = csv.DictReader(io.StringIO(occam("results", "--state", tmp_path, "--csv").stdout.lstrip("\ufeff")))
    assert (row["source"], row["label"], row["rig"]) == ('\' =1+1,"x"\n', "'@cow", "'-é")
    assert row["time_utc"] == "1970-01-21T00:00:00.000+00:00"
    assert "--since cannot be" in occam("results", "--state", tmp_path, "--since", "1/2/30", status=2).stderr


def test_a_store_of_version_1_opens_whole(tmp_path):
    old = {
        "rig": "r",
        "epoch": "e",
        "seq": 4,
        "source": "s",
        "utc_ns": 5,
        "label": "mug",
        "score": 0.5,
    }
    old |= {"objects": [{"label": "cow", "score": 0.5, "box": [1, 2, 3, 4]}], "quality": {}, "errors": [], "lost": 3}
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as database, database:
        database.executescript(f"{STEPS[0]}; PRAGMA user_version = 1; INSERT INTO cursors VALUES ('tcp://a:1', 'e', 4)")
        database.execute("INSERT INTO answers VALUES (1, 'e', 4, ?)", (json.dumps(old | {"detections": []}),))
    for label in ([], ["--label", "cow"], ["--label", "mug"]):
        (found,) = lines(occam("results", "--state", tmp_path, "--json", *label))
        (cow,) = found.pop("objects")
        assert {key: old[key] for key in old.keys() - {"objects"}}.items() <= found.items()
        assert (old["objects"][0] | {"centre": [2.5, 4]}).items() <= cow.items()
    with open_store(tmp_path, create=False) as store:
        assert store.cursor("tcp://a:1") == Cursor("e", 4)
