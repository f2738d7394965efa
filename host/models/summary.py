"""What a model is, what it was trained on, and how it scored."""

from typing import Any

from occam.host.job.job import Job
from occam.host.models.classification.classifier import Classifier
from occam.host.models.classification.vlad import VladClassifier
from occam.host.models.detection.detector import Detector
from occam.host.models.file import VERSION, Model
from occam.shared.settings import flatten


def _classes(model: Classifier) -> dict[str, str]:
    method, classes = model.method, {}
    for index, label in enumerate(model.labels):
        notes = [f"{model.samples[index]} samples", f"{model.accuracies[index]:.0%} right"]
        if isinstance(method, VladClassifier):
            notes += ["told from its mirror image"] * method.handed[index]
            notes += ["told by its size"] * int((method.families == method.families[index]).sum() > 1)
        classes[label] = ", ".join(notes)
    return classes


def _classifier(model: Classifier) -> dict[str, Any]:
    return {
        "kind": "classifier",
        "backbone": model.backbone and model.backbone.name,
        "samples": sum(model.samples),
        "cross-validated accuracy": round(model.accuracy, 3),
        "classes": _classes(model),
    }


def _detector(model: Detector) -> dict[str, Any]:
    return {
        "kind": "detector",
        "label": model.label,
        "size": [round(side / model.zoom) for side in model.box[2:]],
        "faces both ways": model.mirror,
        "lies any way up": model.any_way_up,
        "symmetry in degrees": model.symmetry,
        "rigid": model.rigid,
        "fragments": len(model.ensemble.fragments),
        "training": model.training,
    }


def _job(model: Job) -> dict[str, Any]:
    return {
        "kind": "job",
        "samples": sum(each.samples for each in model.classes),
        "held-out accuracy": round(model.accuracy, 3),
        "classes": {each.label: str(each) for each in model.classes},
        "samples left out": dict(text.rpartition(": ")[::2] for each in model.classes for text in each.warnings)
        or None,
        "ignores scenery": model.scenery is not None,
    }


def summarise(model: Model) -> dict[str, Any]:
    match model:
        case Job():
            own = _job(model)
        case Classifier():
            own = _classifier(model)
        case Detector():
            own = _detector(model)
    return own | {"format version": VERSION, "channels": list(model.channels), "settings": flatten(model.settings)}
