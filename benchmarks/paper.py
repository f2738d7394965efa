"""The detection paper's experiments, with the paper preset."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from detector import SEEDS, detections, eer, test_set, trained
from measure import milliseconds, table

CLASSES = ("horses", "cars", "faces", "motorbikes")
ABLATIONS = {
    "No orientation": ("lambdas=0",),
    "No perturbation": ("stretch=1", "turn=0", "shift=0"),
    "No refinement": ("refine=false",),
    "No training against clutter": ("clutter=false",),
    "Stage 1 alone": ("bootstraps=0",),
}


def _roc_eer(folder: Path, seed: int) -> float:
    """Of telling the pictures with an object from those with none, by their best detection."""
    found, truth = detections(trained(folder, "paper", seed)[0], folder / "test"), test_set(folder / "test")[0]
    best = np.array([own[0].score for own in found.values()])
    present = np.array([bool(truth.boxes[name]) for name in found])
    if present.all():
        return np.nan
    return 100 * max(min(np.mean(best[present] >= level), np.mean(best[~present] < level)) for level in best)


def _classes(root: Path) -> Iterator[list[str]]:
    for folder in (root / name for name in CLASSES):
        models, seconds = zip(*(trained(folder, "paper", seed) for seed in SEEDS), strict=True)
        samples = list(test_set(folder / "test")[1].values())
        (total,) = milliseconds(lambda model=models[0], samples=samples: list(map(model.detect, samples)), repeats=1)
        scores = ", ".join(str(eer(model, folder / "test")) for model in models)
        roc = f"{np.mean([_roc_eer(folder, seed) for seed in SEEDS]):.1f}".replace("nan", "no backgrounds")
        yield [folder.name, scores, roc, f"{np.mean(seconds):.0f} s", f"{total / len(samples):.1f} ms"]


def run(data: Path) -> None:
    horses = data / "detection/horses"

    def mean(changes: tuple[str, ...] = (), masks: int = 99) -> str:
        models = [trained(horses, "paper", seed, changes, masks)[0] for seed in SEEDS]
        return f"{np.mean([eer(model, horses / 'test') for model in models]):.1f}"

    table(
        "The paper preset",
        ["Class", "EER by seed", "ROC EER", "Training", "Time a picture"],
        _classes(horses.parent),
    )
    rows = [[name, mean(changes)] for name, changes in ABLATIONS.items()]
    table(
        "Its parts, on horses",
        ["Change", "EER"],
        [*rows, *([f"{n} of the 10 masks", mean(masks=n)] for n in (1, 2, 5))],
    )
