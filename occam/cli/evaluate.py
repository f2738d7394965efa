"""The commands that measure models."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from occam.cli import options
from occam.cli.console import plain, print_json, timed_progress
from occam.cli.options import Changes, Json, ModelFile, Scales, Seed
from occam.shared.io.files import printable
from occam.shared.settings import choose

commands = Typer()
evaluate = Typer(no_args_is_help=True, description="Measure how well models do.")
commands.add_typer(evaluate, name="eval")


TruthFile = Annotated[Path, Argument(metavar="TRUTH.json", description="The true boxes, as COCO JSON.")]
Images = Annotated[Path | None, Option(metavar="DIR", description="Its pictures [default: TRUTH/, or beside it].")]


@evaluate.command("job")
def evaluate_job(
    model: ModelFile,
    truth_file: TruthFile,
    images: Images = None,
    as_json: Json = False,
    cluster: options.Cluster = None,
) -> None:
    """Give a job's F1, precision and recall at its own threshold, overall and for each class."""
    import occam

    scores = occam.evaluate_job(model, truth_file, images=images, cluster=cluster)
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
    data: options.LabelledData,
    splits: Annotated[int, Option(ge=1, metavar="N", description="How many random half-and-half splits.")] = 10,
    by: Annotated[
        Literal["picture", "object"] | None,
        Option(description="What stays whole in a split [default: object, where named]."),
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
    import occam
    from occam.cli.tables import print_accuracies
    from occam.host.models.classification.settings import CLASSIFIER_PRESETS, PAPER_SETTINGS, BowSettings, unfiltered
    from occam.host.models.classification.training import with_backbone
    from occam.shared.io.pictures import check_writable

    chosen = choose(CLASSIFIER_PRESETS, preset, changes or ())
    paper = chosen if preset == "paper" and isinstance(chosen, BowSettings) else PAPER_SETTINGS
    methods = {"BOW": unfiltered(paper), "BOW+OC": paper} | ({} if chosen is paper else {preset: chosen})
    methods |= {"backbone": with_backbone(chosen, backbone)[0]} if backbone else {}
    if mistakes:
        check_writable(mistakes)
    accuracies, progress = {}, timed_progress()
    for method, settings in methods.items():
        accuracies[method] = accuracy = occam.evaluate_classifier(
            data,
            splits=splits,
            by=by,
            examples=examples,
            preset=settings,
            backbone=backbone if method == "backbone" else None,
            seed=seed,
            cluster=cluster,
            progress=partial(lambda name, step: progress(f"{name}: {step}"), method),
        )
    if mistakes:
        accuracy.mistakes.save(mistakes)
    if as_json:
        for method, own in accuracies.items():
            figures = {"mean": own.mean, "spread": own.spread, "splits": own.splits, "confusion": own.confusion}
            print_json({"by": own.by, "method": method, **figures})
    else:
        print(f"Accuracy in %, mean ± standard deviation of {splits} splits by {accuracy.by}")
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
    import occam

    spans = options.parse_span(scales, "--scales"), options.parse_span(angles, "--angles")
    scores = occam.evaluate_detector(
        model, truth_file, images=images, scales=spans[0], angles=spans[1], cluster=cluster
    )
    if plot:
        scores.plot(printable(model.stem)).save(plot)
    if as_json:
        print_json({"eer": scores.eer, "ap": scores.ap})
    else:
        print(f"EER {scores.eer}  AP {scores.ap}  ({scores.samples} pictures, hit rule {scores.rule})")
