"""Jobs on ray-traced worktops, which OCCAM_WORKTOPS holds, and on categories."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from contours import f_measure, pixel_counts, with_chosen_rings
from measure import command_cost, milliseconds, table
from rivals import CONTRIB
from worktops import SETS, job_of, observed

import occam
from occam.device.simulator.hardware import capture_scene
from occam.device.simulator.optics import Layer, LayeredScene
from occam.host.job.evaluation import JobScores, score
from occam.host.job.job import Job
from occam.host.models.classification.data import list_classifier_data, read_labelled
from occam.host.models.classification.evaluation import answer_split, halves
from occam.host.models.classification.settings import VladSettings
from occam.host.models.coco import TrueObject, read_objects
from occam.host.models.findings import SceneObject
from occam.shared.compute.processes import running
from occam.shared.compute.workers import in_parallel


def _truth(job: Job, folder: Path) -> dict[str, list[TrueObject]]:
    return {Path(name).name: own for name, own in read_objects(folder.with_suffix(".json"), job.labels)[0].items()}


def _scores(job: Job, folder: Path, threshold: float | None = None) -> JobScores:
    found = {path.name: job.run(each, threshold=threshold).objects for path, each in observed(folder).items()}
    return score(_truth(job, folder), found, job.labels)


def _accuracy(worktop: Path) -> list[object]:
    scores = [_scores(job_of(worktop), worktop / name) for name in SETS]
    rates = [f"{each.f1} ({each.precision})" for each in scores]
    return [f"`{worktop.name}`", *rates, scores[-1].clear_precision, scores[-1].clear_recall]


def _contours(worktop: Path) -> list[object]:
    totals, frames = np.zeros((2, 4), int), []
    for path in (path for name in SETS for path in observed(worktop / name)):
        truth, chosen = cv2.imread(path / "truth/contours.png", 0), with_chosen_rings(occam.read_stack(path))
        totals += [
            pixel_counts(found.mask, truth)
            for found in (observed(path.parent)[path].contours, occam.find_contours(chosen))
        ]
        frames.append(len(chosen.frames) + 1)
    return [f"`{worktop.name}`", *map(f_measure, totals), f"{np.mean(frames):.1f}"]


def _speed(worktop: Path) -> list[object]:
    job, paths, times = job_of(worktop), sorted((worktop / "heap").iterdir()), []
    command = [sys.executable, Path(__file__).with_name("linemod_worktop.py"), worktop / "teach"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | {"PYTHONPATH": str(CONTRIB)}}
    found, truth = ({}, {}), _truth(job, worktop / "heap")
    with running(*command, **pipes) as rival:
        for path in paths * 3:
            print(path, file=rival.stdin, flush=True)
            theirs, matches = json.loads(rival.stdout.readline())
            found[1][path.name] = [SceneObject(label, similarity, box, (0, 0)) for label, similarity, box in matches]
            stack, started = occam.read_stack(path), time.perf_counter()
            found[0][path.name] = job.run(occam.observe(stack)).objects
            times.append((time.perf_counter() - started, theirs))
    own, other = 1000 * np.median(times[len(paths) :], axis=0)
    with tempfile.TemporaryDirectory() as scratch:
        seconds, megabytes = command_cost("train", "job", worktop / "teach", "-o", Path(scratch, "job.occam"))
    size = f"{stack.shape[1]}x{stack.shape[0]}"
    return [
        f"`{worktop.name}`",
        size,
        f"{own:.1f} / {other:.1f} ms: {other / own:.1f}x",
        " / ".join(str(score(truth, each, job.labels).eer) for each in found),
        f"{seconds:.1f} s, {megabytes:.0f} MB",
    ]


def _made_up_class(seed: int) -> list[occam.Observation]:
    """Twelve drops of an object that rests in six ways, each a random star."""
    random, shown, white = np.random.default_rng(seed), [], np.ones((240, 320), np.float32)
    for radii in random.uniform(25, 85, (6, 11)).repeat(2, axis=0):
        turns = np.linspace(0, 2 * np.pi, 12)[1:] + random.uniform(0, 7)
        corners = (160, 120) + radii[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
        layers = [
            Layer(white, white / 2, 900),
            Layer(cv2.fillPoly(0 * white, [corners.astype(np.int32)], 1), white, 600),
        ]
        shown.append(occam.observe(capture_scene(LayeredScene(layers, 10), random)))
    return shown


def _more_classes(worktop: Path) -> Iterator[list[object]]:
    job, stacks = job_of(worktop), list(map(occam.read_stack, observed(worktop / "heap")))
    made_up = list(in_parallel(_made_up_class, range(50 - len(job.labels))))
    jobs = [
        occam.train_job({f"star {n}": own for n, own in enumerate(some)}, base=job) for some in (made_up[:1], made_up)
    ]
    times = milliseconds(
        *(lambda own=own: [own.run(occam.observe(each)) for each in stacks] for own in jobs), repeats=3
    )
    for own, total in zip(jobs, times, strict=True):
        yield [len(own.labels), len(own.views), f"{total / len(stacks):.1f} ms", _scores(own, worktop / "heap").f1]


def _mosaic(scenes: Sequence[occam.Observation], side: int) -> occam.Observation:
    (height, width), tiles = scenes[0].shape, [scenes[n % len(scenes)].contours for n in range(side * side)]
    corners = np.indices((side, side), np.int32).reshape(2, -1).T * np.array([width, height], np.int32)
    first, *rest = (replace(tile, points=tile.points + corner) for tile, corner in zip(tiles, corners, strict=True))
    return replace(scenes[0], contours=replace(first.joined(rest), shape=(side * height, side * width)))


def _more_objects(worktop: Path) -> Iterator[list[object]]:
    job = job_of(worktop)
    for side in (2, 4, 8, 11):
        scene = _mosaic(list(observed(worktop / "touching").values()), side)
        (total,), count = milliseconds(lambda scene=scene: job.run(scene), repeats=3), len(job.run(scene).objects)
        yield [count, f"{total:.1f} ms", f"{total / count:.2f} ms"]


def _categories(data: Path) -> Iterator[list[object]]:
    listed, settings, accuracies = list_classifier_data(data / "classification/category5"), VladSettings(), []
    samples, seen = read_labelled(listed, settings), [each.read(settings.observe) for each in listed]
    for split, is_test in enumerate(halves(listed, by_object=True, splits=10, seed=0)):
        shown = {each.label: [] for each in listed}
        for index in np.flatnonzero(~is_test):
            shown[listed[index].label].append(seen[index])
        job, said = occam.train_job(shown, seed=split), answer_split(samples, is_test, settings, split)
        accuracies += [
            (job.run(seen[i]).label == listed[i].label, label == listed[i].label) for i, label in said.items()
        ]
    own, classifier = 100 * np.mean(accuracies, axis=0)
    yield ["`category5`, accuracy", f"{own:.1f}", f"Classifier: {classifier:.1f}"]
    horses = _scores(occam.train_job(data / "detection/rig_horses/train"), data / "detection/rig_horses/test")
    yield ["`rig_horses`, EER", horses.eer, f"F1 {horses.f1}, precision {horses.precision}"]


def run(data: Path) -> None:
    table("Categories", ["Set", "As a job", ""], _categories(data))
    if not os.environ.get("OCCAM_WORKTOPS"):
        print("\nSet OCCAM_WORKTOPS for the rest.")
        return
    worktops = [each for each in sorted(Path(os.environ["OCCAM_WORKTOPS"]).iterdir()) if (each / "heap").is_dir()]
    whole = [each for each in worktops if (each / "alone").is_dir()]
    table("F1 (precision)", ["Worktop", *SETS, "Clear precision", "Clear recall"], map(_accuracy, whole))
    table("Contours", ["Worktop", "F", "With the rings that a rig chooses", "Its frames"], map(_contours, whole))
    table("Speed", ["Worktop", "Size", "Time / linemod's", "EER / linemod's", "Training"], map(_speed, worktops))
    table("More classes", ["Classes", "Views", "Time", "F1 in heaps"], _more_classes(whole[0]))
    table("More objects", ["Objects", "Time", "Each"], _more_objects(whole[0]))
