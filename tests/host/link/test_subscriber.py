import os
import threading
import time
from contextlib import closing

import msgpack
import numpy as np
import pytest
import zmq
from machine import until
from serving import OBSERVATION, agent_answers, fill, seqs, serving, take

import occam
from occam.device.link import spool as spool_module
from occam.host.link.rigs import address_of
from occam.host.link.subscriber import Subscriber, follow
from occam.host.store.store import open_store
from occam.host.store.tags import Filter


def test_a_backlog_arrives_whole_and_in_order_and_then_live_results_follow(tmp_path):
    with serving(tmp_path, 3000) as rig, occam.subscribe(rig.endpoint, timeout=20) as results:
        assert seqs(results, 3000) == list(range(1, 3001))
        later = threading.Timer(0.1, fill, (rig.spool, 1))
        later.start()
        result = next(results)
        later.join()
    assert (result.rig, result.seq, result.source, result.observation.shape) == ("rig", 3001, "scene", (8, 8))


def test_a_viewer_skips_to_the_newest(tmp_path):
    with serving(tmp_path, 5) as rig, occam.subscribe(rig.endpoint, newest=True, timeout=20) as results:
        assert next(results).seq == 5
        fill(rig.spool, 7)
        assert next(results).seq == 12


def test_a_full_memory_drops_its_oldest_and_a_passing_reader_is_told_how_many(tmp_path, monkeypatch):
    monkeypatch.setattr(spool_module, "MEMORY_BYTES", 20 * len(OBSERVATION))
    with serving(tmp_path, 1) as rig, occam.subscribe(rig.endpoint, timeout=20) as results:
        next(results)
        fill(rig.spool, 100)
        result = next(results)
    assert result.seq > 80
    assert result.lost == result.seq - 2


def test_the_reader_may_start_first_and_outlasts_a_reflash(tmp_path, caplog):
    endpoint = f"ipc://{tmp_path}/rig"
    with closing(Subscriber(address_of(endpoint))) as subscriber:
        with pytest.raises(TimeoutError, match=f"{endpoint}: it is silent"):
            next(follow([subscriber], timeout=3.5))
        results = follow([subscriber], timeout=20)
        with serving(tmp_path / "card", 3, endpoint):
            before = take(results, 3)
        with serving(tmp_path / "new card", 5, endpoint):
            after = take(results, 5)
    assert seqs(before + after) == [1, 2, 3, 1, 2, 3, 4, 5]
    assert [result.unclean for result in before + after] == [False] * 3 + [True] + [False] * 4
    assert "a gap" in caplog.text


def test_each_of_two_agents_gets_everything_once_across_restarts_of_all_three(tmp_path):
    endpoint, first, second = f"ipc://{tmp_path}/rig", tmp_path / "first", tmp_path / "second"
    with serving(tmp_path, 9, endpoint):
        assert seqs(agent_answers(first, 4, endpoint)) == [1, 2, 3, 4]
        assert seqs(agent_answers(second, 1, endpoint)) == [1]
        assert seqs(agent_answers(first, 2, endpoint)) == [5, 6]
    with serving(tmp_path, 2, endpoint):
        agent_answers(first, 5, endpoint)
        agent_answers(second, 10, endpoint)
    for state in (first, second):
        with open_store(state, create=False) as store:
            answers = [stored.answer for stored in store.stored(Filter())]
        assert seqs(answers) == [*range(1, 10), 1, 2]
        assert not any(answer.lost or answer.unclean for answer in answers)


def test_an_agent_that_ends_acknowledges_what_it_stored_and_no_more(tmp_path):
    with serving(tmp_path, 9) as rig:
        agent_answers(tmp_path / "host", 4, rig.endpoint)
        until(lambda: list(rig.spool.backlogs().values()) == [5])


def test_a_silent_rig_does_not_hold_up_another(tmp_path):
    with serving(tmp_path, 3) as rig, occam.subscribe(f"ipc://{tmp_path}/nobody", rig.endpoint, timeout=20) as results:
        assert seqs(results, 3) == [1, 2, 3]


def test_a_hundred_reconnections_leak_no_descriptors(tmp_path):
    with serving(tmp_path, 1) as rig:
        before = len(os.listdir("/dev/fd"))  # noqa: PTH208
        for _ in range(100):
            with occam.subscribe(rig.endpoint, timeout=20) as results:
                assert next(results).seq == 1
        assert len(os.listdir("/dev/fd")) < before + 20  # noqa: PTH208


def test_a_damaged_observation_is_one_error_and_the_cursor_moves_on(tmp_path):
    with serving(tmp_path) as rig:
        fill(fill(rig.spool, 1, OBSERVATION[:50]), 1)
        (torn,), (whole,) = (agent_answers(tmp_path / "host", 1, rig.endpoint) for _ in range(2))
    assert ("damaged" in torn.errors[0], whole.seq, whole.errors) == (True, 2, [])


@pytest.mark.parametrize(("wrong_by_s", "clock"), [(0, "rig"), (-(10**9), "corrected"), (3600, "corrected")])
def test_a_wrong_clock_is_corrected(tmp_path, wrong_by_s, clock):
    with serving(tmp_path) as rig:
        before = time.time_ns()
        fill(rig.spool, 1, wrong_by_s=wrong_by_s)
        (answer,) = agent_answers(tmp_path / "host", 1, rig.endpoint)
    assert answer.clock == clock
    assert before <= answer.utc_ns <= time.time_ns()


def test_a_time_from_before_a_reboot_is_uncertain_unless_the_clock_was_set(tmp_path, monkeypatch):
    endpoint = f"ipc://{tmp_path}/rig"
    with serving(tmp_path, 1, endpoint) as rig:
        agent_answers(tmp_path / "host", 1, endpoint)
        for synced in (False, True):
            monkeypatch.setattr(spool_module, "clock_is_synced", lambda synced=synced: synced)
            fill(rig.spool, 1)
    monkeypatch.setattr(spool_module, "_BOOT_ID", tmp_path / "none")
    with serving(tmp_path, 0, endpoint):
        assert [answer.clock for answer in agent_answers(tmp_path / "host", 2, endpoint)] == ["uncertain", "rig"]


def test_any_bad_request_is_refused_with_its_reason_and_the_next_is_served(tmp_path):
    with serving(tmp_path, 1) as rig, zmq.Context.instance().socket(zmq.REQ) as socket:
        socket.rcvtimeo, socket.linger = 20_000, 0
        socket.connect(rig.endpoint)

        def ask(content):
            socket.send(content)
            return msgpack.unpackb(socket.recv())

        assert "damaged" in ask(b"\xc1")["refusal"]
        assert "damaged" in ask(b"\x91" * 4000)["refusal"]
        assert "version 2" in ask(msgpack.packb({"type": "fetch", "version": 2}))["refusal"]
        assert "wait_ms" in ask(msgpack.packb({"type": "fetch", "version": 1, "wait_ms": -1}))["refusal"]
        random, after = np.random.default_rng(0), {"epoch": rig.spool.epoch, "seq": 0}
        fetch = {"type": "fetch", "version": 1, "wait_ms": 0, "after": after, "agent": "a", "max_bytes": 99}
        for request in [fetch, {"type": "chunk", "version": 1, "id": "a", "offset": 7}] * 300:
            content = np.frombuffer(msgpack.packb(request), np.uint8).copy()
            content[random.integers(len(content))] = random.integers(256)
            assert ask(content.tobytes())["version"] == 1
        assert ask(msgpack.packb({"type": "fetch", "version": 1}))["results"][0]["observation"] == OBSERVATION


def test_a_port_in_use_is_explained(tmp_path):
    with serving(tmp_path) as rig, pytest.raises(occam.OccamError, match="cannot listen"):
        serving(tmp_path / "other", 0, rig.endpoint).__enter__()


def test_from_now_leaves_out_what_came_before_the_block(tmp_path):
    with serving(tmp_path, 5) as rig, occam.subscribe(rig.endpoint, from_now=True, timeout=30) as results:
        fill(rig.spool, 2)
        assert seqs(results, 2) == [6, 7]
