"""Rigs that dial their hosts, on loopback. isolated/nat.py puts a real router between them."""

import json
import subprocess

import pytest
import zmq
from cell import agent_for, rig_in
from helpers import OCCAM
from helpers import occam as command
from machine import free_port, until
from serving import agent_answers, dialling, fill, seqs, serving

import occam
from occam.device.config import DialConfig, example_text
from occam.device.link.dialling import DialledLine
from occam.host.link import rigs
from occam.host.link.connection import Connection
from occam.host.link.pace import Pace
from occam.shared.compute.processes import running
from occam.shared.link import protocol
from occam.shared.link.endpoints import listening_socket
from occam.shared.link.keys import HOST_KEY, KeyPair


@pytest.fixture
def host(tmp_path):
    return tmp_path / "host"


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


@pytest.mark.slow
def test_two_hosts_each_get_everything_once_across_restarts_of_the_rig(tmp_path, host, address):
    card, other = tmp_path / "rig", tmp_path / "other"
    dials = dialling(host, card, address) + dialling(other, card, f"127.0.0.1:{free_port()}")
    with serving(card, 5, dial=dials):
        assert [seqs(agent_answers(each, 3, "far")) for each in (host, other)] == [[1, 2, 3]] * 2
    with serving(card, 2, dial=dials):
        for each in (host, other):
            answers = agent_answers(each, 4, "far")
            assert [(own.rig, own.seq, own.lost, own.unclean) for own in answers] == [
                ("far", seq, 0, False) for seq in (4, 5, 1, 2)
            ]


def test_commands_and_a_machines_triggers_reach_the_right_one_of_two_rigs(tmp_path, host, address, job_file):
    with (
        rig_in(tmp_path / "a", dial=dialling(host, tmp_path / "a", address, "a")),
        rig_in(tmp_path / "b", dial=dialling(host, tmp_path / "b", address, "b")) as second,
        agent_for(host, "a", "b", model=job_file) as running_agent,
    ):
        second.table.scene = "empty"
        answers = [running_agent.agent.station(rig).trigger(f"{rig}1") for rig in "ab"]
        assert [(each.part, each.verdict) for each in answers] == [("a1", "PASS"), ("b1", "FAIL")]
        until(lambda: second.pins["fail"])
        command("rig", "set", "b", "preview=160", "--state", host)
        assert [occam.Remote(rig, state=host).status().changes for rig in "ab"] == [[], ["preview=160"]]
        assert occam.Remote("a", state=host).stack().shape == (360, 480)


def test_a_trigger_for_a_rig_that_is_away_is_an_error_at_once_and_never_fires_later(tmp_path, host, address, job_file):
    dials = dialling(host, tmp_path / "rig", address)
    with rig_in(tmp_path / "rig", dial=dials), agent_for(host, "far", model=job_file) as running_agent:
        station = running_agent.agent.station("far")
        until(lambda: station.trigger().verdict == "PASS")
    with pytest.raises(occam.OccamError, match="has not dialled in"):
        occam.Remote("far", state=host, timeout=1.5).trigger()
    with rig_in(tmp_path / "rig", dial=dials):
        assert occam.Remote("far", state=host).trigger("next").seq == 1


@pytest.mark.slow
def test_a_reader_takes_over_the_port_from_a_program_that_ends(tmp_path, host, address):
    with serving(tmp_path / "rig", 1, dial=dialling(host, tmp_path / "rig", address)) as rig:
        arguments = "host", "run", "--state", host, "--web", "off", "--json"
        with running(*OCCAM, *arguments, stdout=subprocess.PIPE) as agent:
            assert json.loads(agent.stdout.readline())["seq"] == 1
            with occam.subscribe("far", state=host, timeout=30) as results:
                assert next(results).seq == 1
                agent.kill()
                agent.wait()
                fill(rig.spool, 2)
                assert seqs(results, 2) == [2, 3]


def test_only_a_paired_rig_gets_in_and_only_an_allowed_host_is_served(tmp_path, host, address):
    dials = dialling(host, tmp_path / "rig", address)
    remote = occam.Remote("far", state=host, timeout=2)
    with serving(tmp_path / "stranger", dial=dials) as stranger:
        stranger.authorized_keys.allow(dials[0].key)
        with pytest.raises(occam.OccamError, match="has not dialled in"):
            remote.status()
    with serving(tmp_path / "rig", 1, dial=dials) as rig:
        agent_answers(host, 1, "far")
        rig.authorized_keys.revoke("host")
        with pytest.raises(occam.OccamError, match="revoked"):
            remote.status()
        until(lambda: not rig.spool.backlogs())


@pytest.mark.slow
def test_a_rig_that_was_turned_away_or_met_another_server_goes_on_dialling(tmp_path, host, address, monkeypatch):
    monkeypatch.setattr("occam.device.link.dialling._AFRESH_AFTER_S", 1)
    dials = dialling(host, tmp_path / "rig", address)
    remote, pairings = occam.Remote("far", state=host, timeout=2), (host / rigs.PAIRINGS).read_text()
    rigs.forget(host, "far")
    with listening_socket(address) as portal, serving(tmp_path / "rig", dial=dials):
        for _ in range(2):
            with portal.accept()[0] as caller:
                caller.sendall(b"HTTP/1.1 302 Found\r\n" * 9)
                caller.recv(99)
        portal.close()
        with pytest.raises(occam.OccamError, match="has not dialled in"):
            remote.status()
        (host / rigs.PAIRINGS).write_text(pairings)
        assert occam.Remote("far", state=host).status().results == 0


def test_a_paired_rig_cannot_command_another(tmp_path, host, address):
    rigs.pair(host, "other", address, (keys := KeyPair()).public, dials=True)
    with rig_in(tmp_path / "rig", dial=(dials := dialling(host, tmp_path / "rig", address))), zmq.Context() as context:
        remote = occam.Remote("far", state=host)
        remote.status()
        with Connection(remote.address) as borrowed:
            borrowed.socket, own = DialledLine(context, dials[0], keys, protocol.FOR_COMMANDS).socket, borrowed.socket
            assert borrowed.socket.poll(10_000, zmq.POLLOUT)
            borrowed.send(protocol.Trigger(protocol.VERSION, "theirs"))
            assert not borrowed.socket.poll(500)
            borrowed.socket.close(0)
            borrowed.socket = own
        assert remote.trigger().seq == 1


def test_a_rig_with_a_bad_configuration_still_dials_to_say_so(tmp_path, host, address, device):
    key = dialling(host, tmp_path / "rig", address)[0].key
    table = f'[[dial]]\naddress = "{address}"\nkey = "{key.upper()}"\n'
    (tmp_path / "rig.toml").write_text(example_text().replace("max_duty", "max_dutty") + table)
    with device("--config", tmp_path / "rig.toml", "--unattended"):
        assert "max_dutty" in command("rig", "status", "--state", host, status=1).stdout


@pytest.mark.parametrize("address", ["*", "host:*", "host:0", "ipc://host", "http://host", ""])
def test_an_address_that_cannot_be_dialled_is_refused(address, host):
    with pytest.raises(occam.OccamError):
        DialConfig(address, KeyPair().public)
    command("host", "pair", "far", address, KeyPair().public, "--dials", "--state", host, status=2)
    assert not (host / HOST_KEY).exists()


@pytest.mark.parametrize(("bytes_a_second", "far", "thin"), [(8e3, True, True), (8e3, False, True), (1e6, True, False)])
def test_a_link_is_thin_only_if_it_is_slow_and_only_while_it_is_behind(bytes_a_second, far, thin):
    pace, backlog, seen = Pace(far=far), 2000, set()
    while backlog:
        count = min(max(pace.max_bytes // 12_000, 1), backlog)
        if (took_s := 0.6 + 12_000 * count / bytes_a_second) > pace.patience_s + pace.wait_ms / 1000:
            pace.timed_out()
            continue
        pace.replied(took_s, [12_000] * count, backlog := backlog - count)
        seen.add(pace.is_thin)
    assert (True in seen, pace.is_thin) == (thin, False)
