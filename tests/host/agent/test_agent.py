import hashlib
import json
import queue
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from distributed import Client
from helpers import lines
from helpers import occam as command
from machine import free_port, program, until
from paho.mqtt import client as mqtt
from serving import agent_answers, fill, serving

import occam
from occam.host.agent.agent import open_agent
from occam.host.agent.config import FollowedRig, HostConfig, ModelConfig, read_host_config
from occam.host.cluster import workers_at
from occam.host.models.classification.classifier import Classifier
from occam.host.models.file import MODEL_KINDS, StoredModel
from occam.host.models.findings import Findings, SceneObject
from occam.host.models.model import Role
from occam.shared.compute.processes import running
from occam.shared.observation.settings import ObserveSettings


@pytest.fixture(scope="module")
def mug(shown):
    return occam.observe(occam.read_stack(shown / "new/000")).to_bytes()


def test_one_file_says_which_models_run_on_which_rig_and_how(shown, mug, tmp_path):
    for name in ("mug", "classes"):
        shutil.copy(shown / f"{name}.occam", tmp_path)
    options = {"plain": "", "strict": "threshold = 1", "corner": "region = [0, 0, 20, 20]", "large": "scales = [3, 4]"}
    with ExitStack() as stack:
        text = "\ufeffobservations_mb = 5\r\n"
        for name, option in options.items():
            fill((rig := stack.enter_context(serving(tmp_path / name, name=name))).spool, 1, mug)
            text += f'[[rig]]\r\nname = "{rig.endpoint}"\r\n[[rig.model]]\r\nfile = "mug.occam"\r\n{option}\r\n'
        (tmp_path / "host.toml").write_bytes(text.encode())
        arguments = "--config", tmp_path / "host.toml", "--model", tmp_path / "classes.occam", "--state", tmp_path
        answers = lines(command("host", "run", "--web", "off", *arguments, "--count", 4, "--json"))
    assert {each["rig"]: [bool(found["outline"]) for found in each["objects"]] for each in answers} == {
        "plain": [True],
        "strict": [False],
        "corner": [False],
        "large": [False],
    }
    assert {each["label"] for each in answers} == {"mug"}
    assert hashlib.sha256((shown / "mug.occam").read_bytes()).hexdigest().startswith(answers[0]["models"]["mug.occam"])
    (tmp_path / "host.toml").write_text(text.replace("threshold", "treshold"))
    with pytest.raises(occam.OccamError, match="treshold"):
        read_host_config(tmp_path / "host.toml")


def test_a_changed_model_is_picked_up_and_a_torn_or_failing_one_is_an_error_in_each_answer(
    shown, mug, tmp_path, monkeypatch
):
    path = shutil.copy(shown / "mug.occam", tmp_path / "live.occam")
    with (
        serving(tmp_path / "rig") as rig,
        open_agent(HostConfig([FollowedRig(rig.endpoint, [ModelConfig(str(path))])]), tmp_path) as agent,
    ):

        def next_answer():
            fill(rig.spool, 1, mug)
            return next(agent.answers(1))

        assert [bool(each.outline) for each in next_answer().objects] == [True]
        for spoil, error in [
            (lambda: path.write_bytes(b"half of a fi"), "not an OC-Cam"),
            (path.unlink, "cannot be read"),
        ]:
            spoil()
            answer = next_answer()
            assert (answer.label, answer.objects, answer.passed, answer.models) == (None, [], False, {})
            assert error in answer.errors[0]
        shutil.copy(shown / "classes.occam", path)
        assert [(each.label, each.outline) for each in next_answer().objects] == [("mug", [])]
        monkeypatch.setattr(Classifier, "classify", lambda *_: 1 / 0)
        assert "live.occam: ZeroDivisionError" in next_answer().errors[0]
        assert next_answer().seq == 6


def test_answers_reach_mosquitto_and_a_file(tmp_path):
    port, heard, subscribed = free_port(), queue.Queue(), []
    (tmp_path / "broker.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    (tmp_path / "host.toml").write_text(
        f'jsonl = "out/all.jsonl"\n[mqtt]\nhost = "127.0.0.1"\nport = {port}\ntopic = "line"\n'
    )
    listener = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    listener.on_connect = lambda *_: listener.subscribe("line/#", 1)
    listener.on_subscribe, listener.on_message = lambda *_: subscribed.append(1), lambda *event: heard.put(event[2])
    with (
        running(program("mosquitto"), "-c", tmp_path / "broker.conf"),
        serving(tmp_path / "rig", 30, name="a/#ö") as rig,
    ):
        listener.connect_async("127.0.0.1", port)
        listener.loop_start()
        until(lambda: subscribed)
        arguments = "--config", tmp_path / "host.toml", "--rig", rig.endpoint, "--state", tmp_path, "--web", "off"
        printed = lines(command("host", "run", *arguments, "--count", 30, "--json"))
        messages = [heard.get(timeout=20) for _ in printed]
        listener.loop_stop()
    assert {message.topic for message in messages} == {"line/a%2F%23%C3%B6"}
    assert [json.loads(message.payload) for message in messages] == printed
    assert list(map(json.loads, (tmp_path / "out/all.jsonl").read_text().splitlines())) == printed


@pytest.mark.slow
def test_a_cluster_gives_the_local_answers_though_a_worker_is_killed_midway(shown, mug, tmp_path):
    address, dask = f"tcp://127.0.0.1:{free_port()}", [sys.executable, "-P", "-m", "dask"]
    with serving(tmp_path / "rig") as rig:
        fill(rig.spool, 70, mug)
        agent_answers(tmp_path, 70, rig.endpoint)
    jobs = [
        ("results", "--state", tmp_path, "--model", shown / "mug.occam", "--json"),
        ("results", "--state", tmp_path, "--model", shown / "job.occam", "--json"),
        ("run", shown / "job.occam", shown / "new", "--json"),
        ("detect", shown / "mug.occam", shown / "classes", "--json"),
        ("eval", "classifier", shown / "classes", "--splits", 2, "--preset", "paper", "--set", "words=20", "--json"),
    ]
    with ExitStack() as stack:
        quiet = {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
        private = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        stack.enter_context(running(*dask, "scheduler", "--host", address, *private, **quiet))
        worker = *dask, "worker", address, "--host", "127.0.0.1", "--no-nanny", "--nthreads", 1, *private
        doomed, _ = (stack.enter_context(running(*worker, **quiet)) for _ in range(2))
        with Client(address, timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
        with workers_at(address) as workers:
            squares = []
            for square in workers.map(lambda number: time.sleep(0.05) or number**2, range(30)):
                squares.append(square)
                if len(squares) == 10:
                    doomed.kill()
        assert squares == [number**2 for number in range(30)]
        for job in jobs:
            assert lines(command(*job, "--cluster", address)) == lines(command(*job)) != []
    assert [len(each["objects"]) for each in lines(command(*jobs[0]))] == [1] * 70


class Pointer(StoredModel, frozen=True, tag="pointer"):
    """A new kind of model, which finds the first contour point."""

    role, labels, channels, observe_settings = Role.DETECT, ["point"], ("contours",), ObserveSettings()

    def check_options(self, options):
        options.check(sweeps=False)

    def prepare(self):
        pass

    def find_objects(self, observation, options):
        x, y = observation.contours.points[0].tolist()
        return Findings([SceneObject("point", 1, (x, y, 1, 1), (x, y))], observation.quality)


def test_a_new_kind_of_model_is_one_class_and_one_line(mug, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pointers", SimpleNamespace(Pointer=Pointer))
    monkeypatch.setitem(MODEL_KINDS, "pointer", "pointers:Pointer")
    Pointer().save(tmp_path / "models/new.occam")
    with serving(tmp_path / "rig") as rig:
        fill(rig.spool, 1, mug)
        assert [answer.label for answer in agent_answers(tmp_path, 1, rig.endpoint)] == ["point"]
