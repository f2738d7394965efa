"""What a model is, what it was trained on, and how it scored."""

from typing import Any

from occam.host.classification.classifier import Classifier
from occam.host.classification.shape_words import ShapeWords
from occam.host.detection.detector import Detector
from occam.host.model_file import VERSION, Model
from occam.shared.settings import flatten


def _classes(model: Classifier) -> dict[str, str]:
    method, classes = model.method, {}
    for index, label in enumerate(model.labels):
        notes = [f"{model.samples[index]} samples", f"{model.accuracies[index]:.0%} right"]
        if isinstance(method, ShapeWords):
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


def summarise(model: Model) -> dict[str, Any]:
    own = _classifier(model) if isinstance(model, Classifier) else _detector(model)
    return own | {"format version": VERSION, "channels": list(model.channels), "settings": flatten(model.settings)}
