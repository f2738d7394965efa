import json
import sys

import cv2
import forked
import numpy as np

from occam.device.simulator.hardware import RINGS, capture_scene
from occam.device.simulator.optics import Layer, LayeredScene
from occam.host.models.detection.matching.edges import Edges
from occam.host.models.detection.matching.fragments import Fragments
from occam.shared.stack import Flash, Stack

OCCAM = [sys.executable, "-P", "-m", "occam"]


def occam(*arguments, status=0):
    done = forked.run(list(map(str, arguments)))
    assert done.returncode == status, done.stderr
    return done


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def ring(count=4, baseline=12.0, first=0.0):
    return [Flash((first + 360 * index / count) % 360, baseline) for index in range(count)]


def disc(shape=(240, 320), centre=(160, 120), radius=60):
    return cv2.circle(np.zeros(shape, np.uint8), centre, radius, 1, cv2.FILLED) > 0


def rim(mask):
    return mask & (cv2.erode(mask.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) == 0)


def printed(shape, random):
    """A sharp random chequerboard, as albedo."""
    squares = random.uniform(0.3, 1, (12, 16)).astype(np.float32)
    return cv2.resize(squares, shape[::-1], interpolation=cv2.INTER_NEAREST)


def photograph(mask, rings=RINGS, *, depth_mm=560.0, ambient=15.0, seed=0, buffer=None, plain=False):
    """A stack of a printed cut-out before a printed wall."""
    random = np.random.default_rng(seed)
    wall = Layer(np.ones(mask.shape, np.float32), printed(mask.shape, random), 900.0)
    cut_out = Layer(mask.astype(np.float32), np.float32(0.6) if plain else printed(mask.shape, random), depth_mm)
    return capture_scene(LayeredScene([wall, cut_out], ambient), random, rings, buffer)


def altered(stack, change):
    """With `change(frame, index)` applied to each frame; the ambient one is index -1."""
    frames = np.stack([change(frame.copy(), index) for index, frame in enumerate(stack.frames)])
    return Stack(frames, stack.flashes, change(stack.ambient.copy(), -1))


def agreement(found, true, tolerance=2):
    """The F-measure of two bool maps of lines."""

    def share_near(these, those):
        distance = cv2.distanceTransform((~those).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        return np.mean(distance[these] <= tolerance) if these.any() else 0.0

    precision, recall = share_near(found, true), share_near(true, found)
    return 2 * precision * recall / max(precision + recall, 1e-9)


def overlap(box, other):
    sides = np.minimum(np.add(box[:2], box[2:]), np.add(other[:2], other[2:])) - np.maximum(box[:2], other[:2])
    shared = np.maximum(sides, 0).prod()
    return shared / (np.prod(box[2:]) + np.prod(other[2:]) - shared)


def random_edges(random, shape, sided=False):
    points = np.argwhere(random.random(shape) < 0.02)[:, ::-1].astype(np.float32)
    normals, strengths = random.uniform(0, (360, 1), (len(points), 2)).astype(np.float32).T.copy()
    return Edges(shape, points, normals, strengths, sided)


def random_fragments(random, count=3):
    sizes = random.integers(1, 17, count)
    return Fragments.join([(random.uniform(-9, 9, (size, 2)), random.uniform(0, 360, size)) for size in sizes])
