"""Plates of known size and thickness, and chessboards, on a table under a tilted camera. Lengths are mm."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from helpers import printed

import occam

SHAPE, FINE = (360, 480), 3
FLASHES = [occam.Flash(angle, baseline) for baseline in (45, 110) for angle in (0, 90, 180, 270)]


def camera_at(tilt=9.0, distance=300.0, distortion=0.0):
    turn = cv2.Rodrigues(np.radians([-tilt, 0, 0]))[0].T @ np.diag([1.0, -1, -1])
    rotation = tuple(cv2.Rodrigues(turn)[0].ravel().tolist())
    return occam.Calibration(
        SHAPE[::-1], (560.0, 560.0), (239.5, 179.5), (distortion, 0.0, 0.0, 0.0, 0.0), rotation, (0.0, 0.0, distance)
    )


CAMERA = camera_at()


def circle(x, y, radius):
    return [(x + radius * np.cos(turn), y + radius * np.sin(turn)) for turn in np.arange(48) * np.pi / 24]


def bracket(*, holes=((-22, 14, 5), (28, -12, 4)), notch=(), end=40):
    outline = [(-32, -20), *notch, (end, -20), (end, -4), (-12, -4), (-12, 26), (-32, 26)]
    return [outline, *(circle(*each) for each in holes)]


def cross(arms=4):
    corners = np.array([(9, -9), (28, -9), (28, 9)]) @ (1, 1j)
    outline = np.concatenate([corners[: 3 if arm < arms else 1] * 1j**arm for arm in range(4)])
    return [list(zip(outline.real, outline.imag, strict=True)), circle(0, 0, 5)]


class Plate(NamedTuple):
    rings: list
    x: float = 0
    y: float = 0
    angle: float = 0
    thickness: float = 6
    flipped: bool = False
    raised: float = 0

    def corners(self, z):
        turn = np.exp(1j * np.radians(self.angle))
        flat = [(np.array(ring) @ (1 - 2 * self.flipped, 1j)) * turn + complex(self.x, self.y) for ring in self.rings]
        return [np.column_stack([each.real, each.imag, np.full(len(each), z)]) for each in flat]


def filled(camera, rings):
    fine = [np.rint(((camera.to_pixels(ring) + 0.5) * FINE - 0.5) * 16).astype(np.int32) for ring in rings]
    return cv2.fillPoly(np.zeros(np.multiply(SHAPE, FINE), np.uint8), fine, 255, shift=4)


def reduced(fine):
    return cv2.resize(fine, SHAPE[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)


def stack_of(*plates, camera=CAMERA, seed=0, stain=False):
    """Each plate lies over those before it."""
    random, turn = np.random.default_rng(seed), cv2.Rodrigues(np.array(camera.rotation))[0]
    table, frames = 0.5 * printed(SHAPE, random), []
    surface = 0.85 * (printed(SHAPE, random) ** 0.7 if stain else 1)

    def swept(plate, project):
        levels = plate.raised + np.linspace(0, plate.thickness, 3)
        return reduced(np.maximum.reduce([filled(camera, list(map(project, plate.corners(z)))) for z in levels]))

    solids = [
        (swept(each, np.asarray), reduced(filled(camera, each.corners(each.raised + each.thickness))))
        for each in plates
    ]
    for flash in FLASHES:
        radians = np.radians(flash.angle)
        led = camera.position + flash.baseline_mm * np.array([np.cos(radians), -np.sin(radians)]) @ turn[:2]
        frame = table.copy()
        for plate, (solid, top) in zip(plates, solids, strict=True):
            frame *= 1 - 0.92 * swept(plate, lambda ring, led=led: led + (ring - led) * led[2] / (led[2] - ring[:, 2:]))
            frame += solid * (0.1 - frame)
            frame += top * (surface - frame)
        slope = 1 + 0.1 * np.add.outer(
            -np.sin(radians) * np.linspace(-1, 1, SHAPE[0]), np.cos(radians) * np.linspace(-1, 1, SHAPE[1])
        )
        frames.append(
            np.clip(cv2.GaussianBlur(frame, (0, 0), 0.6) * slope * 230 + random.normal(2, 1, SHAPE), 0, 255).astype(
                np.uint8
            )
        )
    return occam.Stack(np.array(frames), FLASHES, np.full(SHAPE, 2, np.uint8))


def drops(rings, count=8, thickness=6):
    """The first lies at the origin and at no angle, and every third is turned over."""
    return [
        occam.observe(
            stack_of(Plate(rings, 45 * np.sin(n), 22 * np.sin(2.3 * n), 67 * n, thickness, n % 3 == 2), seed=n)
        )
        for n in range(count)
    ]


@cache
def shown():
    return {"bracket": drops(bracket()), "cross": drops(cross(), thickness=10)}


@cache
def taught(*, calibrated=True):
    return occam.train_job(shown(), calibration=CAMERA if calibrated else None)


def board_picture(camera, tilts=(0, 0, 0), at=(0, 0, 0)):
    """A board of 9x6 inner corners and 15 mm squares, turned by so many degrees about x, y and z."""
    turn, page = cv2.Rodrigues(np.radians(tilts).astype(float))[0], np.full(np.multiply(SHAPE, FINE), 255, np.uint8)
    steps = np.linspace(0, 1, 4, endpoint=False)
    sides = np.concatenate([steps, 1 + 1j * steps, 1 + 1j - steps, 1j - 1j * steps])
    squares = [15 * (complex(x - 5, y - 3.5) + sides) for x in range(10) for y in range(7) if (x + y) % 2]
    page -= filled(camera, [np.column_stack([each.real, each.imag, 0 * each.real]) @ turn.T + at for each in squares])
    return (30 + 200 * cv2.GaussianBlur(reduced(page), (0, 0), 0.7)).astype(np.uint8)


def board_pictures(camera=CAMERA):
    tilts = [(20, 0, 5), (-20, 8, -9), (0, 22, 14), (6, -22, 0), (16, 16, -20), (-15, -15, 10)]
    places = [(22 * np.cos(n), 8 * np.sin(n), 25) for n in range(len(tilts))]
    return [board_picture(camera), *(board_picture(camera, *pose) for pose in zip(tilts, places, strict=True))]
