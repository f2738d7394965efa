"""The contour finder beside the textbook method."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from measure import milliseconds, race, table
from rivals import textbook_contours
from skimage.morphology import thin

import occam
from occam import Flash, Stack
from occam.device.capture.baseline import needs_wider_ring
from occam.device.simulator.hardware import capture_scene
from occam.device.simulator.scenes import make_scene
from occam.device.simulator.shapes import KINDS
from occam.shared.contours.masks import object_mask
from occam.shared.contours.objects import split_objects
from occam.shared.observation.settings import ObserveSettings
from occam.shared.stack import rings_of

RINGS = [[Flash(angle, baseline) for angle in (0.0, 90.0, 180.0, 270.0)] for baseline in (12.0, 30.0, 75.0)]


def _near(lines: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~lines).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= 2


def pixel_counts(found: np.ndarray, truth: np.ndarray) -> list[int]:
    """Right, predicted, found and true pixels. Truth of 128 is too shallow to count either way."""
    line, true = thin(found), truth == 255
    right = (line & _near(true)).sum()
    return [right, right + (line & ~_near(truth > 0)).sum(), (true & _near(line)).sum(), true.sum()]


def f_measure(counts: Sequence[int]) -> str:
    precision, recall = counts[0] / max(counts[1], 1), counts[2] / max(counts[3], 1)
    return f"{2 * precision * recall / max(precision + recall, 1e-9):.3f}" if counts[3] else f"{counts[1]} px"


def _rings(stack: Stack, which: slice) -> Stack:
    order = np.concatenate(rings_of(stack.flashes)[which])
    return Stack(stack.frames[order], [stack.flashes[index] for index in order], stack.ambient)


def _altered(stack: Stack, change: Callable[[np.ndarray], np.ndarray]) -> Stack:
    return Stack(np.stack([change(frame) for frame in stack.frames]), stack.flashes, change(stack.dark))


def _shaken(stack: Stack) -> Stack:
    random = np.random.default_rng(0)

    def shift(frame: np.ndarray) -> np.ndarray:
        warp = np.column_stack([np.eye(2), random.uniform(-3, 3, 2)])
        return cv2.warpAffine(frame, warp, frame.shape[::-1], borderMode=cv2.BORDER_REPLICATE)

    return _altered(stack, shift)


def _as_jpeg(stack: Stack) -> Stack:
    return _altered(stack, lambda frame: cv2.imdecode(cv2.imencode(".jpg", frame)[1], cv2.IMREAD_GRAYSCALE))


def with_chosen_rings(stack: Stack) -> Stack:
    shorter = (_rings(stack, slice(count)) for count in range(1, len(rings_of(stack.flashes))))
    return next((each for each in shorter if not needs_wider_ring(ObserveSettings(), each)), stack)


def _quality(folders: Sequence[Path]) -> Iterator[list[str]]:
    stacks = [occam.read_stack(folder) for folder in folders]
    truths = [cv2.imread(folder / "truth/contours.png", cv2.IMREAD_GRAYSCALE) for folder in folders]
    fewest = [with_chosen_rings(stack) for stack in stacks]
    frames = np.mean([len(stack.frames) + 1 for stack in fewest])
    inputs = {
        "**Default**": stacks,
        **{f"Ring {ring + 1} alone": [_rings(stack, slice(ring, ring + 1)) for stack in stacks] for ring in range(3)},
        f"Rings chosen by the device ({frames:.1f} of 13 frames)": fewest,
        "Shaken": list(map(_shaken, stacks)),
    }
    maps = {name: [occam.find_contours(stack).mask for stack in each] for name, each in inputs.items()}
    maps["Paper preset"] = [occam.find_contours(stack, "paper").mask for stack in stacks]
    maps["Textbook, at its best"] = [textbook_contours(stack) for stack in inputs["Ring 1 alone"]]
    for name, found in maps.items():
        counts = list(map(pixel_counts, found, truths))
        yield [name, f_measure(np.sum(counts, axis=0)), *map(f_measure, counts)]
    counts = [
        pixel_counts(occam.find_contours(_as_jpeg(stack)).mask, clean * np.uint8(255))
        for stack, clean in zip(stacks, maps["**Default**"], strict=True)
    ]
    yield ["JPEG, against the clean stack's", f_measure(np.sum(counts, axis=0)), *map(f_measure, counts)]


def _speed(folders: Sequence[Path]) -> Iterator[list[object]]:
    """Both sides get the first ring's five frames, on which the textbook method is at its best."""
    stacks = [_rings(occam.read_stack(folder), slice(1)) for folder in folders]
    yield ["640x480", "rendered", *_times(stacks, [cv2.imread(folder / "truth/contours.png", 0) for folder in folders])]
    random = np.random.default_rng(0)
    for size in ((640, 480), (1440, 1080), (4000, 3000)):
        scene = make_scene(["mug", "horse"], random, size[::-1])
        solid = np.logical_or(*scene.masks) * np.uint8(255)
        truth = cv2.morphologyEx(solid, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) & solid
        yield [f"{size[0]}x{size[1]}", "simulated", *_times([capture_scene(scene.layered, random, RINGS[:1])], [truth])]


def _times(stacks: Sequence[Stack], truths: Sequence[np.ndarray]) -> list[str]:
    """Each call gets a new `Stack`, so that nothing is cached between calls."""

    def each(work: Callable[[Stack], object], given: Sequence[Stack] = stacks) -> Callable[[], list]:
        return lambda: [work(replace(stack)) for stack in given]

    repeats, sides = (
        3 if stacks[0].shape[0] > 2000 else 15,
        (lambda stack: occam.find_contours(stack).mask, textbook_contours),
    )
    shaken, whole = milliseconds(each(occam.find_contours, list(map(_shaken, stacks))), each(occam.observe), repeats=3)
    return [
        race(*map(each, sides), repeats=repeats, each=len(stacks)),
        " / ".join(f_measure(np.sum(list(map(pixel_counts, each(side)(), truths)), axis=0)) for side in sides),
        f"{shaken / len(stacks):.0f} ms",
        f"{whole / len(stacks):.1f} ms",
    ]


def _masks() -> Iterator[list[str]]:
    for place, on_table in (("Before a wall", False), ("Standing on a table", True)):
        overlaps = []
        for seed in range(50):
            random = np.random.default_rng([1, seed])
            scene = make_scene([KINDS[seed % len(KINDS)]], random, table=on_table)
            mask = object_mask(split_objects(occam.find_contours(capture_scene(scene.layered, random)))[0])
            overlaps.append((mask & scene.masks[0]).sum() / (mask | scene.masks[0]).sum())
        yield [place, f"{np.mean(overlaps):.2f}", f"{min(overlaps):.2f}"]


def _device() -> Iterator[list[str]]:
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        stack = capture_scene(make_scene(["mug", "horse"], random, (1080, 1440)).layered, random, RINGS)
        occam.write_stack(stack, Path(folder, "stack"))
        endpoint = f"ipc://{folder}/rig"
        options = ["--replay", folder, "--count", "150", "--listen", endpoint, "--state", folder]
        with subprocess.Popen([sys.executable, "-P", "-m", "occam", "device", "run", *options]) as device:
            try:
                with occam.subscribe(endpoint, timeout=60) as results:
                    next(result for result in results if result.seq == 150)
                status = Path(f"/proc/{device.pid}/status").read_text()
            finally:
                device.terminate()
    yield ["1440x1080, 13 frames, 150 stacks", f"{int(status.split('VmHWM:')[1].split()[0]) * 1024 / 1e6:.0f} MB"]


def run(data: Path) -> None:
    folders = sorted((data / "stacks/rendered").iterdir())
    table("F-measure", ["", "Pooled", *(folder.name.split("-")[0] for folder in folders)], _quality(folders))
    heading = ["Size", "Scene", "`find_contours` / textbook", "F / textbook's", "Shaken", "`observe`"]
    table("Speed", heading, _speed(folders))
    table("Masks", ["Object", "Mean overlap", "Least"], _masks())
    table("The device's memory", ["Replaying", "Peak"], _device())
