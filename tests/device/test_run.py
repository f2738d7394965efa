import threading

import pytest
from helpers import disc, photograph

import occam
from occam.device.run import run
from occam.device.sources import Shot
from occam.device.spool import Spool
from occam.shared.observe_settings import ObserveSettings
from occam.shared.protocol import Fetch


def test_results_keep_their_order_and_their_own_pixels_though_trays_are_reused():
    def shot(radius):
        def capture(tray):
            if radius == 50:
                raise occam.OccamError("no frame")
            return photograph(disc(radius=radius), tray=tray)

        return Shot(str(radius), capture)

    spool, radii = Spool(), range(20, 100, 5)
    assert run(map(shot, radii), ObserveSettings(), spool, lambda: None, None) == len(radii)
    for radius, entry in zip(radii, spool.read(Fetch(1)), strict=True):
        assert (entry.source, entry.error) == (str(radius), "no frame" if radius == 50 else None)
        if entry.observation:
            points = occam.Observation.from_bytes(entry.observation).contours.points
            assert points[:, 0].max() - 160 == pytest.approx(radius, abs=1)


def test_a_result_is_sent_while_the_next_capture_is_under_way():
    sent, stack = threading.Event(), photograph(disc())

    def wait_for_the_first(_):
        assert sent.wait(60)
        return stack

    assert (
        run([Shot("a", lambda _: stack), Shot("b", wait_for_the_first)], ObserveSettings(), Spool(), sent.set, None)
        == 2
    )
