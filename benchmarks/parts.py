"""Simulated rigid parts that lie at any angle, with their true poses."""

import cv2
import numpy as np

import occam
from occam.device.simulator.hardware import capture_scene
from occam.device.simulator.optics import Layer, LayeredScene
from occam.device.simulator.scenes import SHAPE, make_scene
from occam.device.simulator.shapes import SIDE, silhouette

_LENGTH = 170


def cover_of(kind: str, x: float, y: float, angle: float) -> np.ndarray:
    """One fixed member of the kind, with its centroid at (x, y)."""
    shape = cv2.GaussianBlur(silhouette(kind, np.random.default_rng(0)).astype(np.float32) / 255, (0, 0), 1.2)
    moments = cv2.moments(shape)
    centroid = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    warp = cv2.getRotationMatrix2D(centroid, angle, _LENGTH / SIDE)
    warp[:, 2] += np.subtract((x, y), centroid)
    return cv2.warpAffine(shape, warp, SHAPE[::-1])


def tray(kinds: list[str], random: np.random.Generator, angle: float | None = None) -> tuple[occam.Stack, np.ndarray]:
    """Up to three parts before printed clutter, and a row of x, y and angle for each."""
    wall = make_scene([], random).layered.layers[0]
    places = random.permutation([(110, 240), (320, 240), (530, 240)])[: len(kinds)]
    places = places + random.uniform(-1, 1, places.shape) * (12, 130)
    poses = np.column_stack([places, random.uniform(0, 360, len(kinds)) if angle is None else [angle] * len(kinds)])
    parts = [
        Layer(cover_of(kind, *pose), np.float32(random.uniform(0.2, 0.8)), 700)
        for kind, pose in zip(kinds, poses, strict=True)
    ]
    return capture_scene(LayeredScene([wall, *parts], 20), random), poses
