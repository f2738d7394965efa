import subprocess
from contextlib import closing

from machine import stuff
from serving import fill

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
