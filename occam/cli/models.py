"""The commands that train models and run them on files."""

from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option, Typer

from occam.cli import options
from occam.cli.console import plain, print_json, timed_progress
from occam.cli.options import Changes, Json, ModelFile, ModelOutput, Preset, Samples, Scales, Seed
from occam.shared.errors import OccamError
from occam.shared.io.files import printable
from occam.shared.settings import changed, choose

commands = Typer()
train = Typer(no_args_is_help=True, description="Make a model from a data folder.")
commands.add_typer(train, name="train")


@train.command("job")
def train_job(
    data: options.LabelledData,
    output: ModelOutput,
    base: Annotated[
        Path | None, Option("--from", metavar="JOB", description="Keep this job's classes, and add those in DATA.")
    ] = None,
    calibration: options.CalibrationFile = None,
    rules: options.RulesFile = None,
    seed: Seed = 0,
    changes: Changes = None,
) -> None:
    """Learn to find every object at a station. The folders empty and unknown are optional."""
    import occam
    from occam.host.job.job import JobSettings, with_rules_from
    from occam.host.job.rules import read_rules
    from occam.host.models.file import as_model

    if rules:
        read_rules(rules)
    earlier, progress = as_model(base, occam.Job) if base else None, timed_progress()
    settings = changed(earlier.settings if earlier else JobSettings(), changes or ())
    job = occam.train_job(data, base=earlier, settings=settings, calibration=calibration, seed=seed, progress=progress)
    with_rules_from(job, rules).save(output)
    for taught in job.classes:
        print(plain(f"{taught.label}: {taught}"))
    progress(f"saved {output}: {len(job.labels)} classes, {job.accuracy:.0%} right on samples held out")


@commands.command()
def run(
    model: ModelFile,
    samples: Samples,
    as_json: Json = False,
    threshold: Annotated[
        float | None,
        Option(ge=0, le=1, metavar="T", description="Below this score an object is unknown [default: 0.5]."),
    ] = None,
    draw: Annotated[
        Path | None, Option(metavar="DIR", description="Draw what was found; for one sample, also a picture's name.")
    ] = None,
    calibration: options.CalibrationFile = None,
    rules: options.RulesFile = None,
    cluster: options.Cluster = None,
) -> None:
    """Find all of a job's objects in each sample, in the order for picking."""
    from occam.cli.batch import check_outputs, expanded, picture_names, run_on_samples
    from occam.cli.tables import advice, describe
    from occam.host.job import drawing
    from occam.host.job.calibration.camera import as_calibration
    from occam.host.job.job import Job, JobAnswer, with_rules_from
    from occam.host.models.file import as_model, digest_of, model_bytes
    from occam.shared.io.pictures import is_picture
    from occam.shared.io.samples import Sample

    job, paths = with_rules_from(as_model(model, Job), rules), list(expanded(samples))
    camera, models = as_calibration(calibration), {printable(model.name): digest_of(model_bytes(job))}
    job.gauge_for(camera or job.calibration)
    names = picture_names(paths, [draw], alone=paths == samples[:1] and is_picture(draw)) if draw else {}
    check_outputs([draw / name for name in names.values() if draw], [*paths, model])
    if not cluster:
        job.prepare()

    def answered(sample: Sample) -> tuple[JobAnswer, Sample | None]:
        return job.run(sample, threshold=threshold, calibration=camera), sample if draw else None

    for path, (answer, sample) in run_on_samples(paths, job.settings.observe, answered, cluster):
        if as_json:
            print_json(
                {"file": printable(path), **msgspec.to_builtins(answer), "job": printable(model.stem), "models": models}
            )
        else:
            why = advice(each.message for each in answer.failures if each.cause != "empty")
            print(plain(f"{path}  {'pass' if answer.passed else 'fail'}  {describe(answer.objects)}{why}"))
        if draw and sample is not None:
            drawing.draw(sample, answer).save(draw / names[path])


@train.command("classifier")
def train_classifier(
    data: options.LabelledData,
    output: ModelOutput,
    preset: Preset = "default",
    seed: Seed = 0,
    rotation: Annotated[bool, Option("--rotation", description="Objects may lie any way up.")] = False,
    backbone: options.Backbone = None,
    changes: Changes = None,
) -> None:
    """Learn to say what an object is."""
    import occam
    from occam.host.models.classification.settings import CLASSIFIER_PRESETS

    settings = choose(CLASSIFIER_PRESETS, preset, [*(changes or ()), *["rotation=true"] * rotation])
    progress = timed_progress()
    model = occam.train_classifier(data, preset=settings, backbone=backbone, seed=seed, progress=progress)
    model.save(output)
    progress(f"saved {output}: {len(model.labels)} classes, {model.accuracy:.0%} right in cross-validation")


@train.command("detector")
def train_detector(
    data: Annotated[Path, Argument(metavar="DATA", description="With images/ and backgrounds/, or LABEL/SAMPLE.")],
    output: ModelOutput,
    preset: Preset = "default",
    seed: Seed = 0,
    mirror: Annotated[
        bool, Option("--mirror", description="The class faces both ways, in training and in use.")
    ] = False,
    label: Annotated[
        str | None, Option(metavar="NAME", description="What to call it [default: the model file's name].")
    ] = None,
    rotation: Annotated[
        bool, Option("--rotation", description="Objects lie any way up [default: as their masks show].")
    ] = False,
    boxes: Annotated[Path | None, Option(metavar="COCO.json", description="Boxes, in place of masks.")] = None,
    changes: Changes = None,
) -> None:
    """Learn to find one class of object."""
    import occam
    from occam.host.models.detection.settings import DETECTOR_PRESETS

    progress = timed_progress()
    model = occam.train_detector(
        data,
        label=printable(label or output.stem),
        boxes=boxes,
        mirror=mirror,
        rotation=rotation,
        preset=choose(DETECTOR_PRESETS, preset, changes or ()),
        seed=seed,
        progress=progress,
    )
    model.save(output)
    counts = f"{model.training['objects']} objects and {model.training['backgrounds']} backgrounds"
    progress(f"saved {output}: {model.label}, from {counts}")


@commands.command()
def classify(
    model: ModelFile,
    samples: Samples,
    as_json: Json = False,
    closed: Annotated[
        bool, Option("--closed", description="Always name a trained class, never unknown or empty.")
    ] = False,
    cluster: options.Cluster = None,
) -> None:
    """Say what is in each sample."""
    from occam.cli.batch import run_on_samples
    from occam.cli.tables import advice, describe
    from occam.host.models.classification.classifier import Classifier
    from occam.host.models.file import as_model

    classifier = as_model(model, Classifier)
    for path, found in run_on_samples(
        samples, classifier.settings.observe, lambda s: classifier.classify(s, closed=closed), cluster
    ):
        if as_json:
            print_json({"file": printable(path), **msgspec.structs.asdict(found)})
        else:
            named = describe(found.objects) if found.objects else found.label
            print(plain(f"{path}  {named}{advice(found.quality.values())}"))


@commands.command()
def detect(
    model: ModelFile,
    samples: Samples,
    as_json: Json = False,
    threshold: Annotated[
        float | None, Option(metavar="T", description="The least score, from 0 to 1 [default: 0.5].")
    ] = None,
    everything: Annotated[bool, Option("--all", description="List weak candidates too, for curves.")] = False,
    scales: Scales = None,
    angles: options.Angles = None,
    also: Annotated[
        list[Path] | None, Option(metavar="MODEL", description="Another detector; may be repeated.")
    ] = None,
    draw: Annotated[
        Path | None, Option(metavar="PICTURE", description="Draw what was found; a folder for several.")
    ] = None,
    coco: Annotated[
        Path | None, Option(metavar="FILE.json", description="Also save the detections as COCO JSON.")
    ] = None,
    cluster: options.Cluster = None,
) -> None:
    """Find the model's objects in each sample."""
    from occam.cli.batch import check_outputs, expanded, picture_names, run_on_samples
    from occam.cli.tables import advice, describe
    from occam.host.models.coco import as_coco
    from occam.host.models.detection.detector import DEFAULT_THRESHOLD, Detector, search_with
    from occam.host.models.detection.pictures import detection_sheet
    from occam.host.models.file import as_model
    from occam.shared.io.files import write_atomically
    from occam.shared.io.pictures import write_picture

    if everything and threshold is not None:
        raise OccamError("give either --threshold or --all")
    detectors = [as_model(path, Detector) for path in (model, *(also or ()))]
    least = 0 if everything else DEFAULT_THRESHOLD if threshold is None else threshold
    spans = {"scales": options.parse_span(scales, "--scales"), "angles": options.parse_span(angles, "--angles")}
    search, paths = search_with(detectors, threshold=least, **spans), list(expanded(samples))
    names = picture_names(paths, [draw], alone=paths == samples[:1]) if draw else {}
    check_outputs(
        [*(draw / name for name in names.values() if draw), *([coco] if coco else ())], [*paths, model, *(also or ())]
    )
    exported = {}
    try:
        for path, (sample, found) in run_on_samples(
            paths, detectors[0].settings.observe, lambda s: (s, search(s)), cluster
        ):
            if as_json:
                print_json({"file": printable(path), "detections": list(found), "quality": found.quality})
            else:
                print(plain(f"{path}  {describe(found)}{advice(found.quality.values())}"))
            if draw:
                write_picture(draw / names[path], detection_sheet(detectors, sample, found))
            if coco:
                exported[printable(path)] = sample.shape, found
    finally:
        # The good samples' results are kept, though a bad one ends the command as a mistake.
        if coco and exported:
            write_atomically(coco, msgspec.json.encode(as_coco(exported, [each.label for each in detectors])))
