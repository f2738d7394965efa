"""The classifiers: accuracy, unknown objects, calibration and speed."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import milliseconds, table

from occam import Observation
from occam.host.models.classification.data import LabelledSample, list_classifier_data, read_labelled
from occam.host.models.classification.evaluation import accuracy_of, answer_split, halves
from occam.host.models.classification.settings import CLASSIFIER_PRESETS, unfiltered
from occam.host.models.classification.training import fit_classifier, with_backbone

DEFAULT, PAPER = CLASSIFIER_PRESETS["default"], CLASSIFIER_PRESETS["paper"]


def _half(samples: Sequence[LabelledSample], which: np.ndarray) -> list[LabelledSample]:
    return [samples[index] for index in np.flatnonzero(which)]


def _unknowns(samples: Sequence[LabelledSample], tests: Sequence[np.ndarray]) -> dict[str, str]:
    """A different fifth of the classes is left out of each split."""
    labels, shares = np.array([each.label for each in samples]), []
    for split, is_test in enumerate(tests):
        left_out = np.isin(labels, np.unique(labels)[split % 5 :: 5])
        model = fit_classifier(_half(samples, ~is_test & ~left_out), DEFAULT)
        known, novel = (
            np.array([model.method.predict(each.features).open_set_score for each in _half(samples, which)])
            for which in (is_test & ~left_out, left_out)
        )
        least = model.scores.least_open_set_score
        shares.append([np.mean(novel < np.percentile(known, 5)), np.mean(known >= least), np.mean(novel < least)])
    at_95, kept, rejected = np.mean(shares, axis=0)
    return {
        "Unknown rejected with 95% of known kept": f"{at_95:.0%}",
        "As trained: known kept, unknown rejected": f"{kept:.0%}, {rejected:.0%}",
    }


def _calibration_error(samples: Sequence[LabelledSample], tests: Sequence[np.ndarray]) -> str:
    answers = []
    for is_test in tests:
        model = fit_classifier(_half(samples, ~is_test), DEFAULT)
        for each in _half(samples, is_test):
            label, score = model.name(each.features, closed=True)
            answers.append((score, label == each.label))
    scores, right = np.array(answers).T
    return f"{np.abs(np.bincount((10 * scores).astype(int), scores - right)).sum() / len(scores):.3f}"


def _measures(folder: Path) -> dict[str, str]:
    listed = list_classifier_data(folder)
    tests = halves(listed, by_object=True, splits=10, seed=0)

    def accuracy(samples: Sequence[LabelledSample], settings: object, examples: int | None = None) -> str:
        found = accuracy_of(
            samples, [answer_split(samples, t, settings, i, examples) for i, t in enumerate(tests)], "object"
        )
        return f"{found.mean} ± {found.spread}"

    started = time.perf_counter()
    samples = read_labelled(listed, DEFAULT)
    model = fit_classifier(samples, DEFAULT)
    trained = time.perf_counter() - started
    rows = {name: accuracy(read_labelled(listed, s), s) for name, s in (("BOW", unfiltered(PAPER)), ("BOW+OC", PAPER))}
    rows["**Default**"] = accuracy(samples, DEFAULT)
    if path := os.environ.get("OCCAM_BACKBONE"):
        cropped, network = with_backbone(DEFAULT, path)
        rows["With the backbone"] = accuracy(read_labelled(listed, cropped, network), cropped)
    rows |= {f"Default, {count} examples a class": accuracy(samples, DEFAULT, count) for count in (2, 3, 5, 8)}
    rows |= _unknowns(samples, tests) | {"Expected calibration error": _calibration_error(samples, tests)}
    wire = [each.read(DEFAULT.observe).to_bytes() for each in listed]
    (total,) = milliseconds(lambda: [model.classify(Observation.from_bytes(each)) for each in wire], repeats=3)
    return rows | {
        "Decoding and classifying": f"{total / len(wire):.1f} ms",
        "Reading and training": f"{trained:.1f} s",
    }


def _growth(samples: Sequence[LabelledSample]) -> Iterator[list[str]]:
    """Times only: the samples are one set's, turned, and dealt into made-up classes."""
    for classes, count in ((10, 1000), (30, 3000), (100, 10_000)):
        many = []
        for index in range(count):
            bag = samples[index % len(samples)].features
            turned = replace(bag, crop=bag.crop.posed(mirrored=False, turn=index / len(samples)))
            many.append(LabelledSample(turned, str(index % len(samples) % classes), str(index)))
        started = time.perf_counter()
        model = fit_classifier(many, DEFAULT)
        trained = time.perf_counter() - started
        (judged,) = milliseconds(lambda model=model, bag=bag: model.name(bag, closed=False))
        yield [classes, count, f"{trained:.1f} s", f"{judged:.1f} ms"]


def run(data: Path) -> None:
    folders = [data / "classification" / name for name in ("category5", "category16")]
    first, second = map(_measures, folders)
    table("Accuracy in %", ["", *(f"`{f.name}`" for f in folders)], ([key, first[key], second[key]] for key in first))
    samples = read_labelled(list_classifier_data(folders[1]), DEFAULT)
    table("Growth", ["Classes", "Samples", "Training", "Naming one object"], _growth(samples))
