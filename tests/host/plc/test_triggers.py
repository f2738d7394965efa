import itertools
import json
import threading
import time
from contextlib import ExitStack

import cv2
import msgspec
import numpy as np
from cell import Levels, agent_for, rig_in, scenes, talking
from helpers import lines
from helpers import occam as command
from machine import until
from serving import fill
from web_client import ask
from worktop import taught

import occam
from occam.device.flash_controller.lines import Lines
from occam.device.runtime.signals import Signals
from occam.device.runtime.triggers import Edge
from occam.host.store.store import open_store
from occam.host.store.tags import Filter
from occam.shared.link.protocol import Cursor, Fetch, Verdict


def stored(cell, count):
    return until(lambda: len(answers := list(occam.read_results(cell.state))) == count and answers)


def test_every_way_of_triggering_gets_its_own_parts_answer_and_that_is_what_is_stored(cell):
    def over_text(part):
        with talking(cell.text) as say:
            return json.loads(",".join(say(f"JSON,{part}")))

    state = "--state", cell.state, "--json"
    ways = {
        "python": lambda part: json.loads(msgspec.json.encode(occam.Station(state=cell.state).trigger(part))),
        "http": lambda part: json.loads(ask(f"{cell.page}api/trigger", "POST", {"part": part})[1]),
        "text": over_text,
        "shell": lambda part: lines(command("trigger", "--part", part, *state, status=int("bitten" in part)))[0],
        "rig": lambda part: lines(command("rig", "trigger", cell.rig.endpoint, "--part", part, *state))[0],
    }
    told = []
    for (way, trigger), scene in itertools.product(ways.items(), ["good", "bitten"]):
        cell.rig.table.scene = scene
        told.append(answer := trigger(f"{way} {scene}"))
        assert (answer["part"], answer["source"], answer["pass"], answer["job"]) == (
            f"{way} {scene}",
            scene,
            scene == "good",
            "parts",
        )
    assert [(each.part, each.seq, each.passed) for each in stored(cell, 10)] == [
        (each["part"], each["seq"], each["pass"]) for each in told
    ]


def test_a_late_answer_is_an_error_and_is_never_the_next_parts(cell):
    station = occam.Station(state=cell.state)
    cell.rig.table.free.clear()
    late, queued = station.trigger("late", timeout=0.2), station.trigger("queued", timeout=0.2)
    assert [(each.verdict, each.failures[0].cause, each.objects) for each in (late, queued)] == [
        ("ERROR", "late", [])
    ] * 2
    time.sleep(0.05)
    cell.rig.table.free.set()
    assert station.trigger("next").verdict == "PASS"
    assert [(each.part, each.passed) for each in stored(cell, 2)] == [("late", False), ("next", True)]


def test_a_blind_or_absent_rig_and_a_missing_job_are_errors(tmp_path):
    taught().save(job := tmp_path / "parts.occam")
    with ExitStack() as stack:
        rig = stack.enter_context(rig_in(tmp_path / "rig"))
        with agent_for(tmp_path / "none", rig) as host, talking(host.text) as say:
            assert (say("TRIGGER")[::4], say("STATUS")[::3]) == (["ERROR", "no_job"], ["ERROR", "no_job"])
        with agent_for(tmp_path / "host", rig, model=job) as host, talking(host.text) as say:
            rig.table.scene = "capped"
            assert say("TRIGGER,7") == ["ERROR", "0", "7", "parts", "too_dark"]
            stack.close()
            assert say("TRIGGER,8,0.3")[:3] == ["ERROR", "0", "8"]
            status, body = ask(f"{host.page}api/trigger", "POST", {"timeout_s": 0.2})
            assert (status, json.loads(body)["verdict"]) == (503, "ERROR")


def test_a_backlog_is_not_answered_first(cell):
    fill(cell.rig.spool, 3000, occam.observe(scenes()["good"]).to_bytes())
    answer = occam.Station(state=cell.state).trigger("now")
    assert (answer.verdict, answer.seq) == ("PASS", 3001)
    assert sum(each.results for each in cell.agent.stats.values()) < 2000


def test_captures_for_set_up_are_marked_and_stay_out_of_counts_and_outputs(tmp_path):
    with rig_in(tmp_path / "rig") as rig, agent_for(tmp_path / "host", rig, jsonl=str(tmp_path / "out.jsonl")) as host:
        with occam.subscribe(rig.endpoint, from_now=True, timeout=30) as results:
            assert ask(f"{host.page}api/frames", "POST", {})[0] == 200
            assert next(results).setup
        occam.Remote(rig.endpoint).trigger("real")
        assert [each.part for each in stored(host, 1)] == ["real"]
        assert until(lambda: host.agent.stats[rig.endpoint].results) == 1
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 1


def test_the_input_pin_carries_a_part_id_and_the_output_pins_give_its_verdict(tmp_path):
    def high():
        return {line for line, level in rig.pins.items() if level}

    taught().save(job := tmp_path / "parts.occam")
    with rig_in(tmp_path / "rig", mode="input") as rig:
        with agent_for(tmp_path / "host", rig, model=job) as host, talking(host.text) as say:
            until(lambda: high() == {"ready"})
            for scene, verdict in [("good", "pass"), ("bitten", "fail"), ("good", "pass")]:
                rig.table.scene = scene
                threading.Thread(
                    target=lambda: until(lambda: rig.runner._armed) and rig.runner.triggers.put(Edge(time.monotonic()))
                ).start()
                assert say(f"NEXT,{scene}")[:3:2] == [verdict.upper(), scene]
                until(lambda verdict=verdict: high() == {"ready", verdict})
            assert say("NEXT,none,0.1")[0] == "ERROR"
        until(lambda: high() == set())
        rig.runner.triggers.put(Edge(time.monotonic()))
        until(lambda: high() == {"fail"})
    assert high() == set()


def test_a_verdict_on_an_earlier_capture_or_after_the_deadline_raises_no_pass():
    pins = Levels()
    signals = Signals(Lines(lambda _: pins, {"pass": "pass", "fail": "fail"}, ()), 0.2)
    for seq in (1, 2):
        signals.delivered(signals.begin(), Cursor("run", seq))
    signals.hear(Fetch(1, ready=True, verdict=Verdict(Cursor("run", 1), True)))
    assert not pins["pass"]
    time.sleep(0.25)
    signals.hear(Fetch(1, ready=True, verdict=Verdict(Cursor("run", 2), True)))
    assert pins == {"pass": False, "fail": True}


def test_a_failure_keeps_its_whole_picture_and_is_counted_by_its_cause(cell):
    for cell.rig.table.scene in ("good", "bitten", "bitten", "empty"):
        occam.Station(state=cell.state).trigger()
    jpeg = until(lambda: len(stored(cell, 4)) and ask(f"{cell.page}api/history/3/evidence")[1])
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).astype(int)
    assert picture.shape == (360, 480, 3)
    assert np.count_nonzero(picture[..., 2] - picture[..., 1] > 80) > 30
    assert [ask(f"{cell.page}api/history/{number}/evidence")[0] for number in (1, 4)] == [204, 204]
    assert [
        each["seq"]
        for each in lines(command("results", "--state", cell.state, "--fail", "--label", "bracket", "--json"))
    ] == [2, 3]
    (summary,) = lines(command("results", "--state", cell.state, "--summary", "--json"))
    assert (summary["total"]["passed"], summary["total"]["failed"], summary["causes"]) == (
        1,
        3,
        {"bracket: missing": 2, "empty": 1},
    )
    assert "25.0%" in command("results", "--state", cell.state, "--summary").stdout
    assert b'occam_causes_total{cause="bracket: missing"' in ask(f"{cell.page}metrics")[1]
    assert ask(f"{cell.page}api/history/1", "PATCH", {"pinned": True, "note": "golden sample"})[0] == 204
    with open_store(cell.state, create=False) as store:
        store.add_evidence(4, b"newest", 10)
        store.expire(time.time_ns())
        assert [(each.id, each.answer.note, each.has_evidence) for each in store.stored(Filter())] == [
            (1, "golden sample", True),
            (4, "", True),
        ]


def test_features_are_fetched_only_while_something_reads_them(cell):
    def has_features():
        known = cell.agent.stats[rig].results
        occam.Station(state=cell.state).trigger()
        until(lambda: cell.agent.stats[rig].results > known)
        return cell.agent.stats[rig].latest.observation.features is not None

    (rig,) = cell.agent.stats
    cell.agent.stats[rig].viewed_until = 0
    until(lambda: not has_features())
    ask(f"{cell.page}api/live?rig={rig}")
    until(has_features)
