"""The commands that train models and run them on files."""

from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option, Typer

from occam.cli import options
from occam.cli.console import plain, print_json, timed_progress
from occam.cli.options import Changes, Json, ModelFile, ModelOutput, Preset, Samples, Scales, Seed
from occam.shared.errors import OccamError
from occam.shared.files import printable
from occam.shared.settings import choose

commands = Typer()
train = Typer(no_args_is_help=True, help="Make a model from a data folder.")
commands.add_typer(train, name="train")


@train.command("classifier")
def train_classifier(
    data: options.ClassifierData,
    output: ModelOutput,
    preset: Preset = "default",
    seed: Seed = 0,
    rotation: Annotated[bool, Option("--rotation", help="Objects may lie any way up.")] = False,
    backbone: options.Backbone = None,
    changes: Changes = None,
) -> None:
    """Learn to say what an object is."""
    from occam.host.classification import training
    from occam.host.classification.backbone import Backbone
    from occam.host.classification.data import list_classifier_data, read_labelled
    from occam.host.classification.settings import CLASSIFIER_PRESETS
    from occam.host.model_file import save_model

    settings, progress = (
        choose(CLASSIFIER_PRESETS, preset, [*(changes or ()), *["rotation=true"] * rotation]),
        timed_progress(),
    )
    settings, network = (training.with_crops(settings), Backbone.read(backbone)) if backbone else (settings, None)
    samples = read_labelled(list_classifier_data(data), settings, network)
    progress(f"learning from {len(samples)} samples")
    model = training.train_classifier(samples, settings, backbone=network, seed=seed)
    save_model(model, output)
    progress(f"saved {output}: {len(model.labels)} classes, {model.accuracy:.0%} right in cross-validation")


@train.command("detector")
def train_detector(
    data: Annotated[Path, Argument(metavar="DATA", help="A folder with images/, backgrounds/ and perhaps masks/.")],
    output: ModelOutput,
    preset: Preset = "default",
    seed: Seed = 0,
    mirror: Annotated[bool, Option("--mirror", help="The class faces both ways, in training and in use.")] = False,
    label: Annotated[
        str | None, Option(metavar="NAME", help="What to call it [default: the model file's name].")
    ] = None,
    changes: Changes = None,
) -> None:
    """Learn to find one class of object."""
    from occam.host.detection import training
    from occam.host.detection.data import read_detector_data
    from occam.host.detection.settings import DETECTOR_PRESETS
    from occam.host.model_file import save_model

    settings, progress = choose(DETECTOR_PRESETS, preset, changes or ()), timed_progress()
    objects, backgrounds = read_detector_data(data, settings.observe)
    name = printable(label or output.stem)
    model = training.train_detector(
        objects, backgrounds, settings, label=name, mirror=mirror, seed=seed, progress=progress
    )
    save_model(model, output)
    progress(f"saved {output}: {name}, from {len(objects)} objects and {len(backgrounds)} backgrounds")


@commands.command()
def classify(
    model: ModelFile,
    samples: Samples,
    as_json: Json = False,
    closed: Annotated[bool, Option("--closed", help="Always name a trained class, never unknown or empty.")] = False,
) -> None:
    """Say what is in each sample."""
    from occam.cli.batch import load_as, run_on_samples
    from occam.cli.tables import describe
    from occam.host.classification.classifier import Classifier

    classifier = load_as(model, Classifier)
    for path, found in run_on_samples(
        samples, classifier.settings.observe, lambda s: classifier.classify(s, closed=closed)
    ):
        if as_json:
            print_json({"file": printable(path), **msgspec.structs.asdict(found)})
        else:
            print(plain(f"{path}  {describe(found.objects) if found.objects else found.label}"))


@commands.command()
def detect(
    model: ModelFile,
    samples: Samples,
    as_json: Json = False,
    threshold: Annotated[float | None, Option(metavar="T", help="The least score, from 0 to 1 [default: 0.5].")] = None,
    everything: Annotated[bool, Option("--all", help="List weak candidates too, for curves.")] = False,
    scales: Scales = "1:1",
) -> None:
    """Find the model's objects in each sample."""
    from occam.cli.batch import load_as, run_on_samples
    from occam.cli.tables import describe
    from occam.host.detection.detector import DEFAULT_THRESHOLD, Detector

    if everything and threshold is not None:
        raise OccamError("give either --threshold or --all")
    detector = load_as(model, Detector)
    least = 0 if everything else DEFAULT_THRESHOLD if threshold is None else threshold
    search = detector.search(threshold=least, scales=options.parse_scales(scales))
    for path, found in run_on_samples(samples, detector.settings.observe, search):
        if as_json:
            print_json({"file": printable(path), "detections": found})
        else:
            print(plain(f"{path}  {describe(found)}"))
