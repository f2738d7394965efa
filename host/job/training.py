"""Teaches a job. Each class is learnt from its own samples alone, and then all are scored on samples held out."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from occam.host.job.background import StaticBackground
from occam.host.job.calibration.camera import Calibration, as_calibration
from occam.host.job.categories import CERTAIN, CategoryClassifier
from occam.host.job.data import TrainingSample, diameter, objects_in, read_training_samples, the_object
from occam.host.job.gauge_training import teach_gauge
from occam.host.job.job import Job, JobSettings, TaughtClass
from occam.host.job.learning import ClassTraining, TrainingInstance, learn_class, too_unlike
from occam.host.job.validation import check_held_out_recall, held_out_objects, outliers_of, true_counter_examples
from occam.host.job.views import Appearance, View
from occam.host.models.conditions import Conditions
from occam.host.models.data import Data, list_data, name_of
from occam.host.models.file import as_model
from occam.host.models.findings import EMPTY, UNKNOWN, is_blind, largest_label
from occam.shared.compute.threads import one_thread_each
from occam.shared.compute.workers import Progress, in_parallel, silent
from occam.shared.contours.chains import Contours
from occam.shared.errors import OccamError
from occam.shared.settings import changed, changes_in

log = logging.getLogger(__name__)

FEWEST_SAMPLES = 3
STEPS = 4
"""How often training reports progress, at most."""

# The smallest class is brought towards this many units across, and no picture is worked on at less than this width.
_DIAMETER, _WIDTH = 90, 640
_FEWEST_COUNTER_EXAMPLES = 8
_ADVICE = "show it by itself, well inside the picture, in a dozen drops"


def _unit(objects: dict[str, list[tuple[TrainingSample, Contours]]]) -> float:
    classes = [own for label, own in objects.items() if label != UNKNOWN]
    smallest = min(np.median([diameter(contours) for _, contours in own]) for own in classes)
    widest = max(max(contours.shape) for own in classes for _, contours in own)
    return round(float(np.clip(smallest / _DIAMETER, 0.5, max(widest / _WIDTH, 1))), 2)


def _objects(
    shown: Sequence[TrainingSample], background: StaticBackground | None, faults: dict[str, list[str]]
) -> dict[str, list[tuple[TrainingSample, Contours]]]:
    """By label. Whatever is not background in an empty or unknown sample is a counter-example."""
    objects: dict[str, list[tuple[TrainingSample, Contours]]] = {
        each.label: [] for each in shown if each.label != EMPTY
    }
    empties = sum(each.label == EMPTY for each in shown)
    for each in shown:
        contours = background.removed_from(each.observation.contours) if background else each.observation.contours
        if is_blind(each.observation.quality):
            faults[each.label].append(f"{each.name}: {'; '.join(each.observation.quality.values())}, so it is left out")
        elif each.label in (EMPTY, UNKNOWN):
            # One picture cannot say what stays in its place.
            contours = each.observation.contours if each.label == EMPTY and empties == 1 else contours
            objects.setdefault(UNKNOWN, []).extend((each, group) for group in objects_in(contours))
        elif isinstance(found := the_object(contours), str):
            faults[each.label].append(
                f"{each.name}: {'; '.join([found, *each.observation.quality.values()])}, so it is left out"
            )
        else:
            objects[each.label].append((each, found))
    return {label: own for label, own in objects.items() if own or label != UNKNOWN}


def _check_enough(label: str, count: int, faults: Sequence[str]) -> None:
    if label != UNKNOWN and count < FEWEST_SAMPLES:
        example = f" ({faults[0]})" if faults else ""
        raise OccamError(f"{label} cannot be learnt from {count} good samples{example}; {_ADVICE}")


def learn_words(
    classes: list[TaughtClass], names: dict[str, list[tuple[str, float]]], seed: int
) -> CategoryClassifier | None:
    """Words for the classes that need them. Their verdicts on samples held out overrule the `names` by views."""
    wordy = [each for each in classes if each.examples]
    if not any(each.varies for each in classes):
        return None
    if mute := [each.label for each in classes if each.varies and len(each.examples) < FEWEST_SAMPLES]:
        raise OccamError(f"{mute[0]} varies, so its samples need the preview channel; capture them again with it")
    examples = [(each.label, example) for each in wordy for example in each.examples]
    turned = [each.any_way_up for each in wordy if each.label != UNKNOWN]
    words, called = CategoryClassifier.fit(examples, any_way_up=2 * sum(turned) >= len(turned), seed=seed)
    for label in names.keys() & {each.label for each in wordy}:
        own = [name for (true, _), name in zip(examples, called, strict=True) if true == label]
        if len(own) == len(names[label]):
            names[label] = [
                (word if word and score < CERTAIN else name, score)
                for (name, score), word in zip(names[label], own, strict=True)
            ]
    return words


def _one_of_each(classes: Sequence[TaughtClass]) -> list[TaughtClass]:
    """In the order of their labels, with earlier and new counter-examples joined."""
    joined: dict[str, TaughtClass] = {}
    for each in classes:
        if old := joined.get(each.label):
            views, held_out = (
                old.appearance.views + each.appearance.views,
                Counter(old.held_out) + Counter(each.held_out),
            )
            each = TaughtClass(
                each.label, Appearance(views), examples=old.examples + each.examples, held_out=dict(held_out)
            )
        joined[each.label] = each
    return [joined[label] for label in sorted(joined)]


@one_thread_each()
def train_job(
    data: Data,
    *,
    base: Job | str | Path | None = None,
    labels: Collection[str] | None = None,
    settings: JobSettings | None = None,
    calibration: Calibration | str | Path | None = None,
    seed: int = 0,
    progress: Progress = silent,
    **changes: Any,
) -> Job:
    """Teach a job to find every class in the data. Samples that look wrong are logged and left out.

    Parameters
    ----------
    data : path, or dict of label to list of samples
        About a dozen stacks or observations of each object, alone in view. `empty` and `unknown` are optional.
    base : Job or path, optional
        Its classes are kept as they are, unless they are learnt again here.
    labels : list of str, optional
        Learn only these of the data's classes.
    settings : JobSettings, optional
        What the changes start from; by default the base's.
    calibration : Calibration or path, optional
        Of the rig that took the samples; by default the base's. With one, answers have millimetres.
    seed : int
        The same seed and data give the same job.
    progress : callable
        Is told each step in words.
    **changes
        Settings, as in `observe={"contours": {"threshold": 20}}`.
    """
    base, camera = None if base is None else as_model(base, Job), as_calibration(calibration)
    settings = changed(settings or (base.settings if base else JobSettings()), changes_in(changes))
    progress("finding the contours")
    shown, faults = read_training_samples(data, settings.observe, labels), defaultdict[str, list[str]](list)
    if not any(base or each.label not in (EMPTY, UNKNOWN) for each in shown):
        raise OccamError(f"{name_of(data)}: has no class; a job needs folders LABEL/SAMPLE")
    taught_with = Conditions.shared_by(
        (Conditions.of(each.observation, settings.observe) for each in shown), settings.observe
    )
    shape = base.shape if base else taught_with.shape
    empties = [each.observation.contours for each in shown if each.label == EMPTY]
    background = base.background if base and not empties else StaticBackground.of(empties)
    objects = _objects(shown, background, faults)
    for label, own in objects.items():
        _check_enough(label, len(own), faults[label])
    unit = base.unit if base else _unit(objects)
    # The folder that the base was taught from has all the counter-examples that there are. Another may bring more.
    own_folder = labels is not None and base and set(base.labels) <= list_data(data).keys()
    relearnt = objects.keys() - {UNKNOWN} | ({UNKNOWN} if own_folder else set())
    kept = [each for each in (base.classes if base else ()) if each.label not in relearnt]
    countered = len(objects.get(UNKNOWN, ())) >= _FEWEST_COUNTER_EXAMPLES or any(each.label == UNKNOWN for each in kept)

    def learn(label: str) -> ClassTraining:
        samples = []
        for number, (each, contours) in enumerate(objects[label]):
            if view := View.of(contours, unit):
                samples.append(
                    TrainingInstance(
                        each, f"{each.member}/{number}" if label == UNKNOWN else each.member, contours, view
                    )
                )
            elif label != UNKNOWN:
                faults[label].append(f"{each.name}: has no closed outline, so it is left out")
        _check_enough(label, len(samples), faults[label])
        return learn_class(label, samples, countered=countered)

    progress(f"learning {len(objects.keys() - {UNKNOWN})} classes from {len(shown)} samples")
    learnt = list(in_parallel(learn, objects))
    named = [each for each in (*kept, *(each.taught for each in learnt)) if each.label != UNKNOWN]
    learnt = [true_counter_examples(each, named, unit) if each.taught.label == UNKNOWN else each for each in learnt]
    learnt = [each for each in learnt if each.views]
    if unlike := too_unlike(learnt, kept):
        raise OccamError(f"{unlike[0]} cannot be learnt, as its samples are too unlike one another; {_ADVICE}")
    progress("checking on samples held out")
    found = held_out_objects(learnt, kept, unit)
    if any(misfits := list(map(outliers_of, learnt, found))):
        for at, (each, wrong) in enumerate(zip(learnt, misfits, strict=True)):
            label, rest = each.taught.label, [sample for index, sample in enumerate(each.samples) if index not in wrong]
            faults[label] += [
                f"{each.samples[index].shown.name}: {why}, so it is left out" for index, why in wrong.items()
            ]
            _check_enough(label, len(rest), faults[label])
            learnt[at] = learn_class(label, rest, countered=countered) if wrong else each
        found = held_out_objects(learnt, kept, unit)
    names = {
        each.taught.label: [largest_label(objects) if objects else (UNKNOWN, 0.0) for objects in own]
        for each, own in zip(learnt, found, strict=True)
    }
    fresh = [each.taught for each in learnt]
    classes = [*kept, *fresh]
    words_changed = any(
        each.examples for each in (*fresh, *(base.classes if base else ())) if not any(each is old for old in kept)
    )
    if words_changed and any(each.varies for each in classes):
        progress("learning words for the classes that vary")
    words = base.words if base and not words_changed else learn_words(classes, names, seed)
    for at, taught in enumerate(fresh, len(kept)):
        warnings = [*faults[taught.label], *taught.warnings]
        classes[at] = replace(
            taught, held_out=dict(Counter(name for name, _ in names[taught.label]).most_common()), warnings=warnings
        )
        for warning in warnings:
            log.warning("%s", warning)
    for taught in classes[len(kept) :]:
        # Holding out one of a category's few members costs it much more than a view costs a rigid class.
        check_held_out_recall(taught, 1 / 6 if taught.varies else 1 / 2)
    gauge, settings = (
        teach_gauge(learnt, unit, camera, base.gauge if base else None),
        replace(settings, observe=taught_with.settings),
    )
    return Job(_one_of_each(classes), unit, settings, background, words, shape, gauge, base.rules if base else "")
