import itertools
import json
import subprocess
import sys
import zipfile

import pytest
from cell import agent_for, in_a_thread, rig_in, scenes, talking
from helpers import lines
from helpers import occam as command
from machine import until
from web_client import ask
from worktop import CAMERA, taught

import occam


@pytest.fixture
def state(tmp_path):
    """With the job `any`, which passes the good scene, and the job `none`, which fails it."""
    for name, rules in {"any": "", "none": '[[expect]]\nlabel = "cross"\ncount = 0'}.items():
        taught().with_rules(rules).save(tmp_path / f"{name}.occam")
        command("job", "add", name, tmp_path / f"{name}.occam", "--state", tmp_path / "host")
    return tmp_path / "host"


def test_a_switch_holds_from_its_acknowledgement_and_across_a_restart(state, tmp_path):
    with rig_in(tmp_path / "rig") as rig:
        with (
            agent_for(state, rig, model=tmp_path / "any.occam") as host,
            talking(host.text) as say,
            talking(host.text) as other,
        ):
            switches = [
                lambda job: say(f"JOB,{job.upper()}"),
                lambda job: command("job", "use", job, "--state", state),
                lambda job: ask(f"{host.page}api/jobs/running", "PUT", {"job": job}),
                occam.Station(state=state).use,
            ]
            with in_a_thread(lambda: other("TRIGGER")):
                for switch, job in itertools.product(switches, ["any", "none"]):
                    switch(job)
                    assert say("TRIGGER")[::3][:2] == ["PASS" if job == "any" else "FAIL", job]
            (state / "jobs/any/job.occam").write_bytes(b"damaged")
            assert (say("JOB,1")[0], say("JOB")) == ("ERROR", ["OK", "2", "none", "1"])
        with agent_for(state, rig, model=tmp_path / "any.occam") as host, talking(host.text) as say:
            assert say("TRIGGER")[:4:3] == ["FAIL", "none"]
            assert "in use" in command("job", "remove", "none", "--state", state, status=2).stderr


def test_changing_one_rigs_job_leaves_the_other_rig_as_it_was(state, tmp_path):
    with rig_in(tmp_path / "a", "left") as left, rig_in(tmp_path / "b", "right") as right:
        for rig in (left, right):
            command("job", "use", "any", "--rig", rig.endpoint, "--state", state)
        CAMERA.save(tmp_path / "camera.toml")
        command("calibrate", tmp_path / "camera.toml", "--rig", left.endpoint, "--state", state)
        with agent_for(state, left, right) as host:
            rules = {"rig": right.endpoint, "rules": '[[expect]]\nlabel = "cross"\ncount = 5'}
            assert ask(f"{host.page}api/rules", "PUT", rules)[0] == 204
            answers = [occam.Station(rig.endpoint, state=state).trigger() for rig in (left, right)]
            assert [(each.job, each.version, each.passed) for each in answers] == [
                ("any", 1, True),
                ("any on right", 2, False),
            ]
            # The job's own calibration cannot be of both rigs.
            assert [(each.calibration, bool(each.objects[0].table)) for each in answers] == [
                (CAMERA.digest, True),
                (None, False),
            ]
            with pytest.raises(occam.OccamError, match="choose a rig"):
                occam.Station(state=state).trigger()


def test_a_job_travels_with_its_rules_and_samples(state, tmp_path):
    occam.write_stack(scenes()["good"], state / "jobs/none/samples/cross/0000")
    command("job", "export", 2, "-o", file := tmp_path / "none.zip", "--state", state)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("samples/../../../../outside", "x")
    other = "--state", tmp_path / "other"
    command("job", "import", file, *other)
    assert [(each["number"], each["name"]) for each in lines(command("job", "list", "--json", *other))] == [
        (0, "default"),
        (2, "none"),
    ]
    assert "count = 0" in occam.load_model(tmp_path / "other/jobs/none/job.occam").rules
    assert len(occam.read_stack(tmp_path / "other/jobs/none/samples/cross/0000").flashes) == 8
    assert not list(tmp_path.parent.rglob("outside"))
    assert "another job's name" in command("job", "import", file, *other, status=2).stderr
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 255
    file.write_bytes(content)
    assert "damaged" in command("job", "import", file, "--name", "again", *other, status=2).stderr
    assert [each.name for each in (tmp_path / "other/jobs").iterdir()] == ["none"]


def test_the_agent_says_when_its_configuration_needs_a_restart(tmp_path):
    (file := tmp_path / "host.toml").write_text("")
    with rig_in(tmp_path / "rig") as rig, agent_for(tmp_path / "host", rig) as host:
        host.agent.watch(file)
        file.write_text("answers_days = 3")
        assert "restart" in until(lambda: json.loads(ask(f"{host.page}api/rigs")[1])[0]["problems"])[0]


def test_running_a_job_loads_no_training_library(tmp_path):
    taught().save(tmp_path / "job.occam")
    script = f"""
import sys, occam.host.agent.agent, occam.host.web.server, occam.host.plc.modbus
from occam.host.job.rehearsal import rehearse
rehearse(job := occam.load_model({str(tmp_path / "job.occam")!r}), job.calibration)
print(*sys.modules.keys() & {{"sklearn", "matplotlib", "scipy.optimize", "scipy.spatial"}})
"""
    assert (
        subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True).stdout.split()
        == []
    )
