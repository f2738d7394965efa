import json
import sqlite3
import time
import urllib.request
from contextlib import closing

import pytest
from helpers import altered, lines
from helpers import occam as command
from machine import until
from serving import agent_answers, serving

import occam
from occam.host.agent.agent import open_agent
from occam.host.agent.config import FollowedRig, HostConfig
from occam.host.link.results import Dater, results_in
from occam.host.link.rigs import paired
from occam.host.store.keeper import StoreKeeper
from occam.host.store.space import DiskSpace
from occam.host.store.store import open_store
from occam.shared.compute.threads import SupervisedThread
from occam.shared.link import card
from occam.shared.link.keys import KeyPair
from occam.shared.link.protocol import Entry, Reply

DAY_NS = 86_400 * 10**9


@pytest.fixture
def host_clock(monkeypatch):
    """Sets how many days the wall clock is out, and how many the agent has been running."""
    wall, steady = time.time_ns, time.monotonic_ns

    def set_to(days, running=0):
        monkeypatch.setattr(time, "time_ns", lambda: wall() + round(days * DAY_NS))
        monkeypatch.setattr(time, "monotonic_ns", lambda: steady() + round(running * DAY_NS))

    return set_to


def stored_seqs(state):
    return [each.seq for each in occam.read_results(state)]


def test_a_jump_of_the_clock_deletes_nothing_but_real_age_does(tmp_path, host_clock, caplog):
    caplog.set_level("INFO")
    with serving(tmp_path / "rig", 20) as rig:
        agent_answers(tmp_path, 20, rig.endpoint, answers_days=30)
    with open_store(tmp_path, create=True) as store:
        keeper = StoreKeeper(store, DiskSpace(tmp_path), 1, 30)
        host_clock(60)
        keeper.expire()
        StoreKeeper(store, DiskSpace(tmp_path), 1, 30).expire()
        assert (len(stored_seqs(tmp_path)), "60 days" in caplog.text) == (20, True)
        for days, left in [(0, 20), (29, 20), (31, 1)]:
            host_clock(days, running=days)
            keeper.expire()
            assert len(stored_seqs(tmp_path)) == left
    assert "deleted 19 answers" in caplog.text


@pytest.mark.parametrize(
    ("synced", "confirmed", "clock"), [(True, False, "rig"), (False, True, "rig"), (False, False, "corrected")]
)
def test_a_wrong_host_clock_overrules_no_clock_that_is_known_to_be_right(synced, confirmed, clock):
    def result(host_ns):
        reply = Reply(
            1, "rig", "epoch", [Entry(1, "scene", None, "failed", 5 * DAY_NS, 1000, synced)], None, monotonic_ns=1000
        )
        return results_in(reply, "rig", "", dater, host_ns, host_ns)[0].blank_answer()

    dater = Dater()
    if confirmed:
        result(5 * DAY_NS)
    answer = result(65 * DAY_NS)
    assert (answer.clock, answer.rig_utc_ns or answer.utc_ns) == (clock, 5 * DAY_NS)


def test_an_output_gets_what_a_crash_kept_from_it_in_whole_lines(tmp_path):
    path = tmp_path / "answers.jsonl"
    with serving(tmp_path / "rig", 9) as rig:
        agent_answers(tmp_path, 2, rig.endpoint, jsonl=str(path))
        agent_answers(tmp_path, 3, rig.endpoint)
        with path.open("a") as file:
            file.write('{"rig":"rig","epo')
        agent_answers(tmp_path, 4, rig.endpoint, jsonl=str(path))
    assert [json.loads(line)["seq"] for line in path.read_text().splitlines()] == list(range(1, 10))


def test_an_output_that_fails_is_reported_and_catches_up(tmp_path):
    path = tmp_path / "out/answers.jsonl"
    with (
        serving(tmp_path / "rig", 3) as rig,
        open_agent(HostConfig([FollowedRig(rig.endpoint)], jsonl=str(path)), tmp_path) as agent,
    ):
        path.parent.rename(tmp_path / "away")
        list(agent.answers(3))
        assert "wait in the store" in until(lambda: agent.problems)[0]
        (tmp_path / "away").rename(path.parent)
        until(lambda: not agent.problems)
    assert len(path.read_text().splitlines()) == 3


@pytest.mark.parametrize("damage", ["row", "bytes", "answers", "tags", "observations"])
def test_a_damaged_store_gives_all_that_can_be_read(tmp_path, damage):
    with serving(tmp_path / "rig", 200) as rig:
        agent_answers(tmp_path, 200, rig.endpoint)
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as database, database:
        if damage in ("row", "bytes"):
            database.execute(
                "UPDATE answers SET answer = CAST(? AS TEXT) WHERE id = 70", [b'{"ri' if damage == "row" else b"\xff"]
            )
        leaves = database.execute("SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'leaf'", [damage]).fetchall()
    with (tmp_path / "results.sqlite").open("r+b") as file:
        for (page,) in leaves[1:2]:
            file.seek(4096 * (page - 1))
            file.write(b"\x55" * 4096)
    lost = damage in ("row", "bytes", "answers")
    done = command("results", "--state", tmp_path, "--json", status=2 * lost)
    assert (180 < len(lines(done)) < 200) if lost else (len(lines(done)) == 200)
    assert (f"{200 - len(lines(done))} stored answers are damaged" in done.stderr) == lost


def test_results_from_before_any_agent_outlast_a_restart(tmp_path):
    for count in (3, 2):
        with serving(tmp_path / "rig", count):
            pass
    with serving(tmp_path / "rig", 1) as rig:
        answers = agent_answers(tmp_path, 6, rig.endpoint)
    assert [(each.seq, each.lost, each.unclean) for each in answers] == [(seq, 0, False) for seq in (1, 2, 3, 1, 2, 1)]


def test_a_second_agent_on_one_state_folder_is_refused(tmp_path):
    with serving(tmp_path / "rig") as rig, open_agent(HostConfig([FollowedRig(rig.endpoint)]), tmp_path):
        done = command("host", "run", "--rig", rig.endpoint, "--state", tmp_path, "--web", "off", status=2)
    assert "another agent" in done.stderr


def test_state_is_made_private(tmp_path):
    state = tmp_path / "state"
    with serving(tmp_path / "rig", 2) as rig:
        agent_answers(state, 1, rig.endpoint)
        (state / "data").mkdir()
        for path in (paths := [state, state / "data", state / "results.sqlite"]):
            path.chmod(0o755)
        agent_answers(state, 1, rig.endpoint)
    assert [path.stat().st_mode & 0o077 for path in paths] == [0, 0, 0]


def test_a_name_in_use_keeps_its_key_unless_it_is_replaced(tmp_path):
    (tmp_path / "config.txt").touch()
    provision = "provision", tmp_path, "--state", tmp_path / "state", "--name"
    command(*provision, "shed")
    first = paired(tmp_path / "state"), (tmp_path / card.SECRETS).read_bytes()
    for name in ("shed", "Shed"):
        assert "--replace" in command(*provision, name, status=2).stderr
    command("host", "pair", "shed", "shed.local", KeyPair().public, "--state", tmp_path / "state", status=2)
    assert (paired(tmp_path / "state"), (tmp_path / card.SECRETS).read_bytes()) == first
    command(*provision, "shed", "--replace")
    assert paired(tmp_path / "state") != first[0]


def test_teaching_from_a_second_folder_keeps_the_first_ones_classes(shown, tmp_path):
    for label in ("mug", "horse"):
        (tmp_path / label).mkdir()
        (tmp_path / label / label).symlink_to(shown / "classes" / label)
        command("teach", tmp_path / label, "--label", label, "--state", tmp_path / "state")
    assert occam.load_model(tmp_path / "state/models/job.occam").labels == ["horse", "mug"]


def test_an_agent_stops_when_one_of_its_threads_does(tmp_path):
    with serving(tmp_path / "rig") as rig, open_agent(HostConfig([FollowedRig(rig.endpoint)]), tmp_path) as agent:
        agent.threads.append(SupervisedThread("page", lambda: 1 / 0))
        agent.threads[-1].join()
        with pytest.raises(occam.OccamError, match=r"page thread.*ZeroDivisionError"):
            next(agent.answers())


def test_a_bad_capture_shows_in_the_status_the_metrics_and_the_list_of_rigs(shown, tmp_path, device, agent):
    stack = occam.read_stack(shown / "new/000")
    occam.write_stack(altered(stack, lambda frame, _: frame // 64), tmp_path / "capped/000")
    with device("--replay", tmp_path / "capped") as (_, endpoint), agent(endpoint) as (_, page):

        def get(path):
            return urllib.request.urlopen(page + path).read().decode()

        until(lambda: "too_dark" in json.loads(get("api/rigs"))[0]["quality"])
        assert f'occam_quality{{flag="too_dark",rig="{endpoint}"}} 1.0' in get("metrics")
        assert "cap off the lens" in command("rig", "status", endpoint, status=1).stdout
