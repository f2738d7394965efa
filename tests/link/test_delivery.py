import itertools
import os
import threading
from contextlib import closing

import msgpack
import numpy as np
import pytest
import zmq

import occam
from occam.device.server import Server
from occam.device.spool import Spool
from occam.host.agent import run_agent
from occam.host.answers import Models
from occam.host.store import open_store
from occam.host.subscriber import Subscriber, follow
from occam.shared.protocol import local_endpoint

ANY_PORT = "tcp://127.0.0.1:*"
OBSERVATION = occam.observe(np.eye(8, dtype=np.uint8)).to_bytes()


def fill(spool, count):
    for _ in range(count):
        spool.append("scene", observation=OBSERVATION)
    return spool


def take(results, count):
    return list(itertools.islice(results, count))


def seqs(results, count):
    return [result.seq for result in take(results, count)]


def test_a_backlog_arrives_whole_and_in_order_and_then_live_results_follow():
    spool = fill(Spool(), 3000)
    with Server(spool, ANY_PORT, "rig") as server, occam.subscribe(server.endpoint, timeout=20) as results:
        assert seqs(results, 3000) == list(range(1, 3001))
        later = threading.Timer(0.1, lambda: (fill(spool, 1), server.announce()))
        later.start()
        result = next(results)
        later.join()
    assert (result.rig, result.seq, result.source, result.observation.shape) == ("rig", 3001, "scene", (8, 8))


def test_a_viewer_skips_to_the_newest():
    spool = fill(Spool(), 5)
    with Server(spool, ANY_PORT, "rig") as server, occam.subscribe(server.endpoint, newest=True, timeout=20) as results:
        assert next(results).seq == 5
        fill(spool, 7)
        assert next(results).seq == 12


def test_a_full_spool_drops_its_oldest_and_the_reader_is_told_how_many():
    spool = fill(Spool(max_bytes=20 * len(OBSERVATION)), 1)
    with Server(spool, ANY_PORT, "rig") as server, occam.subscribe(server.endpoint, timeout=20) as results:
        next(results)
        fill(spool, 100)
        result = next(results)
    assert result.seq > 80
    assert result.lost == result.seq - 2


def test_the_reader_may_start_first_and_outlasts_the_rigs_restart(tmp_path, caplog):
    endpoint = f"ipc://{tmp_path}/rig"
    with closing(Subscriber(endpoint)) as subscriber:
        with pytest.raises(TimeoutError):
            next(follow([subscriber], timeout=3.2))
        assert f"{endpoint} is silent" in caplog.text
        results = follow([subscriber], timeout=20)
        with Server(fill(Spool(), 3), endpoint, "rig"):
            before = take(results, 3)
        with Server(fill(Spool(), 5), endpoint, "rig"):
            after = take(results, 5)
    assert [result.seq for result in before + after] == [1, 2, 3, 1, 2, 3, 4, 5]
    assert before[0].epoch != after[0].epoch


def test_a_restarted_agent_goes_on_where_it_stopped(tmp_path):
    with Server(fill(Spool(), 9), ANY_PORT, "rig") as server:
        for expected in ([1, 2, 3, 4], [5, 6, 7, 8, 9]):
            with closing(run_agent([server.endpoint], Models({}), tmp_path)) as answers:
                assert seqs(answers, len(expected)) == expected
    with open_store(tmp_path, create=False) as store:
        assert seqs(store.answers(), 99) == list(range(1, 10))


def test_a_silent_rig_does_not_hold_up_another(tmp_path):
    with (
        Server(fill(Spool(), 3), ANY_PORT, "rig") as server,
        occam.subscribe(f"ipc://{tmp_path}/nobody", server.endpoint, timeout=20) as results,
    ):
        assert seqs(results, 3) == [1, 2, 3]


def test_a_hundred_reconnections_leak_no_descriptors():
    with Server(fill(Spool(), 1), ANY_PORT, "rig") as server:
        before = len(os.listdir("/dev/fd"))  # noqa: PTH208
        for _ in range(100):
            with occam.subscribe(server.endpoint, timeout=20) as results:
                assert next(results).seq == 1
        assert len(os.listdir("/dev/fd")) < before + 20  # noqa: PTH208


def test_a_damaged_observation_is_one_error_and_the_next_arrives():
    spool = Spool()
    spool.append("torn", observation=OBSERVATION[:50])
    with Server(fill(spool, 1), ANY_PORT, "rig") as server, occam.subscribe(server.endpoint, timeout=20) as results:
        torn, whole = take(results, 2)
    assert torn.observation is None
    assert "damaged" in torn.error
    assert whole.observation.shape == (8, 8)


def test_a_bad_request_is_refused_with_its_reason_and_the_next_is_served():
    with Server(fill(Spool(), 1), ANY_PORT, "rig") as server, zmq.Context.instance().socket(zmq.REQ) as socket:
        socket.rcvtimeo, socket.linger = 20_000, 0
        socket.connect(server.endpoint)

        def ask(content):
            socket.send(content)
            return msgpack.unpackb(socket.recv())

        assert "damaged" in ask(b"\xc1")["refusal"]
        assert "version 2" in ask(msgpack.packb({"type": "fetch", "version": 2}))["refusal"]
        assert "wait_ms" in ask(msgpack.packb({"type": "fetch", "version": 1, "wait_ms": -1}))["refusal"]
        assert ask(msgpack.packb({"type": "fetch", "version": 1}))["results"][0]["observation"] == OBSERVATION


def test_a_port_in_use_is_explained():
    with Server(Spool(), ANY_PORT, "rig") as server, pytest.raises(occam.OccamError, match="cannot listen"):
        Server(Spool(), server.endpoint, "other")


@pytest.mark.parametrize("endpoint", ["tcp://0.0.0.0:5570", "tcp://*:5570", "tcp://eth0:5570", "rig.example:5570"])
def test_only_loopback_is_allowed(endpoint):
    with pytest.raises(occam.OccamError, match="not loopback"):
        local_endpoint(endpoint)
