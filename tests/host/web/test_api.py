import asyncio
import json
import shutil
from urllib.parse import urlencode

from fastapi import Request
from helpers import lines, occam
from machine import ROOT, until
from prometheus_client.parser import text_string_to_metric_families
from serving import serving
from web_client import ask

from occam.host.web.guard import AccessGuard


def test_other_sites_and_other_host_names_cannot_use_it(agent, tmp_path):
    with serving(tmp_path / "rig", 1) as rig, agent(rig.endpoint) as (_, address):
        for headers in (
            {"Origin": "http://other.example"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Host": "other.example"},
        ):
            assert ask(f"{address}api/restore", "POST", headers=headers)[0] == 403
            assert ask(f"{address}api/rigs", headers=headers)[0] == 403
        assert ask(f"{address}api/restore", "POST", headers={"Origin": address.rstrip("/")})[0] == 400
        assert ask(f"{address}api/training", "POST", {"label": "x" * 20_000})[0] == 413
        assert ask(f"{address}api/history?count=0")[0] == ask(f"{address}api/history/{10**30}")[0] == 422
        assert ask(f"{address}api/status?rig=tcp://127.0.0.1:9")[0] == 400

        paths = json.loads(ask(f"{address}openapi.json")[1])["paths"]
        assert [path for path in paths if f" {path}`" not in (ROOT / "docs/web.md").read_text()] == []


def test_names_cannot_leave_the_data_folder(agent, tmp_path):
    (outside := tmp_path / "host/outside.obs").parent.mkdir()
    outside.touch()
    with serving(tmp_path / "rig", 1) as rig, agent(rig.endpoint) as (_, address):
        until(lambda: json.loads(ask(f"{address}api/history")[1]))
        for name in ("../x", "..", "/tmp/x", "a\\b", "", " ", "a\nb", "\0", "\ud800", ".hidden", "x" * 300):
            assert ask(f"{address}api/history/1/label", "PUT", {"label": name})[0] in (400, 422)
            assert ask(f"{address}api/samples", "POST", {"rig": rig.endpoint, "label": name})[0] in (400, 422)
        for sample in ("../outside.obs", str(outside), "a/../../outside.obs"):
            assert ask(f"{address}api/samples?{urlencode({'sample': sample})}", "DELETE")[0] == 400
    assert outside.exists()
    assert not (tmp_path / "host/data").exists()


def test_prometheus_reads_the_metrics(agent, tmp_path):
    def figures():
        families = text_string_to_metric_families(ask(f"{address}metrics")[1].decode())
        return {sample.name: sample.value for family in families for sample in family.samples}

    with serving(tmp_path / "rig", 7) as rig, agent(rig.endpoint) as (_, address):
        until(lambda: figures()["occam_results_total"] == 7)
        assert figures().items() >= {"occam_up": 1, "occam_lost_total": 0, "occam_backlog": 0}.items()


def test_what_a_terminal_captures_is_an_ordinary_data_folder(device, tmp_path):
    with device("--simulate", "--set", "capture.mode=command") as (_, endpoint):
        for kind in ("key", "mug"):
            occam("rig", "set", endpoint, f"capture.scene={kind}")
            occam(
                "capture", tmp_path / "data", "--label", kind, "--object", f"{kind}1", "--count", 5, "--rig", endpoint
            )
    assert (tmp_path / "data/key/key1/0004/stack.toml").exists()
    occam("train", "classifier", tmp_path / "data", "-o", tmp_path / "both.occam")
    occam("train", "detector", tmp_path / "data", "--label", "key", "-o", tmp_path / "one.occam")
    assert {
        each["label"] for each in lines(occam("classify", tmp_path / "both.occam", tmp_path / "data/mug", "--json"))
    } == {"mug"}
    found = lines(occam("detect", tmp_path / "one.occam", tmp_path / "data", "--json"))
    assert [len(each["detections"]) for each in found] == [1] * 5 + [0] * 5
    assert "has 0 poses" in occam("teach", tmp_path / "data", "--label", "cow", status=2).stderr


def test_a_training_that_a_restart_cut_short_is_reported(agent, shown, tmp_path):
    shutil.copytree(shown / "classes", tmp_path / "host/data")
    with serving(tmp_path / "rig") as rig:
        with agent(rig.endpoint) as (_, address):
            assert ask(f"{address}api/training", "POST", {"label": "mug"})[0] == 202
        with agent(rig.endpoint) as (_, address):
            assert "cut the training of mug short" in json.loads(ask(f"{address}api/training")[1])["message"]


def test_with_its_last_pose_an_object_leaves_the_job(agent, shown, tmp_path):
    shutil.copytree(shown / "classes/mug/000", tmp_path / "host/data/mug/000")
    occam("job", "add", "default", shown / "job.occam", "--state", tmp_path / "host")
    with serving(tmp_path / "rig") as rig, agent(rig.endpoint) as (_, address):
        assert ask(f"{address}api/objects", "PUT", {"label": "mug", "name": "HORSE"})[0] == 400
        assert ask(f"{address}api/samples?sample=mug/000", "DELETE")[0] == 204
        assert json.loads(ask(f"{address}api/samples")[1])["live"] == ["horse"]


def test_without_its_token_the_page_says_how_to_get_in():
    async def get(path):
        scope = {
            "type": "http",
            "method": "GET",
            "path": path,
            "headers": [(b"host", b"shed")],
            "query_string": b"token=old",
        }
        return await AccessGuard("new", 5580)(Request(scope), None)

    page, data = (asyncio.run(get(path)) for path in ("/", "/api/rigs"))
    assert (page.status_code, page.media_type, b"web.token" in page.body, data.status_code) == (
        401,
        "text/html",
        True,
        401,
    )
