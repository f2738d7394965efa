"""A real device and agent, with keys, through kills, partitions, a stalled host, a slow link and a full disk.

OCCAM_FAULT_RESULTS is how many results must be stored; `make fault-test` asks for 20,000.
"""

import itertools
import os
import signal
import socket
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import OCCAM, disc, photograph, ring
from machine import stuff, until

import occam
from occam.device.link.authorized_keys import AuthorizedKeys
from occam.host.link import rigs
from occam.host.store.store import open_store
from occam.host.store.tags import Filter
from occam.shared.link.keys import HOST_KEY, KeyPair

RESULTS = int(os.environ.get("OCCAM_FAULT_RESULTS", 1500))
RIG_PORT, LINK_PORT, SLOW_BYTES_A_SECOND = 5570, 5571, 250_000


class Link:
    """Forwards connections. Across a partition they stay open and carry nothing, as on a real network."""

    def __init__(self):
        self.cut = self.slow = False
        threading.Thread(
            target=self._accept, args=(socket.create_server(("127.0.0.1", LINK_PORT)),), daemon=True
        ).start()

    def _accept(self, listener):
        while near := listener.accept()[0]:
            try:
                far = socket.create_connection(("127.0.0.1", RIG_PORT))
            except OSError:
                near.close()
                continue
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target):
        with suppress(OSError), source:
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while content := source.recv(8192):
                while self.cut:
                    time.sleep(0.05)
                time.sleep(self.slow * len(content) / SLOW_BYTES_A_SECOND)
                target.sendall(content)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


class Program:
    def __init__(self, *arguments):
        self._command = [*OCCAM, *map(str, arguments)]
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)

    def end(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.wait()

    def restart(self, how):
        self.end(how)
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)

    def footprint(self):
        """Megabytes, and descriptors."""
        own = Path(f"/proc/{self.process.pid}")
        return int((own / "statm").read_text().split()[1]) * 4096 / 1e6, len(list((own / "fd").iterdir()))


@pytest.mark.timeout(1800)
def test_nothing_is_doubled_reordered_or_lost_in_silence_and_nothing_grows(tmp_path):
    card, host, link = tmp_path / "card", tmp_path / "host", Link()
    card.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24M", "none", card], check=True)
    occam.write_stack(photograph(disc((96, 128), (64, 48), 30), [ring(4, 30)]), tmp_path / "stacks/a")
    AuthorizedKeys(card).allow(KeyPair.at(host / HOST_KEY).public)
    rigs.pair(host, "rig", f"127.0.0.1:{LINK_PORT}", AuthorizedKeys(card).keys.public)
    replay = "--replay", tmp_path / "stacks", "--count", 10**9, "--rate", 100, "--set", "features.count=48"
    device = Program("device", "run", *replay, "--listen", f"tcp://*:{RIG_PORT}", "--state", card)
    agent, remote, endings = Program("host", "run", "--state", host, "--json"), occam.Remote("rig", state=host), []

    def stored():
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"file:{host}/results.sqlite?mode=ro", uri=True)) as store,
        ):
            return store.execute("SELECT count(*) FROM answers").fetchone()[0]
        return 0

    def more(count):
        goal = stored() + count
        until(lambda: stored() >= goal or agent.process.poll() is not None or device.process.poll() is not None, 300)
        assert (agent.process.returncode, device.process.returncode) == (None, None)

    def caught_up():
        with suppress(occam.OccamError):
            status = remote.status()
            return status.results and max(status.backlogs.values()) < 20 and status

    def stop_the_rig(how):
        endings.append((how, until(caught_up, 300).results))
        device.restart(how)

    def for_a_while(name, seconds):
        setattr(link, name, True)
        time.sleep(seconds)
        setattr(link, name, False)

    def stall():
        agent.process.send_signal(signal.SIGSTOP)
        time.sleep(2)
        agent.process.send_signal(signal.SIGCONT)

    def kill_the_rig_behind_a_partition(disk_full):
        endings.append((signal.SIGKILL, until(caught_up, 300).results))
        link.cut = True
        if disk_full:
            stuff(card / "hog")
        time.sleep(2)
        device.restart(signal.SIGKILL)
        link.cut = False
        until(caught_up, 300)
        (card / "hog").unlink(missing_ok=True)

    mild = [stall, lambda: for_a_while("cut", 3.5), lambda: for_a_while("slow", 4)]
    harsh = [
        lambda: agent.restart(signal.SIGKILL),
        lambda: stop_the_rig(signal.SIGKILL),
        lambda: stop_the_rig(signal.SIGTERM),
    ]
    harsh += [lambda full=full: kill_the_rig_behind_a_partition(full) for full in (False, True)]
    random, footprints = np.random.default_rng(0), []
    try:
        while stored() < RESULTS / 2:
            for fault in random.permutation(mild + harsh):
                more(int(random.integers(20, 80)))
                fault()
        # Nothing is killed in the second half, so that a leak would show.
        for fault in itertools.cycle(mild):
            until(caught_up, 300)
            footprints.append([device.footprint(), agent.footprint()])
            if stored() >= RESULTS and len(footprints) > 3:
                break
            fault()
            more(RESULTS // 20)
        remote.set("capture.mode=command")
        last = remote.trigger()
        until(lambda: not any(remote.status().backlogs.values()))
    finally:
        device.end()
        agent.end()

    with open_store(host, create=False) as store:
        answers = [each.answer for each in store.stored(Filter())]
    runs = [list(run) for _, run in itertools.groupby(answers, lambda answer: answer.epoch)]
    assert len(runs) == len({answer.epoch for answer in answers}) == len(endings) + 1
    assert (answers[0].seq, answers[-1].epoch, answers[-1].seq) == (1, last.epoch, last.seq)
    assert not any(answer.errors for answer in answers)
    for run in runs:
        assert all(answer.seq == before.seq + 1 + answer.lost for before, answer in itertools.pairwise(run))
    for (how, made), (run, following) in zip(endings, itertools.pairwise(runs), strict=True):
        assert following[0].unclean == (how == signal.SIGKILL)
        assert following[0].lost >= following[0].seq - 1
        assert run[-1].seq >= made - 20 * (how == signal.SIGKILL)
    (rig_mb, rig_files), (host_mb, host_files) = np.subtract(footprints[-1], footprints[len(footprints) // 2])
    print(f"{len(answers)} results in {len(runs)} runs, {sum(a.lost for a in answers)} reported lost; {footprints}")
    assert max(rig_mb, host_mb) < 20
    assert max(rig_files, host_files) <= 3
