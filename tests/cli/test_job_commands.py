import csv
import io
import json
import shutil

import cv2
import pytest
from helpers import lines, occam
from machine import ROOT
from plates import cover, stack_of

from occam import write_stack
from occam.host.teaching.model_store import ModelStore


def test_run_answers_and_draws_each_good_sample_and_reports_a_bad_one(shown, tmp_path):
    done = occam(
        "run", shown / "job.occam", shown / "new", tmp_path / "absent", "--json", "--draw", tmp_path / "drawn", status=2
    )
    answers = lines(done)
    assert [(each["label"], each["pass"]) for each in answers] == [("mug", True), ("horse", True), ("empty", False)]
    assert answers[0]["objects"][0].keys() >= {"label", "score", "box", "centre", "angle", "outline", "visible"}
    assert "absent" in done.stderr
    assert [cv2.imread(path).shape for path in (tmp_path / "drawn").rglob("*.png")] == [(480, 640, 3)] * 3
    assert "  fail  unknown" in occam("run", shown / "job.occam", shown / "new/000", "--threshold", 1).stdout
    assert "needs a job" in occam("run", shown / "mug.occam", shown / "new", status=2).stderr


def test_inspect_says_how_each_class_scored(shown):
    (summary,) = lines(occam("inspect", shown / "job.occam", "--json"))
    assert (summary["kind"], summary["samples"], list(summary["classes"])) == ("job", 16, ["horse", "mug"])
    assert "8 of 8 samples found" in summary["classes"]["mug"]


def test_eval_counts_misses_and_wrong_names_but_not_covered_objects(shown, tmp_path):
    mug, horse, _ = (each["objects"] for each in lines(occam("run", shown / "job.occam", shown / "new", "--json")))
    notes = [(0, 1, mug[0]["box"], 1), (1, 1, horse[0]["box"], 1), (2, 2, [1, 1, 9, 9], 0.3)]
    truth = {
        "images": [{"id": n, "file_name": f"00{n}"} for n in range(3)],
        "categories": [{"id": 1, "name": "mug"}, {"id": 2, "name": "horse"}],
        "annotations": [dict(zip(("image_id", "category_id", "bbox", "visible"), each, strict=True)) for each in notes],
    }
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (scores,) = lines(
        occam("eval", "job", shown / "job.occam", tmp_path / "truth.json", "--images", shown / "new", "--json")
    )
    assert (scores["f1"], scores["classes"]["mug"]) == (50, {"f1": 66.7, "precision": 100, "recall": 50})


def test_a_class_is_added_without_the_data_of_the_others(shown, tmp_path):
    for n in range(4):
        write_stack(stack_of(cover("tee", 150 + 30 * n, 150, 50 * n), seed=n), tmp_path / f"data/tee/{n}")
    occam("train", "job", tmp_path / "data", "--from", shown / "job.occam", "-o", tmp_path / "more.occam")
    answers = lines(occam("run", tmp_path / "more.occam", shown / "new/000", tmp_path / "data/tee/1", "--json"))
    assert [each["label"] for each in answers] == ["mug", "tee"]


def test_teaching_replaces_the_earlier_models_of_its_classes_and_they_can_be_restored(shown, tmp_path):
    (tmp_path / "models").mkdir()
    shutil.copy(ROOT / "tests/stored/detector.occam", tmp_path / "models/detector-mug.occam")
    report = occam("teach", shown / "classes", "--label", "mug", "--state", tmp_path).stdout
    assert "found in 8 of 8 poses" in report
    model_store = ModelStore(tmp_path / "models")
    assert ([path.name for path in model_store.folder.glob("*.occam")], model_store.job().labels) == (
        ["job.occam"],
        ["horse", "mug"],
    )
    model_store.restore()
    assert [path.name for path in model_store.folder.glob("*.occam")] == ["detector-mug.occam"]


@pytest.mark.parametrize("others", [[], ["classes.occam", "mug.occam"]])
def test_an_agent_stores_one_list_and_csv_has_a_row_for_each_object(shown, device, tmp_path, others):
    models = [part for name in ("job.occam", *others) for part in ("--model", shown / name)]
    with device("--simulate", "--set", "capture.scene=mug+horse") as (_, endpoint):
        (answer,) = lines(
            occam(
                "host", "run", "--rig", endpoint, *models, "--state", tmp_path, "--web", "off", "--count", 1, "--json"
            )
        )
    assert (sorted(each["label"] for each in answer["objects"]), answer["pass"]) == (["horse", "mug"], True)
    rows = list(csv.DictReader(io.StringIO(occam("results", "--state", tmp_path, "--csv").stdout.lstrip("\ufeff"))))
    assert [(row["object_label"], float(row["x"]), row["pass"]) for row in rows] == [
        (each["label"], each["centre"][0], "True") for each in answer["objects"]
    ]
