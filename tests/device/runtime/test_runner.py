import itertools
import sys
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from fakes.rpi_gpio import RpiGpio
from helpers import disc, photograph, ring
from machine import until

import occam
from occam.device.capture.sequencer import FrameBuffer
from occam.device.config import SpoolConfig
from occam.device.flash_controller.rpi_gpio_pins import RpiGpioInput
from occam.device.link.spool import Spool
from occam.device.runtime.recorder import Recorder
from occam.device.runtime.runner import Runner
from occam.device.runtime.sources import Replay
from occam.device.runtime.triggers import Edge, PendingCommand, debounced
from occam.device.settings import CaptureSettings, RigSettings, SettingsOverrides
from occam.shared.link.protocol import Change, Fetch


class Discs:
    """A source of discs with these radii. At radius 50 the capture fails."""

    ready_at, discarded = 0.0, Counter()

    def __init__(self, radii):
        self._radii, self._radius = iter(radii), 30
        self.retry_now = lambda: None

    def advance(self, settings):
        self._radius = next(self._radii)
        return str(self._radius)

    def capture(self, settings, buffer):
        if self._radius == 50 or settings.gain_db > 40:
            raise occam.OccamError("no frame")
        return photograph(disc(radius=self._radius), buffer=buffer)


@pytest.fixture
def spool(tmp_path):
    with closing(Spool(tmp_path / "spool", SpoolConfig())) as spool:
        yield spool


@pytest.fixture
def runner_for(spool, tmp_path):
    def make(source, *changes):
        overrides = SettingsOverrides.load(
            tmp_path / "changes", RigSettings(), lambda _: None, ["capture.rate=0", *changes]
        )
        return Runner(source, overrides, spool, Recorder(tmp_path / "recordings"))

    return make


def results(runner, spool, steps):
    for _ in range(steps):
        runner.step()
    runner.finish()
    return spool.read(Fetch(1)).results


def test_results_keep_their_order_and_their_own_pixels_though_trays_are_reused(runner_for, spool):
    radii = range(20, 100, 5)
    for radius, entry in zip(radii, results(runner_for(Discs(radii)), spool, len(radii)), strict=True):
        assert (entry.source, entry.error) == (str(radius), "no frame" if radius == 50 else None)
        if entry.observation:
            points = occam.Observation.from_bytes(entry.observation).contours.points
            assert points[:, 0].max() - 160 == pytest.approx(radius, abs=1)


def test_a_result_is_sent_while_the_next_capture_is_under_way(runner_for, spool):
    sent = threading.Event()
    spool.on_append = sent.set
    radii = (30 if index == 0 or sent.wait(60) else 50 for index in range(2))
    assert [entry.error for entry in results(runner_for(Discs(radii)), spool, 2)] == [None, None]


def test_every_edge_gets_one_result_after_settling_and_a_late_one_is_a_failure_in_its_place(runner_for, spool):
    runner, now = runner_for(Discs([20, 30, 50, 40]), "capture.mode=input", "capture.late_ms=30000"), time.monotonic()
    for at in (now, now - 60, now, now):
        runner.triggers.put(Edge(at))
    entries = results(runner, spool, 5)
    assert [entry.error and entry.error[:14] for entry in entries] == [None, "the rig was no", "no frame", None]
    assert entries[0].monotonic_ns / 1e9 >= now + 0.1


def test_bounces_and_spikes_make_no_extra_edges():
    pressed = [(1.000, True), (1.001, False), (1.002, True), (1.5, False), (1.501, True), (1.502, False)]
    changes = iter([*pressed, (2.0, True), (2.001, False), (3.0, True)])
    pin = SimpleNamespace(next_change=lambda _: next(changes, None))
    assert [edge.at for edge in itertools.islice(debounced(pin, True, lambda: 0.01), 20) if edge] == [1.002, 3.0]


def test_presses_on_an_active_low_pin_become_results(runner_for, spool, monkeypatch):
    monkeypatch.setitem(sys.modules, "RPi.GPIO", gpio := RpiGpio())
    runner, stop = runner_for(Discs([20, 30, 40]), "capture.mode=input", "capture.late_ms=60000"), threading.Event()
    with closing(RpiGpioInput(4, pull_up=True)) as pin, ThreadPoolExecutor(1) as pool:
        watching = pool.submit(runner.triggers.watch, pin, False, lambda: runner.overrides.current.capture, stop)
        for high in (False, True) * 2:
            gpio.drive(4, high)
            time.sleep(0.05)
        until(lambda: runner.step() or runner.stats.results == 2)
        stop.set()
        watching.result()
    assert [entry.source for entry in results(runner, spool, 1)] == ["20", "30"]


def test_on_change_a_scene_is_sent_once_when_it_has_come_to_rest(runner_for, spool):
    radii = [30, 30, 30, 40, 60, 70, 70, 70, 30, 30]
    entries = results(runner_for(Discs(radii), "capture.mode=change"), spool, len(radii))
    assert [entry.source for entry in entries] == ["30", "70", "30"]


def test_recordings_stay_under_their_cap_and_the_newest_replay(runner_for, spool, tmp_path):
    (tmp_path / "recordings/mine").mkdir(parents=True)
    results(runner_for(Discs(range(20, 44, 3)), "capture.record_mb=0.6"), spool, 8)
    *kept, mine = sorted((tmp_path / "recordings").iterdir())
    assert (mine.name, kept[-1].name) == ("mine", "000000008")
    assert 0.3e6 < sum(file.stat().st_size for folder in kept for file in folder.iterdir()) <= 0.6e6
    assert occam.find_contours(occam.read_stack(kept[-1])).points[:, 0].max() == pytest.approx(160 + 41, abs=1)


def test_a_change_lasts_unless_capture_then_fails_and_makes_no_result(runner_for, spool):
    runner, outcomes = runner_for(Discs([]), "capture.mode=command"), [Future() for _ in range(3)]
    for outcome, change in zip(outcomes, ["preview=64", "capture.gain_db=45", "previw=1"], strict=True):
        runner.triggers.put(PendingCommand(Change(1, change, (change,)), outcome))
    assert results(runner, spool, 3) == []
    assert outcomes[0].result() is None
    assert "undone" in str(outcomes[1].exception())
    assert "did you mean preview" in str(outcomes[2].exception())
    assert runner_for(None).overrides.changes == runner.overrides.changes == ["preview=64"]
    assert runner_for(None, "preview=32").overrides.current.preview == 32


def test_replay_gives_every_frame_as_saved(tmp_path):
    saved = photograph(disc(), [ring(3, 30, 200), ring(5, 12)])
    occam.write_stack(saved, tmp_path / "stack")
    replayed = Replay(tmp_path).capture(CaptureSettings(), FrameBuffer())
    assert replayed.flashes == saved.flashes
    assert np.array_equal(replayed.frames, saved.frames)
    assert np.array_equal(replayed.ambient, saved.ambient)
    assert replayed.capture.utc_ns == pytest.approx(time.time_ns(), abs=60e9)


def test_any_exception_of_a_driver_costs_one_result(runner_for, spool):
    source = Discs([20, "a driver's fault", 40])
    assert [bool(entry.error) for entry in results(runner_for(source), spool, 3)] == [False, True, False]
