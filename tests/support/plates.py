"""Flat parts of known shape and pose, as a simulated rig sees them."""

import cv2
import numpy as np
from helpers import printed, ring

import occam
from occam.device.simulator.hardware import capture_scene
from occam.device.simulator.optics import Layer, LayeredScene

SHAPE = (300, 420)


def regular(sides, radius):
    return [(radius * np.cos(turn), radius * np.sin(turn)) for turn in np.arange(sides) * 2 * np.pi / sides]


# The outline, and then any holes.
RINGS = {
    "bracket": [[(-35, -50), (-5, -50), (-5, 20), (45, 20), (45, 50), (-35, 50)]],
    "hook": [[(-35, -50), (25, -50), (25, -25), (-5, -25), (-5, 20), (45, 20), (45, 50), (-35, 50)]],
    "nut": [regular(6, 45), regular(40, 20)],
    "washer": [regular(60, 44), regular(60, 26)],
    "wide washer": [regular(60, 48), regular(60, 28.4)],
    "tee": [[(-55, -30), (55, -30), (55, -5), (12, -5), (12, 55), (-12, 55), (-12, -5), (-55, -5)]],
    "wedge": [[(-50, -30), (55, 0), (-40, 40)]],
}


def cover(kind, x, y, angle, *, flipped=False, shape=SHAPE):
    """With its centroid at (x, y), turned anticlockwise."""
    rings = [np.rint(4 * np.array(ring) * (1 - 2 * flipped, 1) + 320).astype(np.int32) for ring in RINGS[kind]]
    fine = cv2.fillPoly(np.zeros((640, 640), np.float32), rings, 1)
    moments = cv2.moments(fine)
    centroid = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    warp = cv2.getRotationMatrix2D(centroid, angle, 1 / 4)
    warp[:, 2] += np.subtract((x, y), centroid)
    return cv2.warpAffine(cv2.GaussianBlur(fine, (0, 0), 1.4), warp, shape[::-1])


def stack_of(*covers, seed=0, shape=SHAPE):
    """Each lies on those before it."""
    random = np.random.default_rng(seed)
    layers = [Layer(each, np.float32(0.6), 700.0 - 80 * place) for place, each in enumerate(covers)]
    return capture_scene(
        LayeredScene([Layer(np.ones(shape, np.float32), printed(shape, random), 900.0), *layers], 15),
        random,
        [ring(4, 18)],
    )


def seen(*covers, **options):
    return occam.observe(stack_of(*covers, **options))


def drops(kind, count=6):
    """The first lies at no angle."""
    return [seen(cover(kind, 150 + 19.3 * n, 140 + 3 * n, 47 * n), seed=n) for n in range(count)]
