"""The commands that measure models."""

import operator
from collections.abc import Collection
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option, Typer

from occam.cli import options
from occam.cli.console import plain, print_json, timed_progress, with_bar
from occam.cli.options import Changes, Json, ModelFile, Scales, Seed
from occam.shared.errors import OccamError
from occam.shared.settings import choose

commands = Typer()
evaluate = Typer(no_args_is_help=True, description="Measure how well models do.")
commands.add_typer(evaluate, name="eval")


class Unit(StrEnum):
    PICTURE = "picture"
    OBJECT = "object"


TruthFile = Annotated[Path, Argument(metavar="TRUTH.json", description="The true boxes, as COCO JSON.")]
Images = Annotated[Path | None, Option(metavar="DIR", description="Its pictures [default: TRUTH/, or beside it].")]


def _pictures(truth_file: Path, images: Path | None, names: Collection[str]) -> dict[Path, str]:
    """Where each of the pictures that a truth file names is."""
    own = truth_file.with_suffix("")
    folder = images or (own if any((own / name).exists() for name in names) else truth_file.parent)
    paths = {folder / name: name for name in names}
    if missing := [path for path in paths if not path.exists()]:
        raise OccamError(f"{missing[0]}: is listed in {truth_file} but not there; give its folder with --images")
    return paths


@evaluate.command("job")
def evaluate_job(
    model: ModelFile,
    truth_file: TruthFile,
    images: Images = None,
    as_json: Json = False,
    cluster: options.Cluster = None,
) -> None:
    """Give a job's F1, precision and recall at its own threshold, overall and for each class."""
    from occam.cli.batch import load_as, run_on_samples
    from occam.host.job.evaluation import score
    from occam.host.job.job import Job
    from occam.host.models.coco import read_objects

    job = load_as(model, Job)
    truth = read_objects(truth_file, job.labels)
    names = _pictures(truth_file, images, truth)
    if not cluster:
        job.prepare()
    answers = run_on_samples(list(names), job.settings.observe, job.run, cluster)
    scores = score(truth, {names[path]: answer.objects for path, answer in answers if path in names}, job.labels)
    if as_json:
        print_json(scores)
        return
    width = max(map(len, [*scores.classes, "all"]))
    for label, own in [*scores.classes.items(), ("all", scores)]:
        print(plain(f"{label:{width}}  F1 {own.f1:5.1f}  precision {own.precision:5.1f}  recall {own.recall:5.1f}"))
    print(
        f"EER {scores.eer}; of uncovered objects, precision {scores.clear_precision} and recall {scores.clear_recall}"
    )


@evaluate.command("classifier")
def evaluate_classifier(
    data: options.ClassifierData,
    splits: Annotated[int, Option(ge=1, metavar="N", description="How many random half-and-half splits.")] = 10,
    by: Annotated[
        Unit | None, Option(description="What stays whole in a split [default: object, where named].")
    ] = None,
    preset: Annotated[str, Option(metavar="NAME", description="With paper, only the paper's two methods.")] = "default",
    examples: Annotated[
        int | None, Option(ge=2, metavar="N", description="Train on only so many of each class.")
    ] = None,
    backbone: options.Backbone = None,
    mistakes: Annotated[Path | None, Option(metavar="PICTURE", description="Draw the last method's mistakes.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
    changes: Changes = None,
    cluster: options.Cluster = None,
) -> None:
    """Compare BOW, the paper's BOW+OC and the default, on the same splits. --set changes the preset's method."""
    from occam.cli.tables import print_accuracies
    from occam.host.cluster import workers_at
    from occam.host.models.classification import evaluation
    from occam.host.models.classification.backbone import Backbone
    from occam.host.models.classification.data import list_classifier_data, read_labelled
    from occam.host.models.classification.settings import CLASSIFIER_PRESETS, unfiltered
    from occam.host.models.classification.training import with_crops
    from occam.shared.io.pictures import check_writable, write_picture

    chosen = choose(CLASSIFIER_PRESETS, preset, changes or ())
    paper = chosen if preset == "paper" else CLASSIFIER_PRESETS["paper"]
    methods = {"BOW": unfiltered(paper), "BOW+OC": paper} | ({} if preset == "paper" else {preset: chosen})
    network = Backbone.read(backbone) if backbone else None
    methods |= {"backbone": with_crops(chosen)} if network else {}
    if mistakes:
        check_writable(mistakes)
    listed = list_classifier_data(data)
    named = any(each.object for each in listed)
    if by is Unit.OBJECT and not named:
        raise OccamError(f"{data}: names no objects; arrange it as LABEL/OBJECT/SAMPLE, or use --by picture")
    unit = by or (Unit.OBJECT if named else Unit.PICTURE)
    tests = evaluation.halves(listed, by_object=unit is Unit.OBJECT, splits=splits, seed=seed)
    accuracies, progress = {}, timed_progress()
    for method, settings in methods.items():
        progress(f"{method}: {len(listed)} samples, {splits} splits")
        samples = read_labelled(listed, settings, network if method == "backbone" else None)
        jobs = [partial(evaluation.answer_split, samples, t, settings, seed + n, examples) for n, t in enumerate(tests)]
        with workers_at(cluster) as workers:
            answers = list(with_bar(workers.map(operator.call, jobs), splits))
        accuracies[method] = evaluation.accuracy_of(samples, answers)
    if mistakes:
        write_picture(mistakes, evaluation.mistakes_sheet(samples, answers))
    if as_json:
        for method, accuracy in accuracies.items():
            print_json({"by": unit, "method": method, **msgspec.structs.asdict(accuracy)})
    else:
        print(f"Accuracy in %, mean ± standard deviation of {splits} splits by {unit}")
        print_accuracies(accuracies)


@evaluate.command("detector")
def evaluate_detector(
    model: ModelFile,
    truth_file: TruthFile,
    images: Images = None,
    scales: Scales = None,
    angles: options.Angles = None,
    plot: Annotated[Path | None, Option(metavar="PICTURE", description="Plot recall against precision.")] = None,
    as_json: Json = False,
    cluster: options.Cluster = None,
) -> None:
    """Give a detector's recall-precision equal error rate and average precision."""
    from occam.cli.batch import load_as, run_on_samples
    from occam.host.models.coco import read_truth
    from occam.host.models.detection.detector import Detector, search_with
    from occam.host.models.detection.evaluation import curve, score
    from occam.host.models.detection.pictures import curve_picture
    from occam.shared.io.pictures import write_picture

    detector = load_as(model, Detector)
    truth = read_truth(truth_file, detector.label)
    names = _pictures(truth_file, images, truth.boxes)
    spans = {"scales": options.parse_span(scales, "--scales"), "angles": options.parse_span(angles, "--angles")}
    outcomes = run_on_samples(
        list(names), detector.settings.observe, search_with([detector], threshold=0, **spans), cluster
    )
    found = {names[path]: detections for path, detections in outcomes if path in names}
    scores = score(truth, found)
    if plot:
        write_picture(plot, curve_picture(*curve(truth, found), f"{detector.label}: EER {scores.eer}, AP {scores.ap}"))
    if as_json:
        print_json(scores)
    else:
        print(f"EER {scores.eer}  AP {scores.ap}  ({len(names)} pictures, hit rule {truth.rule})")
