"""The detector beside dlib's HOG, and the paper's own experiments."""

import dataclasses
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from measure import command_cost, milliseconds, race, table
from msgspec.structs import replace
from parts import cover_of, tray
from rivals import Hog, grey_picture, linemod

import occam
from occam.device.simulator.shapes import KINDS
from occam.host.models.coco import Truth, read_truth
from occam.host.models.detection.detector import Detector, search_with
from occam.host.models.detection.evaluation import score
from occam.host.models.detection.settings import DETECTOR_PRESETS
from occam.host.models.detection.training.data import TrainingObject, read_detector_data
from occam.host.models.detection.training.stages import fit_detector
from occam.host.models.findings import Detection
from occam.shared.compute.workers import in_parallel
from occam.shared.image import resize
from occam.shared.io.pictures import write_picture
from occam.shared.io.samples import Sample, read_sample
from occam.shared.settings import choose

DEFAULT = DETECTOR_PRESETS["default"]
SEEDS = range(3)
# Each test set, with the options that suit HOG best there.
SETS = {
    "horses/test": {},
    "horses/test_shifted": {"reflect": True, "cost": 100},
    "horses/test_occluded": {},
    "cars/test": {"reflect": True, "cost": 100, "mirror": True},
    "cars/test_scales": {"reflect": True, "cost": 100, "mirror": True},
    "faces/test": {},
    "motorbikes/test": {"cost": 30},
    "rig_horses/test": {},
}


@cache
def trained(
    folder: Path, preset: str, seed: int, changes: tuple[str, ...] = (), masks: int = 99
) -> tuple[Detector, float]:
    started, settings = time.perf_counter(), choose(DETECTOR_PRESETS, preset, changes)
    _, objects, backgrounds = read_detector_data(folder / "train", settings.observe)
    kept = [each for each in objects if each.mask is not None][:masks]
    objects = [each if each in kept else TrainingObject(each.sample) for each in objects]
    model = fit_detector(objects, backgrounds, settings, label=folder.name, mirror=folder.name == "cars", seed=seed)
    return model, time.perf_counter() - started


@cache
def test_set(folder: Path) -> tuple[Truth, dict[str, Sample]]:
    truth = read_truth(folder.with_suffix(".json"), "")
    return truth, {name: read_sample(folder / name, DEFAULT.observe) for name in truth.boxes}


def detections(model: Detector, folder: Path, threshold: float = 0) -> dict[str, list[Detection]]:
    search = search_with([model], threshold=threshold, scales=(0.8, 2.3) if "scales" in folder.name else None)
    samples = test_set(folder)[1]
    return dict(zip(samples, in_parallel(search, samples.values()), strict=True))


def eer(model: Detector, folder: Path) -> float:
    return score(test_set(folder)[0], detections(model, folder)).eer


@cache
def _hog(folder: Path, **options: float) -> Hog:
    return Hog(folder, **options)


def _fresh(given: occam.Stack | np.ndarray) -> occam.Stack | np.ndarray:
    """A stack keeps what was worked out from it, and that work must be timed."""
    return dataclasses.replace(given) if isinstance(given, occam.Stack) else given


def _against_hog(root: Path) -> Iterator[list[object]]:
    for name, options in SETS.items():
        folder, hog = root / name, _hog((root / name).parent, **options)
        truth, samples = test_set(folder)
        models, seconds = zip(*(trained(folder.parent, "default", seed) for seed in SEEDS), strict=True)
        pictures = {file: hog.prepare(grey_picture(folder / file)) for file in samples}
        theirs = {
            file: [Detection("", s, b, (0, 0), 1, 0, False, []) for s, b in hog.detect(p)]
            for file, p in pictures.items()
        }
        search = search_with(models[:1], scales=(0.8, 2.3) if "scales" in name else None)
        given = [occam.read_stack(folder / file) if (folder / file).is_dir() else own for file, own in samples.items()]
        alone = [eer(replace(model, gradients=None, veto=None), folder) for model in models]
        scores = [eer(model, folder) for model in models]
        yield [
            f"`{name}`",
            f"**{np.mean(scores):.1f}**",
            score(truth, theirs).eer,
            f"{np.mean(alone):.1f}",
            race(
                lambda search=search, given=given: [search(_fresh(each)) for each in given],
                lambda hog=hog, pictures=pictures: list(map(hog.detect, pictures.values())),
                repeats=2,
                each=len(samples),
            ),
            f"{np.mean(seconds):.0f} s",
        ]


def _large_pictures(root: Path) -> Iterator[list[str]]:
    model, hog = trained(root / "horses", "default", 0)[0], _hog(root / "horses")
    tiles = [grey_picture(path)[:240, :320] for path in sorted((root / "horses/test_shifted").iterdir())[::8][:25]]
    mosaic = np.vstack([np.hstack(tiles[row : row + 5]) for row in range(0, 25, 5)])
    for width, height in ((640, 480), (1440, 1080)):
        picture = mosaic[:height, :width].copy()
        ours = lambda picture=picture: model.detect(picture, scales=(1, 4))  # noqa: E731
        yield [f"Scales 1 to 4, {width}x{height} photograph, against HOG", race(ours, lambda p=picture: hog.detect(p))]


def _part_detector(kind: str) -> Detector:
    random = np.random.default_rng([0, *kind.encode()])
    shown = [TrainingObject.outlined(occam.observe(tray([kind], random, None if n else 0)[0])) for n in range(12)]
    others = [other for other in KINDS if other != kind]
    return fit_detector(
        shown, [occam.observe(tray(others[n : n + 2], random)[0]) for n in range(3)], DEFAULT, label=kind
    )


def _parts(models: Sequence[Detector]) -> Iterator[list[str]]:
    random = np.random.default_rng(1)
    kinds = [random.choice(KINDS, 3).tolist() for _ in range(60)]
    trays = [tray(own, random) for own in kinds]
    scenes = [(occam.observe(stack), poses) for stack, poses in trays]
    for model in models:
        ranked, errors = [], []
        for own, (observation, poses) in zip(kinds, scenes, strict=True):
            true = poses[np.equal(own, model.label)]
            for found in model.detect(observation, threshold=0):
                apart = np.linalg.norm(true[:, :2] - found.centre, axis=1)
                ranked.append((-found.score, hit := apart.min(initial=99) < 10))
                if hit:
                    errors.append((apart.min(), abs((found.angle - true[apart.argmin(), 2] + 180) % 360 - 180)))
                    true = np.delete(true, apart.argmin(), axis=0)
        count = sum(own.count(model.label) for own in kinds)
        (total,) = milliseconds(lambda model=model: [model.detect(_fresh(stack)) for stack, _ in trays], repeats=2)
        place, angle = np.median(errors, axis=0)
        rival, matches = linemod(cover_of(model.label, 320, 240, 0), [stack.picture for stack, _ in trays])
        theirs = []
        for own, (_, poses), found in zip(kinds, trays, matches, strict=True):
            true = poses[np.equal(own, model.label), :2]
            for _, similarity, (x, y, width, height) in found:
                apart = np.linalg.norm(true - (x + width / 2, y + height / 2), axis=1)
                theirs.append((-similarity, hit := apart.min(initial=99) < 40))
                true = np.delete(true, apart.argmin(), axis=0) if hit else true
        rates = " / ".join(
            f"{100 * sum(hit for _, hit in sorted(each)[:count]) / count:.1f}" for each in (ranked, theirs)
        )
        times = f"{total / len(scenes):.1f} / {rival:.1f} ms: {rival * len(scenes) / total:.1f}x"
        yield [model.label, rates, f"{place:.2f} px", f"{angle:.2f}°", times]


def _training_growth(folder: Path) -> Iterator[list[object]]:
    """The set's pictures, copied at slightly different sizes; the masks stay ten."""
    with tempfile.TemporaryDirectory() as scratch:
        data, random = shutil.copytree(folder, Path(scratch, "data")), np.random.default_rng(0)
        originals = list(map(grey_picture, sorted((folder / "images").iterdir())))
        for count in (50, 150, 500):
            for number in range(len(list((data / "images").iterdir())), count):
                picture = resize(originals[number % len(originals)], random.uniform(0.9, 1.1))
                write_picture(data / f"images/copy{number}.png", picture)
            seconds, megabytes = command_cost("train", "detector", data, "-o", data / "model.occam")
            yield [count, f"{seconds:.1f} s", f"{megabytes:.0f} MB"]


def _sharing(root: Path) -> list[str]:
    models = [
        trained(root / name, "default", seed)[0] for name in ("horses", "cars", "faces", "motorbikes") for seed in SEEDS
    ]
    together, pictures = search_with(models[:10]), list(test_set(root / "horses/test")[1].values())
    one_by_one = lambda: [model.detect(picture) for picture in pictures for model in models[:10]]  # noqa: E731
    return [
        "Ten models together, against one by one",
        race(lambda: list(map(together, pictures)), one_by_one, repeats=2, each=len(pictures)),
    ]


def run(data: Path) -> None:
    root = data / "detection"
    heading = ["Set", "EER", "HOG's", "Fragments alone", "Time a sample / HOG's", "Training"]
    table("The default", heading, _against_hog(root))
    table("Larger searches", ["Search", "Time"], [*_large_pictures(root), _sharing(root)])
    models = [_part_detector(kind) for kind in ("spanner", "mug", "horse")]
    table(
        "Rigid parts at any angle",
        ["Part", "EER / linemod's", "Median error", "In angle", "Time / linemod's"],
        _parts(models),
    )
    table("Training on horses", ["Pictures", "Time", "Peak memory"], _training_growth(root / "horses/train"))
