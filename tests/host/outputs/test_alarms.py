import json
import queue
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

import cv2
import msgspec
import numpy as np
import paho.mqtt.client as mqtt
import pytest
import worktop
from cell import agent_for, rig_in
from helpers import lines, printed
from helpers import occam as command
from machine import ROOT, free_port, program, until
from serving import agent_answers, serving
from web_client import ask

import occam
from occam.device.runtime.wear import WearGauge
from occam.host.job.answer import Answer
from occam.host.models.findings import SceneObject
from occam.host.outputs.alarms.book import BOOK, AlarmBook, Tally
from occam.host.outputs.alarms.camera_shift import camera_shift
from occam.host.outputs.alarms.outlets import Webhook
from occam.host.outputs.alarms.rates import RisingRate
from occam.host.outputs.alarms.watch import RigWatch
from occam.host.outputs.mqtt import MqttConfig
from occam.shared.compute.processes import running
from occam.shared.link.protocol import Status

WELL = msgspec.convert(
    dict.fromkeys(["uptime_s", "rate_hz", "results", "failed", "spool_mb", "dropped", "rings"], 1)
    | {"versions": {}, "discarded": {}, "backlogs": {}}
    | {"problems": [], "scenes": [], "changes": [], "clock_synced": True, "exposure_us": None, "throttled": False}
    | {"temperature_c": 55, "disk_free_mb": 9000, "spool_limit_mb": 2000, "settings": {"capture.mode": "input"}},
    Status,
)
TABLE = cv2.resize(np.random.default_rng(0).uniform(0.6, 1, (60, 80)).astype(np.float32), (480, 360), interpolation=0)


@cache
def stack_of(seed, fade=1.0, blur=0.0, shift=0):
    """Parts somewhere on a marked table, with the first LED faded, the lens soft, or the camera moved."""
    random = np.random.default_rng(seed)
    stack = worktop.stack_of(worktop.Plate(worktop.bracket(), *random.uniform(-40, 40, 2), random.uniform(0, 360)))
    light, dark = stack.frames * TABLE, stack.dark * TABLE
    light[0] = dark + fade * (light[0] - dark)
    frames = [np.roll(cv2.GaussianBlur(each, (0, 0), blur) if blur else each, shift, 1) for each in (dark, *light)]
    return replace(stack, ambient=np.uint8(frames[0]), frames=np.uint8(frames[1:]))


@cache
def observation_of(*options, **wear):
    return occam.observe(stack_of(*options, **wear))


class Line:
    """A rig that sees a part every 10 s, in simulated time."""

    def __init__(self, state):
        self.state, self.now, self.random, self.gauge = state, 0, np.random.default_rng(0), WearGauge()
        self.restart_the_agent()

    def restart_the_agent(self):
        self.book = AlarmBook(self.state / BOOK)
        self.watch = RigWatch(self.book, "line", 60)

    def run(
        self,
        minutes,
        *,
        unknown=0.01,
        failing=0.04,
        quality=None,
        silence="",
        calibration="c1",
        wear=None,
        pictures_every=3,
        **status,
    ):
        """Gives the alarms of that time, with a minus before those that cleared."""
        earlier, wear = len(self.book.since(0)), wear or {}
        for step in range(6 * minutes):
            self.now += 10
            label, seen = "unknown" if self.random.random() < unknown else "bracket", None
            if step % pictures_every == 0:
                seed = int(self.random.integers(3))
                self.gauge.measure(stack_of(seed, **wear))
                seen = observation_of(seed, **wear)
            passed = label != "unknown" and self.random.random() > failing
            objects = [SceneObject(label, 0.9, (0, 0, 9, 9), (4, 4))]
            answer = Answer(
                "line",
                "e",
                1,
                "",
                passed=passed,
                objects=objects,
                quality=quality or {},
                models={"j": "1"},
                job="j",
                calibration=calibration,
            )
            if not silence:
                self.watch.see(answer, seen)
                self.watch.status = msgspec.structs.replace(
                    WELL, leds=self.gauge.leds, softness=self.gauge.softness, **status
                )
            self.watch.judge(self.now, silence)
        return [("" if each.raised else "-") + each.kind for each in self.book.since(earlier)]


@pytest.fixture
def line(tmp_path):
    line = Line(tmp_path)
    assert line.run(60, pictures_every=20) == []
    return line


@pytest.mark.slow
def test_a_healthy_week_raises_none_though_it_has_warm_days_blips_and_restarts(line):
    for hour in range(7 * 24):
        heat = 62 + 15 * np.sin(hour * np.pi / 12)
        assert line.run(60, temperature_c=heat, failing=0.03 + 0.02 * (hour // 8 % 2), pictures_every=360) == []
        line.watch.see(Answer("line", "e", 1, "", quality={"motion": "something moved"}), None)
        for seconds in range(0, 40, 10):
            line.watch.judge(line.now + seconds, "it is silent")
        line.now += 40
        if hour % 50 == 0:
            line.book.save()
            line.restart_the_agent()
    assert line.book.since(0) == []


@pytest.mark.parametrize(
    ("kind", "fault", "words"),
    [
        ("silent", {"silence": "it is silent"}, "power"),
        ("blind", {"quality": {"too_dark": "take any cap off the lens"}}, "cap off"),
        ("blind", {"settings": {}, "problems": ["rig.toml: max_dutty is unknown"]}, "max_dutty"),
        ("hot", {"temperature_c": 83}, "83 °C"),
        ("hot", {"throttled": True}, "throttled"),
        ("full", {"disk_free_mb": 20}, "20 MB"),
        ("full", {"spool_mb": 1900}, "95%"),
        ("led_faded", {"wear": {"fade": 0.55}}, "LED at 0 degrees and 45 mm has faded to 55%"),
        ("focus_drift", {"wear": {"blur": 1.3}}, "focus"),
        ("camera_moved", {"wear": {"shift": 3}}, "3.0 px"),
        ("failures", {"failing": 0.5}, "parts failed"),
    ],
)
def test_each_fault_is_raised_once_with_its_cause_outlasts_a_restart_and_clears_once(line, kind, fault, words):
    minutes, pictures = (30, 200) if kind == "failures" else (7, 3)
    assert line.run(minutes, pictures_every=pictures, **fault) == [kind]
    assert words in line.book.raised[0].text
    line.restart_the_agent()
    assert line.run(minutes // 2, pictures_every=pictures, **fault) == []
    assert line.run(minutes, pictures_every=pictures) == [f"-{kind}"]


def test_heat_about_its_limit_is_one_alarm(line):
    assert [kind for heat in (81, 78, 82, 77, 81) for kind in line.run(2, temperature_c=heat, pictures_every=99)] == [
        "hot"
    ]


def test_unknowns_that_climb_can_be_accepted_and_a_new_calibration_clears_a_move(line):
    assert sorted(line.run(30, unknown=0.5, pictures_every=200)) == ["failures", "unknowns"]
    line.watch.accept("unknowns", "failures")
    assert (line.run(90, unknown=0.5, pictures_every=600), line.book.raised) == ([], [])
    assert line.run(3, unknown=0.5, wear={"shift": 40}) == ["camera_moved"]
    assert line.run(5, unknown=0.5, wear={"shift": 40}, calibration="c2") == ["-camera_moved"]
    with pytest.raises(occam.OccamError, match="cannot be accepted"):
        line.watch.accept("hot")


def test_a_rig_that_runs_freely_counts_a_part_that_lies_there_once(line):
    assert line.run(60, failing=1, settings={"capture.mode": "continuous"}, pictures_every=600) == []


@pytest.mark.parametrize("share", [0.001, 0.05, 0.3, 0.9])
def test_a_steady_rate_does_not_rise_by_chance(share):
    rate = RisingRate(Tally())
    for bad in (np.random.default_rng(1).random(50_000) < share).tolist():
        rate.count(bad=bad)
        assert not rate.has_risen


def test_a_tray_that_moves_a_new_cloth_and_a_bare_table_are_no_move_of_the_camera():
    table, random = np.uint8(200 * cv2.resize(TABLE, (320, 240))), np.random.default_rng(1)
    tray, then, now = np.uint8(200 * printed((110, 150), random)), table.copy(), table.copy()
    then[60:170, 80:230], now[66:176, 90:240] = tray, tray
    assert camera_shift(then, now) < 0.2
    assert camera_shift(table, table[::-1].copy()) is None
    assert camera_shift(*np.uint8(random.normal(120, 2, (2, 240, 320)))) is None
    assert camera_shift(table, table[:200]) is None


@contextmanager
def webhook(*refusals):
    """Gives its address, and what it has taken. It first answers with these statuses."""
    taken, statuses = [], iter(refusals)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            taken.extend([body] * ((status := next(statuses, 204)) == 204))
            self.send_response(status)
            self.send_header("Location", "/")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/secret", taken
        server.shutdown()


def test_a_capped_lens_reaches_the_page_the_metrics_mqtt_and_a_webhook_once(tmp_path, job_file, monkeypatch, caplog):
    monkeypatch.setenv("no_proxy", "*")
    port, heard, host = free_port(), queue.Queue(), tmp_path / "host"
    (tmp_path / "broker.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    listener = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    listener.on_connect, listener.on_message = (
        lambda *_: listener.subscribe("occam-alarms/#", 1),
        lambda *event: heard.put(event[2]),
    )
    with ExitStack() as stack:
        stack.enter_context(running(program("mosquitto"), "-c", tmp_path / "broker.conf"))
        (url, taken), rig = stack.enter_context(webhook(302)), stack.enter_context(rig_in(tmp_path / "rig"))
        options = {"webhook": url, "mqtt": MqttConfig("127.0.0.1", port), "alarm_after_s": 1}
        running_agent = stack.enter_context(agent_for(host, rig, model=job_file, **options))
        station, rig.table.scene = running_agent.agent.station(rig.endpoint), "capped"
        assert [station.trigger(within_s=60).verdict for _ in range(3)] == ["ERROR"] * 3
        (alarm,) = until(lambda: taken)
        assert (alarm["kind"], alarm["raised"], "cap off the lens" in alarm["text"]) == ("blind", True, True)
        assert json.loads(ask(f"{running_agent.page}api/alarms")[1])["raised"] == [alarm | {"acceptable": False}]
        assert lines(command("host", "alarms", "--json", "--state", host, status=1)) == [alarm]
        metrics = ask(f"{running_agent.page}metrics")[1]
        assert f'occam_alarm{{kind="blind",rig="{rig.endpoint}"}} 1'.encode() in metrics
        subprocess.run([program("promtool"), "check", "metrics"], input=metrics, check=True)
        listener.connect("127.0.0.1", port)
        listener.loop_start()
        stack.callback(listener.loop_stop)
        assert json.loads(heard.get(timeout=20).payload) == alarm

        rig.table.scene = "good"
        assert station.trigger().verdict == "PASS"
        cleared = json.loads(heard.get(timeout=20).payload)
        assert (until(lambda: taken[1:]), cleared["raised"]) == ([cleared], False)
    assert command("host", "alarms", "--state", host).stdout == ""
    assert ("it answered 302" in caplog.text, "secret" in caplog.text) == (True, False)


def test_an_agent_sets_a_damaged_book_aside_and_goes_on(tmp_path):
    (tmp_path / BOOK).write_text('{"version": 1, "alar')
    with serving(tmp_path / "rig", 1) as rig:
        assert len(agent_answers(tmp_path, 1, rig.endpoint)) == 1
    assert ((tmp_path / "alarms.damaged").exists(), AlarmBook(tmp_path / BOOK).raised) == (True, [])


@pytest.mark.parametrize(
    "url", ["host.example", "file:///tmp/alarms", "http://", "http://a:b@127.0.0.1", "http://127.0.0.1:x"]
)
def test_a_webhook_that_is_no_web_address_is_refused(url):
    with pytest.raises(occam.OccamError, match="webhook"):
        Webhook(url)


def test_the_prometheus_rules_fire_for_an_alarm_and_for_nothing_else(tmp_path):
    series = {'occam_alarm{rig="shed",kind="blind"}': "0 0 1 1 0", 'occam_alarm{rig="shed",kind="hot"}': "0x4"}
    fired = {
        "exp_labels": {"rig": "shed", "kind": "blind", "severity": "critical"},
        "exp_annotations": {"summary": "shed gives no answers to act on: blind. The page's Fleet says what to do."},
    }
    checks = [
        {
            "eval_time": f"{minute}m",
            "alertname": name,
            "exp_alerts": [fired] * (name == "OccamRigStopped" and minute == 2),
        }
        for minute in (1, 2, 4)
        for name in ("OccamRigStopped", "OccamNeedsAttention")
    ]
    test = {
        "interval": "1m",
        "input_series": [{"series": key, "values": own} for key, own in series.items()],
        "alert_rule_test": checks,
    }
    (tmp_path / "test.yml").write_text(
        json.dumps({"rule_files": [str(ROOT / "deploy/prometheus-rules.yml")], "tests": [test]})
    )
    subprocess.run([program("promtool"), "test", "rules", tmp_path / "test.yml"], check=True)
