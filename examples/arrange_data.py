"""Arranges public data sets as docs/reproduce.md uses them: `python examples/arrange_data.py DOWNLOADS DATA`.

DOWNLOADS holds the archives as their makers publish them. A set whose archive is missing is left out, by name.
"""

import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat

import occam
from occam.device.simulator.hardware import capture_scene
from occam.device.simulator.optics import Layer, LayeredScene
from occam.device.simulator.scenes import make_scene
from occam.shared.image import resize
from occam.shared.io.pictures import read_photograph, write_picture

FIVE = "car cow cup dog horse"
SIXTEEN = """airplanes ant barrel beaver bonsai brontosaurus camera car_side ceiling_fan crocodile dragonfly elephant
emu flamingo kangaroo panda"""
# Caltech-101 names these classes' outlines differently from their pictures.
OUTLINE_FOLDERS = {"airplanes": "Airplanes_Side_2", "Faces": "Faces_2", "Motorbikes": "Motorbikes_16"}
TRAINING, MASKS, TESTS = 50, 10, 200
OBJECT_WIDTH, CAR = 110, (100, 40)
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")

type Masked = tuple[np.ndarray, np.ndarray]


def unpack(folder: Path, into: Path) -> None:
    """Unpack every archive under a folder, and then those that they hold."""
    for archive in sorted(folder.rglob("*")):
        if archive.name.endswith(ARCHIVES) and not archive.name.startswith("."):
            shutil.unpack_archive(archive, inside := into / f"{archive.name}.unpacked")
            unpack(inside, inside)


def found(root: Path, name: str) -> Path:
    paths = [path for path in sorted(root.rglob(name)) if "__MACOSX" not in path.parts]
    if not paths:
        raise FileNotFoundError(name)
    return paths[0]


def caltech(root: Path, category: str) -> Iterator[Masked]:
    """Each photograph of a category, with the mask within its published outline."""
    outlines = found(root, "Annotations") / OUTLINE_FOLDERS.get(category, category)
    for path in sorted((found(root, "101_ObjectCategories") / category).glob("image_*.jpg")):
        note, picture = loadmat(outlines / f"{path.stem.replace('image', 'annotation')}.mat"), read_photograph(path)
        top, _, left, _ = note["box_coord"].ravel().tolist()
        if note["obj_contour"].size >= 6:
            # Outlines are measured from their box, whose corner counts from 1.
            corners = np.rint(note["obj_contour"].T + np.array([left - 1, top - 1])).astype(np.int32)
            yield picture, cv2.fillPoly(np.zeros_like(picture), [corners], 255)


def weizmann(root: Path) -> Iterator[Masked]:
    masks = found(root, "figure_ground")
    for path in sorted(masks.with_name("rgb").glob("horse*")):
        picture = read_photograph(path)
        yield picture, cv2.resize(read_photograph(found(masks, f"{path.stem}.*")), picture.shape[::-1])


def at_one_size(objects: Iterator[Masked], width: int) -> list[Masked]:
    """The paper's detector works at one scale."""
    scaled = []
    for picture, mask in objects:
        factor = width / cv2.boundingRect((mask > 127).view(np.uint8))[2]
        scaled.append((resize(picture, factor), (resize(mask, factor) > 127) * np.uint8(255)))
    return scaled


def save_all(pictures: Sequence[np.ndarray], folder: Path) -> None:
    for number, picture in enumerate(pictures):
        write_picture(folder / f"{number:04}.png", picture)


def save_test(pictures: Sequence[np.ndarray], boxes: Sequence[Sequence], folder: Path, rule: str) -> None:
    save_all(pictures, folder)
    truth = {
        "info": {"hit_rule": rule},
        "images": [{"id": number, "file_name": f"{number:04}.png"} for number in range(len(pictures))],
        "annotations": [{"image_id": number, "bbox": box} for number, own in enumerate(boxes) for box in own],
    }
    folder.with_suffix(".json").write_text(json.dumps(truth))


def save_training(objects: Sequence[Masked], more: Sequence[np.ndarray], bare: Sequence[np.ndarray], to: Path) -> None:
    """The first ten `objects` keep their masks."""
    save_all([*(picture for picture, _ in objects), *more], to / "train/images")
    save_all([mask for _, mask in objects[:MASKS]], to / "train/masks")
    save_all(bare, to / "train/backgrounds")


def detection_set(root: Path, objects: Iterator[Masked], folder: Path) -> None:
    """Each object is paired with a background of its picture's size."""
    clutter = sorted((found(root, "101_ObjectCategories") / "BACKGROUND_Google").glob("image_*.jpg"))
    scaled = at_one_size(islice(objects, min(TRAINING + TESTS, len(clutter))), OBJECT_WIDTH)
    bare = [cv2.resize(read_photograph(path), own.shape[::-1]) for path, (own, _) in zip(clutter, scaled, strict=False)]
    split = min(TRAINING, len(scaled) // 2)
    save_training(scaled[:split], [], bare[:split], folder)
    pictures, boxes = [picture for picture, _ in scaled[split:]], [[cv2.boundingRect(m)] for _, m in scaled[split:]]
    save_test(pictures + bare[split:], boxes, folder / "test", "centre25")


def cars(root: Path, folder: Path) -> None:
    """UIUC's crops and tests. It has no masks, so those are of Caltech's cars."""
    source = found(root, "CarData")

    def numbered(place: str, prefix: str) -> list[np.ndarray]:
        count = len(list((source / place).glob(f"{prefix}-*.pgm")))
        return [read_photograph(source / place / f"{prefix}-{number}.pgm") for number in range(count)]

    masked = at_one_size(islice(caltech(root, "car_side"), MASKS), 90)
    crops, bare = numbered("TrainImages", "pos")[: TRAINING - MASKS], numbered("TrainImages", "neg")[: 2 * TRAINING]
    save_training(masked, crops, bare, folder)
    for name, suffix, rule in (("test", "", "centre25"), ("test_scales", "_Scale", "uiuc")):
        # A line is `n: (row,column) ...`, or with scales, `n: (row,column,width) ...`.
        lines = (source / f"trueLocations{suffix}.txt").read_text().strip().splitlines()
        places = [re.findall(r"\((-?\d+), *(-?\d+)(?:, *(\d+))?\)", line) for line in lines]
        boxes = [
            [(int(x), int(y), int(w or CAR[0]), int(w or CAR[0]) * CAR[1] / CAR[0]) for y, x, w in own]
            for own in places
        ]
        save_test(numbered(f"TestImages{suffix}", "test"), boxes, folder / name, rule)


def category16(root: Path, folder: Path) -> None:
    for category in SIXTEEN.split():
        for number, (picture, mask) in enumerate(islice(caltech(root, category), 20)):
            write_picture(folder / category / f"{number:02}.png", picture)
            outline = mask - cv2.erode(mask, np.ones((3, 3), np.uint8), borderValue=0)
            write_picture(folder / category / f"{number:02}.contours.png", outline)


def category5(root: Path, folder: Path) -> None:
    """Four side views of six objects a class, cut out and stood before the simulated rig's printed wall."""
    random, shape = np.random.default_rng(0), (480, 640)
    for category in FIVE.split():
        for member in (f"{category}{number}" for number in range(1, 7)):
            for view in ("090-000", "090-090", "090-180", "090-270"):
                planes = [read_photograph(found(root, f"{member}-{view}{end}.png")) for end in ("", "-map")]
                zoom = 256 / len(planes[0])
                place = np.column_stack([zoom * np.eye(2), random.uniform(40, (340, 180))])
                albedo, cover = (cv2.warpAffine(plane / np.float32(255), place, shape[::-1]) for plane in planes)
                layers = [make_scene([], random, shape).layered.layers[0], Layer(cover, albedo, 650.0)]
                occam.write_stack(capture_scene(LayeredScene(layers, 20), random), folder / category / member / view)


def main(downloads: Path, data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        unpack(downloads, root := Path(scratch))
        sets = {
            "classification/category5": category5,
            "classification/category16": category16,
            "detection/horses": lambda root, to: detection_set(root, weizmann(root), to),
            "detection/faces": lambda root, to: detection_set(root, caltech(root, "Faces"), to),
            "detection/motorbikes": lambda root, to: detection_set(root, caltech(root, "Motorbikes"), to),
            "detection/cars": cars,
        }
        for name, arrange in sets.items():
            try:
                arrange(root, data / name)
                print(f"arranged {data / name}")
            except FileNotFoundError as missing:
                print(f"{name} is left out: no archive in {downloads} holds {missing}", file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
