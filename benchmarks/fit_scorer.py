"""Fits the job's scorer, and writes host/job/scorer.json: `python benchmarks/fit_scorer.py WORKTOP...`

Never give it a worktop that figures are reported on. Each scene is searched with all classes, and again with a random
few, so that the rest stand in for strangers. What the scorer keeps changes what it is asked next, so this is repeated.
"""

import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from sklearn.neural_network import MLPClassifier
from worktops import SETS, job_of, observed

from occam.host.job import search
from occam.host.job.curves import curves_of
from occam.host.job.explanation import CUES, FitScorer
from occam.host.job.job import Job
from occam.host.job.scorer import FILE
from occam.host.models.boxes import overlaps

ROUNDS, NEURONS, SMOOTHNESS = 3, 10, 15.0
# A wrong name for a stranger that lies by itself is the worst mistake.
LONE_STRANGER = 3.0

type Row = tuple[np.ndarray, bool, float]


@cache
def truth_of(file: Path) -> dict[str, dict[int, dict]]:
    coco = json.loads(file.read_text())
    names = {image["id"]: Path(image["file_name"]).name for image in coco["images"]}
    return {name: {a["number"]: a for a in coco["annotations"] if a["image_id"] == key} for key, name in names.items()}


def rows_of(job: Job, path: Path, allowed: np.ndarray) -> Iterator[Row]:
    """The cues of the fits that were judged, whether each is right, and its weight. Near misses are left out."""
    truth, numbers = truth_of(path.parent.with_suffix(".json"))[path.name], cv2.imread(path / "truth/objects.png", 0)
    _, fits, explanation = job.searcher.search(curves_of(observed(path.parent)[path].contours, job.unit), allowed)
    tries: dict[tuple[int, str], int] = {}
    for index in sorted(
        np.flatnonzero(explanation.scores), key=lambda i: (~explanation.kept[i], -explanation.cues[i, 1])
    ):
        own, label, last = (
            slice(*fits.pairs.starts[index : index + 2]),
            job.views[fits.views[index]][0],
            np.array(numbers.shape[::-1]) - 1,
        )
        placed, met = fits.pairs.placed[:, own].T, (fits.pairs.partners[own] >= 0) & (np.abs(fits.pairs.gaps[own]) < 3)
        x, y = np.clip((placed[met, :2] + 1.5 * placed[met, 2:]) * job.unit + 0.5, 0, last).astype(int).T
        counts = np.bincount(numbers[y, x], minlength=2)[1:]
        true, points = truth.get(counts.argmax() + 1), np.clip(placed[:, :2] * job.unit, 0, last)
        agreement = 0.0
        if true and true["label"] == label:
            box = np.append(points.min(axis=0), np.ptp(points, axis=0) + 1)
            agreement = min(
                overlaps(box, np.array([true["bbox"], true["whole_bbox"]])).max(), counts.max() / counts.sum()
            )
        # One object is right only once, and many rejected fits of it would outweigh the rest.
        tries[key] = tried = tries.get(key := (counts.argmax(), label), 0) + 1
        if tried > 1 and not explanation.kept[index] and (tried > 2 or agreement >= 0.5):
            continue
        if agreement < 0.5 or tried > 1:
            yield (
                explanation.cues[index],
                False,
                LONE_STRANGER if len(truth) == 1 and true and true["label"] != label else 1.0,
            )
        elif agreement > 0.7 and true["visible"] >= 0.65:
            yield explanation.cues[index], True, 1.0


def gathered(worktop: Path, random: np.random.Generator) -> Iterator[Row]:
    job = job_of(worktop)
    labels = np.array([label for label, _ in job.views])
    for path in (path for name in SETS for path in observed(worktop / name)):
        some = random.choice(job.labels, random.integers(1, len(job.labels)), replace=False)
        for allowed in (np.ones(len(labels), bool), np.isin(labels, some)):
            yield from rows_of(job, path, allowed)


def fitted(rows: list[Row]) -> FitScorer:
    cues, right, weights = map(np.array, zip(*rows, strict=True))
    mean, spread = cues.mean(axis=0), cues.std(axis=0) + 1e-6
    network = MLPClassifier((NEURONS,), "tanh", solver="lbfgs", alpha=SMOOTHNESS, max_iter=2000, random_state=0)
    network.fit((cues - mean) / spread, right, sample_weight=weights)
    hidden = network.coefs_[0] / spread[:, None]
    return FitScorer(
        np.vstack([hidden, network.intercepts_[0] - mean @ hidden]),
        np.append(network.coefs_[1], network.intercepts_[1]),
    )


if __name__ == "__main__":
    for seed in range(ROUNDS):
        rows = [row for name in sys.argv[1:] for row in gathered(Path(name), np.random.default_rng(seed))]
        search.SCORER = fitted(rows)
        print(f"{len(rows)} fits, {sum(right for _, right, _ in rows)} of them right")
    table = {**dict(zip([*CUES, "bias"], search.SCORER.hidden, strict=True)), "output": search.SCORER.output}
    FILE.write_text("{\n" + ",\n".join(f'  "{name}": {row.round(4).tolist()}' for name, row in table.items()) + "\n}\n")
