import shutil
import sqlite3
from contextlib import closing

import pytest
from serving import fill

from occam.device.config import SpoolConfig
from occam.device.link import spool as spool_module
from occam.device.link.spool import Spool
from occam.shared.link.protocol import Cursor, Fetch

BULKY = bytes(50_000)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(spool_module, "_GRACE_NS", 0)
    return tmp_path / "spool.sqlite"


def followed(path, **config):
    spool = Spool(path, SpoolConfig(**config))
    spool.acknowledge("agent", None)
    return spool


def on_disk(path):
    with closing(sqlite3.connect(path)) as database:
        return [seq for (seq,) in database.execute("SELECT seq FROM results ORDER BY epoch, seq")]


def drained(spool, after):
    """Each reply's first and last seq, and its gap."""
    replies = []
    while (reply := spool.read(Fetch(1, after, agent="agent"))).results:
        replies.append((reply.results[0].seq, reply.results[-1].seq, reply.lost, reply.unclean))
        after = Cursor(reply.epoch, reply.results[-1].seq)
    return replies


def test_only_what_an_agent_has_not_fetched_is_written_and_it_goes_once_fetched(path):
    with closing(Spool(path, SpoolConfig())) as spool:
        fill(spool, 5).read(Fetch(1))
        spool.keep()
        assert on_disk(path) == []
        spool.acknowledge("agent", Cursor(spool.epoch, 5))
        fill(spool, 5).acknowledge("agent", Cursor(spool.epoch, 8))
        spool.keep()
        assert on_disk(path) == [9, 10]
        spool.acknowledge("agent", Cursor(spool.epoch, 10))
        spool.keep()
        assert on_disk(path) == []


def test_a_power_cut_keeps_what_was_synced_and_reports_the_rest(path, tmp_path_factory):
    with closing(followed(path)) as spool:
        fill(spool, 4).keep()
        fill(spool, 2)
        card = shutil.copytree(path.parent, tmp_path_factory.mktemp("card"), dirs_exist_ok=True)
    with closing(fill(Spool(card / path.name, SpoolConfig()), 3)) as again:
        assert drained(again, Cursor(spool.epoch, 1)) == [(2, 4, 0, False), (1, 3, 0, True)]


def test_past_its_cap_the_oldest_go_are_counted_and_memory_stays_small(path, monkeypatch):
    monkeypatch.setattr(spool_module, "_SPARE_MEMORY_BYTES", 200_000)
    with closing(followed(path, max_mb=1)) as spool:
        for _ in range(100):
            fill(spool, 1, BULKY).keep()
        (first, last, lost, _), *_ = replies = drained(spool, None)
        assert (lost, spool.dropped, replies[-1][1]) == (first - 1, first - 1, 100)
        assert 80 < first < 90
        assert last > first
        assert spool.disk_bytes < 1.05e6
        assert spool._tail_bytes <= 200_000


def test_an_agent_that_stays_away_expires(path):
    with closing(followed(path, expiry_days=1)) as spool:
        fill(spool, 3).keep()
        assert (spool.backlogs(), on_disk(path)) == ({"agent": 3}, [1, 2, 3])
        spool._kept_at -= 86_401
        spool.keep()
        assert (spool.backlogs(), on_disk(path)) == ({}, [])


@pytest.mark.parametrize("start", [0, 4096, 30_000])
def test_a_damaged_file_costs_only_its_results_and_never_silently(path, start):
    with closing(followed(path)) as spool:
        fill(spool, 6, BULKY)
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xa5" * 20_000)
    with closing(fill(Spool(path, SpoolConfig()), 1)) as again:
        after, accounted, unclean = Cursor(spool.epoch, 0), 0, False
        while after.epoch != again.epoch:
            reply = again.read(Fetch(1, after))
            assert all(
                entry.error or entry.observation == BULKY for entry in reply.results if reply.epoch == spool.epoch
            )
            after, unclean = Cursor(reply.epoch, reply.results[-1].seq), unclean or reply.unclean
            accounted += reply.lost + len(reply.results)
        assert unclean or accounted == 7
        again.acknowledge("agent", after)
        fill(again, 1).keep()
        assert (again.disk_error, on_disk(path)[-1]) == ("", 2)


def test_a_newer_releases_spool_is_left_whole(path):
    with closing(followed(path)) as spool:
        fill(spool, 2)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with closing(fill(followed(path), 1)) as older:
        assert "newer" in older.disk_error
        assert drained(older, None) == [(1, 1, 0, False)]
    assert on_disk(path) == [1, 2]
