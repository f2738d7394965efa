"""Inspecting, exporting, and backbones."""

import importlib.util
import sys

import numpy as np
import onnx
import onnx.parser
import pytest
from helpers import lines, occam
from machine import needs

from occam import OccamError, load_model, observe, read_stack
from occam.host.models.classification.backbone import Backbone


def test_inspect_says_what_each_kind_of_model_is(shown):
    (classifier,), (detector,) = (lines(occam("inspect", shown / f"{n}.occam", "--json")) for n in ("classes", "mug"))
    assert classifier["classes"] == {"horse": "8 samples, 100% right", "mug": "8 samples, 100% right"}
    assert (detector["label"], detector["training"]["objects found"]) == ("mug", 8)
    assert "kind: classifier\n" in occam("inspect", shown / "classes.occam").stdout


def test_libsvm_reads_the_export_and_predicts_the_same_classes(tmp_path):
    libsvm = pytest.importorskip("libsvm.svmutil", reason="libsvm-official is not installed")
    for folder, seed in (("train", 0), ("test", 1)):
        for kind in ("bottle", "car", "mug"):
            occam("simulate", tmp_path / folder / kind, kind, "--count", 5, "--seed", seed)
    model = tmp_path / "paper.occam"
    occam("train", "classifier", tmp_path / "train", "-o", model, "--preset", "paper")
    occam("export", model, "-o", tmp_path, "--data", tmp_path / "test")
    true, histograms = libsvm.svm_read_problem(str(tmp_path / "histograms.libsvm"))
    numbers, *_ = libsvm.svm_predict(true, histograms, libsvm.svm_load_model(str(tmp_path / "model.libsvm")), "-q")
    labels = dict(line.split() for line in (tmp_path / "labels.txt").read_text().splitlines())
    ours = [line["label"] for line in lines(occam("classify", model, tmp_path / "test", "--json"))]
    assert [labels[f"{number:.0f}"] for number in numbers] == ours
    assert len(set(ours)) > 1


def test_a_backbone_travels_in_the_model_and_asks_the_rig_for_crops(shown, tmp_path):
    needs(importlib.util.find_spec("onnxruntime"), "onnxruntime, which has no build for Python 3.15")
    network = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        thumbnail (float[1, 3, 32, 32] pixels) => (float[1, 3, 4, 4] cells) {
            cells = AveragePool <kernel_shape = [8, 8], strides = [8, 8]> (pixels)
        }
    """)
    onnx.save(network, tmp_path / "tiny.onnx")
    occam("train", "classifier", shown / "classes", "-o", tmp_path / "m.occam", "--backbone", tmp_path / "tiny.onnx")
    (tmp_path / "tiny.onnx").unlink()
    found = lines(occam("classify", tmp_path / "m.occam", shown / "new", "--json", "--closed"))
    assert [line["label"] for line in found[:2]] == ["mug", "horse"]
    model = load_model(tmp_path / "m.occam")
    assert model.backbone.embed(np.full((9, 9), 255, np.uint8)).reshape(3, 16).std(axis=1) == pytest.approx(0, abs=1e-6)
    with pytest.raises(OccamError, match="--set crop=224"):
        model.classify(observe(read_stack(shown / "new/000")))


def test_without_onnxruntime_a_backbone_says_which_python_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(OccamError, match=r"Python 3\.12 to 3\.14"):
        Backbone("any.onnx", b"").embed(np.zeros((8, 8), np.uint8))
