"""Poses in millimetres, faults and kits, on the ray-traced worktops that OCCAM_WORKTOPS holds."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from measure import milliseconds, table
from msgspec.structs import replace
from worktops import observed

import occam
from occam.host.job.job import Job, JobAnswer
from occam.host.models.boxes import overlaps
from occam.host.models.findings import TablePose


@cache
def _job(worktop: Path) -> Job:
    return occam.train_job(worktop / "teach", calibration=occam.calibrate(worktop / "board"))


def _scenes(worktop: Path, name: str) -> Iterator[tuple[Path, list[dict]]]:
    """Each scene of a set, if the worktop has it, with its true objects."""
    if (worktop / name).is_dir():
        coco = json.loads((worktop / f"{name}.json").read_text())
        for image in coco["images"]:
            yield (
                worktop / image["file_name"],
                [each for each in coco["annotations"] if each["image_id"] == image["id"]],
            )


def _answer(worktop: Path, scene: Path, rules: str = "") -> JobAnswer:
    return (_job(worktop).with_rules(rules) if rules else _job(worktop)).run(observed(scene.parent)[scene])


def _posed(worktop: Path) -> Iterator[list[tuple[TablePose, dict]]]:
    """Whole, good objects that lie flat, with their truth, for each class and side."""
    groups = defaultdict(list)
    for scene, truth in (each for name in ("alone", "touching", "inspect") for each in _scenes(worktop, name)):
        for found in _answer(worktop, scene).objects:
            shares = overlaps(np.array(found.box), np.array([each["whole_bbox"] for each in truth]))
            true = truth[shares.argmax()]
            is_flat = abs(true["pose"][2][2]) > 0.995 and true["visible"] >= 0.98 and not true["fault"]
            if is_flat and shares.max() >= 0.5 and true["label"] == found.label:
                groups[found.label, true["pose"][2][2] > 0].append((found.table, true))
    return (group for group in groups.values() if len(group) >= 4)


def _pose(worktop: Path) -> list[object]:
    """Where an object's origin and zero angle lie is the job's own choice, so one constant each is fitted out."""
    places, angles, heights = [], [], []
    for group in _posed(worktop):
        poses = np.array([true["pose"] for _, true in group])
        axes = poses[:, :2, :2].reshape(-1, 2)
        apart = ([(own.x, own.y) for own, _ in group] - poses[:, :2, 3]).ravel()
        places += np.hypot(*(apart - axes @ np.linalg.lstsq(axes, apart)[0]).reshape(-1, 2).T).tolist()
        if symmetry := min(own.symmetry for own, _ in group):
            turns = np.radians([own.angle for own, _ in group]) - np.arctan2(poses[:, 1, 0], poses[:, 0, 0])
            turns = np.exp(1j * round(360 / symmetry) * turns)
            angles += (np.abs(np.angle(turns / turns.mean(), deg=True)) * symmetry / 360).tolist()
        # Meshes stand on z = 0, so the truth gives the height of one that is turned over, and of no other.
        heights += [abs((own.height or 0) - true["pose"][2][3]) for own, true in group if true["pose"][2][2] < 0]
    figures = ["{:.2f}, {:.2f}".format(*np.percentile(each, (50, 95))) for each in (places, angles, heights)]
    return [f"`{worktop.name}`", f"{_job(worktop).calibration.error_mm:.3f} mm", len(places), *figures]


def _verdicts(worktop: Path) -> dict[str | None, list[bool]]:
    passes = defaultdict(list)
    for scene, truth in _scenes(worktop, "inspect"):
        passes[truth[0]["fault"]].append(_answer(worktop, scene).passed)
    return passes


def _share(right: list[bool]) -> str:
    return f"{sum(right)} of {len(right)}" if right else ""


def _kits(worktop: Path) -> list[bool]:
    """The rules ask for just what lies in each scene, so it must pass unless a stranger is among it."""
    right = []
    for scene, truth in _scenes(worktop, "touching"):
        counts = Counter(each["label"] for each in truth)
        strangers = counts.pop("stranger", 0)
        rules = "".join(f'[[expect]]\nlabel = "{label}"\ncount = {count}\n' for label, count in counts.items())
        right.append(_answer(worktop, scene, rules).passed == (not strangers))
    return right


def _judged(worktop: Path) -> list[str]:
    passes = _verdicts(worktop)
    good, caught = passes.pop(None, []), [not each for own in passes.values() for each in own]
    return [f"`{worktop.name}`", _share(caught), _share(good), _share(_kits(worktop))]


def _by_fault(worktop: Path) -> list[str]:
    faults = sorted((name, own) for name, own in _verdicts(worktop).items() if name)
    return [f"`{worktop.name}`", ", ".join(f"{name} {own.count(False)}/{len(own)}" for name, own in faults)]


def _added(worktop: Path, name: str) -> str:
    job, stacks = _job(worktop), [occam.read_stack(scene) for scene, _ in _scenes(worktop, name)][:20]
    bare, settings = replace(job, gauge=None), replace(job.settings.observe, relief=False)
    full, plain = milliseconds(
        lambda: [job.run(occam.observe(each)) for each in stacks],
        lambda: [bare.run(occam.observe(each, settings)) for each in stacks],
        repeats=5,
    )
    return f"{full / len(stacks):.1f} ms: {full / plain - 1:+.0%}"


def run(_: Path) -> None:
    if not os.environ.get("OCCAM_WORKTOPS"):
        print("\nSet OCCAM_WORKTOPS for this.")
        return
    worktops = [each for each in sorted(Path(os.environ["OCCAM_WORKTOPS"]).iterdir()) if (each / "board").is_dir()]
    plates = [each for each in worktops if (each / "inspect").is_dir()]
    table(
        "Pose", ["Worktop", "Calibration", "Objects", "Place, mm", "Angle, degrees", "Height, mm"], map(_pose, plates)
    )
    table("Verdicts", ["Worktop", "Faulty caught", "Good passed", "Kits judged rightly"], map(_judged, worktops))
    table("Caught, by fault", ["Worktop", "Faults"], map(_by_fault, plates))
    sets = ("alone", "touching", "heap")
    rows = ([f"`{each.name}`", *(_added(each, name) for name in sets)] for each in worktops if (each / "heap").is_dir())
    table("Time, and the share that is added", ["Worktop", *sets], rows)
