import shlex
import stat
import threading

import msgpack
import pytest
import zmq
from helpers import lines
from helpers import occam as command
from machine import free_port, until
from serving import WITH_KEYS, agent_answers, fill, seqs, serving

import occam
from occam.host.link import rigs
from occam.shared.link.keys import HOST_KEY, KeyPair


@pytest.fixture
def rig(tmp_path):
    """With one result, and remembered by the host in `tmp_path`, which it does not yet allow."""
    with serving(tmp_path / "rig", 1, WITH_KEYS) as rig:
        rigs.pair(tmp_path, "shed", rig.endpoint, rig.authorized_keys.keys.public)
        rig.host_key = KeyPair.at(tmp_path / HOST_KEY).public
        rig.status = lambda: occam.Remote("shed", state=tmp_path).status()
        yield rig


def test_pairing_is_one_pasted_command_on_each_side(tmp_path, device, shown):
    refusal = command(
        "device", "run", "--simulate", "--listen", WITH_KEYS, "--state", tmp_path / "rig", status=2
    ).stderr
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    on_host = refusal.partition("run: occam ")[2].replace("NAME", "shed").replace("ADDRESS", endpoint)
    on_rig = command(*shlex.split(on_host), "--state", tmp_path / "host").stdout
    command(*shlex.split(on_rig)[1:], "--name", "laptop", "--state", tmp_path / "rig")
    with device("--replay", shown / "new", listen=endpoint.replace("127.0.0.1", "lo")):
        answers = lines(command("host", "run", "--web", "off", "--state", tmp_path / "host", "--count", 2, "--json"))
        assert [(answer["rig"], answer["seq"]) for answer in answers] == [("shed", 1), ("shed", 2)]
        command("device", "revoke", "laptop", "--state", tmp_path / "rig")
        assert "refuses this host's key" in command("rig", "status", "--state", tmp_path / "host", status=1).stdout
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("*/*.key")] == [0o600] * 2


def test_an_unknown_key_gets_nothing_and_learns_the_command_that_lets_it_in(rig, tmp_path):
    with pytest.raises(occam.OccamError, match=f"occam device allow {rig.host_key}"):
        rig.status()
    with occam.subscribe("shed", state=tmp_path, timeout=3.5) as results, pytest.raises(TimeoutError, match="refuses"):
        next(results)
    rig.authorized_keys.allow(rig.host_key)
    assert seqs(agent_answers(tmp_path, 1, "shed")) == [1]


def test_a_plain_text_client_gets_nothing(rig, tmp_path):
    rig.authorized_keys.allow(rig.host_key)
    with pytest.raises(occam.OccamError, match="only paired hosts"):
        occam.Remote(rig.endpoint, state=tmp_path / "stranger").status()


def test_a_changed_rig_key_has_its_own_message(rig, tmp_path):
    rig.authorized_keys.allow(rig.host_key)
    rigs.pair(tmp_path, "shed", rig.endpoint, KeyPair().public)
    with pytest.raises(occam.OccamError, match="its key has changed"):
        rig.status()


def test_revoking_stops_a_request_that_is_already_waiting_and_the_spooling(rig, tmp_path):
    rig.authorized_keys.allow(rig.host_key)
    agent_answers(tmp_path, 1, "shed")
    with occam.subscribe("shed", state=tmp_path, timeout=4) as results:
        next(results)
        later = threading.Timer(0.3, lambda: (rig.authorized_keys.revoke(rig.host_key), fill(rig.spool, 1)))
        later.start()
        with pytest.raises(TimeoutError, match=r"revoked|refuses"):
            next(results)
    until(lambda: not rig.spool.backlogs())


@pytest.mark.parametrize("failure", ["unreadable", "raises"])
def test_when_the_check_itself_fails_nobody_gets_in_and_the_rig_recovers(rig, tmp_path, monkeypatch, failure):
    rig.authorized_keys.allow(rig.host_key)
    if failure == "raises":
        monkeypatch.setattr(rig.authorized_keys, "admits", lambda _: 1 / 0)
    else:
        (tmp_path / "rig/allowed_keys").write_bytes(b"\xff" + rig.host_key.encode())
    for remote in (occam.Remote("shed", state=tmp_path), occam.Remote(rig.endpoint, state=tmp_path / "stranger")):
        with pytest.raises(occam.OccamError, match=r"refuses|only paired"):
            remote.status()
    monkeypatch.undo()
    (tmp_path / "rig/allowed_keys").write_text(rig.host_key)
    assert rig.status().versions["occam"]


def test_another_version_of_the_protocol_has_its_own_message():
    with zmq.Context.instance().socket(zmq.ROUTER) as newer:
        port = newer.bind_to_random_port("tcp://127.0.0.1")
        answering = threading.Thread(
            target=lambda: newer.send_multipart([newer.recv_multipart()[0], msgpack.packb({"version": 2})])
        )
        answering.start()
        with pytest.raises(occam.OccamError, match=r"version 2.*upgrade the older side"):
            occam.Remote(f"127.0.0.1:{port}").status()
        answering.join()


@pytest.mark.parametrize("endpoint", ["tcp://0.0.0.0:5570", "tcp://*:5570", "tcp://eth0:5570", "rig.example"])
def test_beyond_loopback_a_host_needs_a_pairing(endpoint):
    with pytest.raises(occam.OccamError, match="not a paired rig"):
        rigs.address_of(endpoint)
