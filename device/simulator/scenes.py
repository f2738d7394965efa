"""Generated scenes: objects standing before a wall of printed clutter."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from occam.device.simulator.optics import Layer, LayeredScene
from occam.device.simulator.shapes import KINDS, silhouette
from occam.shared.contours.chains import unit_vectors

SHAPE = (480, 640)
MOST_OBJECTS = 3
_WALL_MM = 900.0
_OBJECT_SHARE, _OVERLAP = 0.42, 0.01


@dataclass(frozen=True, eq=False)
class Scene:
    """`masks[i]` is true where the object of `kinds[i]` is."""

    layered: LayeredScene
    kinds: Sequence[str]
    masks: list[np.ndarray]


def _placed(
    kind: str, random: np.random.Generator, shape: tuple[int, int], centre: np.ndarray, tilt: float = 8
) -> np.ndarray:
    """A new object's cover, at a slightly random size, and turned by up to `tilt` degrees."""
    side = round(min(shape) * _OBJECT_SHARE * random.uniform(0.92, 1.08))
    small = cv2.resize(silhouette(kind, random), (side, side), interpolation=cv2.INTER_AREA)
    pose = cv2.getRotationMatrix2D((side / 2, side / 2), random.uniform(-tilt, tilt), 1)
    pose[:, 2] += centre - side / 2
    return cv2.warpAffine(small.astype(np.float32) / 255, pose, shape[::-1])


def printed(random: np.random.Generator, shape: tuple[int, int], marks: int) -> np.ndarray:
    """Albedo with blotches, blocks, discs, rules and lettering."""
    blotches = random.uniform(70, 230, random.integers(2, 12, 2)).astype(np.uint8)
    sheet = cv2.resize(blotches, shape[::-1], interpolation=cv2.INTER_CUBIC)
    for _ in range(marks):
        ink, size = int(random.integers(45, 250)), int(random.integers(4, max(min(shape) // 7, 5)))
        at = random.integers(shape[::-1])
        start, end = at.tolist(), (at + random.integers(-2 * size, 2 * size, 2)).tolist()
        match random.integers(4):
            case 0:
                cv2.rectangle(sheet, start, end, ink, cv2.FILLED)
            case 1:
                cv2.circle(sheet, start, size // 2, ink, cv2.FILLED, cv2.LINE_AA)
            case 2:
                cv2.line(sheet, start, end, ink, 3, cv2.LINE_AA)
            case _:
                word = "".join(random.choice(list(string.ascii_uppercase), 5))
                cv2.putText(sheet, word, start, cv2.FONT_HERSHEY_SIMPLEX, size / 40, ink, 2, cv2.LINE_AA)
    return sheet.astype(np.float32) / 255


def _wall(random: np.random.Generator, shape: tuple[int, int]) -> Layer:
    albedo = printed(random, shape, marks=70)
    # Pictures of the objects themselves, which only depth tells from the real thing.
    for kind in random.choice(KINDS, 2):
        picture = _placed(kind, random, shape, random.uniform(0.15, 0.85, 2) * shape[::-1])
        albedo += picture * (random.uniform(0.2, 0.95) - albedo)
    return Layer(np.ones(shape, np.float32), albedo, _WALL_MM)


def _on_a_table(wall: Layer, objects: list[Layer]) -> list[Layer]:
    """The wall's lower part slopes towards the camera, and each object stands on it: its base casts no shadow."""
    height = len(wall.cover)
    nearness = 1 / _WALL_MM + np.maximum(np.arange(height, dtype=np.float32) / height - 0.1, 0) / 900
    standing = [replace(each, depth_mm=1 / float(nearness[each.cover.any(axis=1)].max())) for each in objects]
    return [replace(wall, depth_mm=1 / nearness[:, None]), *standing]


def _pushed_together(kinds: Sequence[str], random: np.random.Generator, shape: tuple[int, int]) -> list[np.ndarray]:
    """Covers at any angle. Each slides in from its own side until it lies a little over those before."""
    middle, start, covers = np.array(shape[::-1]) / 2, random.uniform(0, 360), []
    taken, furthest = np.zeros(shape, bool), middle - 0.5 * _OBJECT_SHARE * min(shape)
    for place, kind in enumerate(kinds):
        centred, way = (
            _placed(kind, random, shape, middle, tilt=180),
            unit_vectors(np.array(start + 360 * place / len(kinds))),
        )
        for share in np.linspace(1.2, 0.4, 40):
            cover = np.roll(centred, np.clip(way * share * furthest, -furthest, furthest).astype(int), axis=(1, 0))
            if cover[taken].sum() > _OVERLAP * cover.sum():
                break
        taken |= cover > 0.5
        covers.append(cover)
    return covers


def make_heap(kinds: Sequence[str], random: np.random.Generator, shape: tuple[int, int] = SHAPE) -> Scene:
    """New objects of the given kinds, touching and overlapping. Each is nearer than the one before."""
    covers = _pushed_together(kinds, random, shape)
    objects = [Layer(cover, printed(random, shape, 40), 720.0 - 45 * place) for place, cover in enumerate(covers)]
    return Scene(
        LayeredScene([_wall(random, shape), *objects], random.uniform(10, 40)), kinds, [cover > 0.5 for cover in covers]
    )


def make_scene(
    kinds: Sequence[str], random: np.random.Generator, shape: tuple[int, int] = SHAPE, *, table: bool = False
) -> Scene:
    """New objects of the given kinds, side by side before a wall or on a table."""
    height, width = shape
    margin = 0.56 * _OBJECT_SHARE * min(shape)
    objects = []
    for place, kind in enumerate(kinds):
        room = np.maximum(np.array([width / len(kinds), height]) / 2 - margin, 0)
        centre = np.array([(place + 0.5) * width / len(kinds), height / 2]) + random.uniform(-room, room)
        cover = _placed(kind, random, shape, centre)
        objects.append(Layer(cover, printed(random, shape, int(random.integers(150))), random.uniform(600, 700)))
    layers = _on_a_table(_wall(random, shape), objects) if table else [_wall(random, shape), *objects]
    layers[1:] = sorted(layers[1:], key=lambda layer: -float(layer.depth_mm))
    return Scene(LayeredScene(layers, random.uniform(10, 40)), kinds, [layer.cover > 0.5 for layer in objects])
