"""From a data folder to models for one of its classes, with an honest score."""

from collections.abc import Sequence
from pathlib import Path
from typing import override

import msgspec

from occam.host.classification.data import list_classifier_data, read_labelled
from occam.host.classification.settings import CLASSIFIER_PRESETS
from occam.host.classification.training import train_classifier
from occam.host.detection.data import Shown, read_detector_data
from occam.host.detection.settings import DETECTOR_PRESETS
from occam.host.detection.training import train_detector
from occam.host.findings import EMPTY
from occam.host.model_file import Model
from occam.host.teaching.samples import DataFolder, checked_name
from occam.host.teaching.shelf import CLASSIFIER_FILE, detector_file
from occam.shared.errors import OccamError
from occam.shared.samples import Sample
from occam.shared.workers import Progress

FOLDS, FEWEST_SAMPLES = 3, 5
STEPS = FOLDS + 3
"""How often a lesson reports progress, at most."""
_SETTINGS = DETECTOR_PRESETS["default"]


class Report(msgspec.Struct):
    """Each sample is judged by a model that did not learn from it. `accuracy` is None with only one class."""

    label: str
    shown: int
    found: int
    backgrounds: int
    mistaken: int
    accuracy: float | None = None

    @override
    def __str__(self) -> str:
        classes = "" if self.accuracy is None else f"; the classifier is right {self.accuracy:.0%} of the time"
        found = f"found in {self.found} of {self.shown} poses, and wrongly in {self.mistaken} of {self.backgrounds}"
        return f"{self.label}, in cross-validation: {found} other scenes{classes}"


def _cross_validated(objects: Sequence[Shown], backgrounds: Sequence[Sample], label: str, progress: Progress) -> Report:
    found = mistaken = 0
    for fold in range(FOLDS):
        progress(f"checking on poses held back, {fold + 1} of {FOLDS}")
        shown = [each for index, each in enumerate(objects) if index % FOLDS != fold]
        bare = [each for index, each in enumerate(backgrounds) if index % FOLDS != fold]
        detector = train_detector(shown, bare, _SETTINGS, label=label)
        found += sum(bool(detector.detect(each.sample)) for each in objects[fold::FOLDS])
        mistaken += sum(bool(detector.detect(each)) for each in backgrounds[fold::FOLDS])
    return Report(label, len(objects), found, len(backgrounds), mistaken)


def teach(data: Path, label: str, progress: Progress) -> tuple[dict[str, Model], Report]:
    """A detector for the label and, given other classes, a classifier for all; by the names of their files."""
    label = checked_name(label)
    sizes = {name: len(samples) for name, samples in DataFolder(data).listing().items() if name != EMPTY}
    if sizes.get(label, 0) < FEWEST_SAMPLES:
        raise OccamError(
            f"{label} has {sizes.get(label, 0)} poses; capture at least {FEWEST_SAMPLES}, and better a dozen"
        )
    progress("finding the contours")
    objects, backgrounds = read_detector_data(data, _SETTINGS.observe, label=label)
    report = _cross_validated(objects, backgrounds, label, progress)
    progress("learning from every pose")
    models: dict[str, Model] = {detector_file(label): train_detector(objects, backgrounds, _SETTINGS, label=label)}
    # A class that has only just been started must not hold this one up.
    if len(ready := {name for name, size in sizes.items() if size >= FEWEST_SAMPLES}) > 1:
        progress("learning to tell the classes apart")
        listed, settings = (
            [each for each in list_classifier_data(data) if each.label in ready],
            CLASSIFIER_PRESETS["default"],
        )
        models[CLASSIFIER_FILE] = classifier = train_classifier(read_labelled(listed, settings), settings)
        report.accuracy = round(classifier.accuracy, 3)
    return models, report
