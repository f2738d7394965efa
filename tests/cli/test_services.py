"""Device and host as separate processes."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from helpers import OCCAM, lines, occam
from machine import ROOT

from occam import subscribe


def test_replay_through_the_link_answers_as_the_commands_on_files_do(shown, device, tmp_path):
    models = "--model", shown / "classes.occam", "--model", shown / "mug.occam"
    with device("--replay", shown / "new") as (_, endpoint):
        answers = lines(
            occam(
                "host",
                "run",
                "--rig",
                endpoint,
                "--web",
                "127.0.0.1:*",
                *models,
                "--state",
                tmp_path,
                "--count",
                3,
                "--json",
            )
        )
    assert [(answer["seq"], answer["source"]) for answer in answers] == [(1, "000"), (2, "001"), (3, "002")]
    (detection,) = lines(occam("detect", shown / "mug.occam", shown / "new/000", "--json"))[0]["detections"]
    (horse,) = lines(occam("classify", shown / "classes.occam", shown / "new/001", "--json"))[0]["objects"]
    assert [len(answer["objects"]) for answer in answers] == [1, 1, 0]
    assert detection.items() <= answers[0]["objects"][0].items()
    assert horse.items() <= answers[1]["objects"][0].items()
    assert lines(occam("results", "--state", tmp_path, "--json")) == answers
    assert occam("results", "--state", tmp_path).stdout.splitlines()[1].split()[1:5] == ["1", "000", "mug", "mug"]


def test_replay_loops_to_its_count_and_reports_a_bad_stack_in_its_place(shown, device, tmp_path):
    shutil.copytree(shown / "new", tmp_path / "new")
    (tmp_path / "new/001/ambient.png").unlink()
    with (
        device("--replay", tmp_path / "new", "--count", 4) as (_, endpoint),
        subscribe(endpoint, timeout=60) as results,
    ):
        found = [next(results) for _ in range(4)]
    assert [result.source for result in found] == ["000", "001", "002", "000"]
    assert [result.observation is None for result in found] == [False, True, False, False]
    assert "ambient.png" in found[1].error


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_both_sides_stop_quietly(device, tmp_path, stop):
    with device("--simulate") as (rig, endpoint):
        command = [*OCCAM, "host", "run", "--rig", endpoint, "--web", "127.0.0.1:*", "--state", tmp_path, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as agent:
            assert agent.stdout.readline()
            agent.send_signal(stop)
            assert "Traceback" not in agent.communicate(timeout=30)[1]
        rig.send_signal(stop)
        assert (agent.returncode, rig.wait(30)) == (128 + stop, 128 + stop)
    assert "Traceback" not in (tmp_path / "device.log").read_text()


def test_the_rigs_process_loads_nothing_of_the_hosts(device, tmp_path):
    with device("--simulate", python=["-X", "importtime"]) as (_, endpoint), subscribe(endpoint, timeout=60) as results:
        next(results)
    loaded = {line.split("|")[-1].strip() for line in (tmp_path / "device.log").read_text().splitlines()}
    assert "occam.device.link.server" in loaded
    assert not loaded & {"occam.host", "sklearn", "fastapi", "matplotlib"}


def test_the_example_client_reads_contours_with_zeromq_and_messagepack_alone(shown, device):
    with device("--replay", shown / "new") as (_, endpoint), subscribe(endpoint, timeout=60) as results:
        points = next(results).observation.contours.points
        command = [sys.executable, ROOT / "examples/plain_client.py", endpoint]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
            first = client.stdout.readline()
            client.terminate()
    assert first == f"1 000: {len(points)} contour points about {points.mean(axis=0).round().astype(int).tolist()}\n"


@pytest.mark.slow
def test_the_demo_labels_and_finds_what_is_there_and_leaves_nothing_behind(tmp_path):
    done = subprocess.run(
        [*OCCAM, "demo", "--count", "7", "--web", "127.0.0.1:*", "--json"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert (done.returncode, len(lines(done))) == (0, 7), done.stderr
    for answer in lines(done):
        there = answer["source"].removeprefix("simulated/").replace("key", "unknown").split("+")
        assert (len(there), answer["pass"]) == (4, "unknown" not in there)
        assert sorted(each["label"] for each in answer["objects"]) == sorted(there)
    assert {answer["pass"] for answer in lines(done)} == {True, False}
    assert not list(tmp_path.iterdir())
