"""The kinds of object that the simulator knows. Each call draws a new member of its kind."""

from collections.abc import Callable

import cv2
import numpy as np

SIDE = 600
"""Shapes are drawn this many pixels square, for coordinates from -1 to 1 with y down."""
type Point = tuple[float, float]


class _Pen:
    def __init__(self, random: np.random.Generator) -> None:
        self.canvas = np.zeros((SIDE, SIDE), np.uint8)
        self.between = random.uniform

    @staticmethod
    def _pixels(*points: Point) -> np.ndarray:
        pixels: np.ndarray = np.rint((np.array(points) + 1) * SIDE / 2).astype(np.int32)
        return pixels

    def polygon(self, *corners: Point, ink: int = 255) -> None:
        """Fill a polygon; with `ink=0`, cut it out."""
        cv2.fillPoly(self.canvas, [self._pixels(*corners)], ink)

    def stroke(self, width: float, *points: Point) -> None:
        """Draw a thick line through the points."""
        cv2.polylines(self.canvas, [self._pixels(*points)], False, 255, round(width * SIDE / 2))

    def oval(self, centre: Point, half_width: float, half_height: float, ink: int = 255) -> None:
        """Fill an ellipse; with `ink=0`, cut it out."""
        axes = round(half_width * SIDE / 2), round(half_height * SIDE / 2)
        cv2.ellipse(self.canvas, self._pixels(centre)[0].tolist(), axes, 0, 0, 360, ink, cv2.FILLED)

    def turned(self, *profile: Point) -> None:
        """A shape made on a lathe, from its right-hand profile."""
        self.polygon(*profile, *[(-x, y) for x, y in reversed(profile)])


def _mug(pen: _Pen) -> None:
    radius, height, handle = pen.between(0.38, 0.47), pen.between(0.46, 0.58), pen.between(0.3, 0.37)
    pen.oval((radius, -0.03), handle + 0.04, handle)
    pen.oval((radius, -0.03), handle - 0.08, handle - 0.12, ink=0)
    foot = radius * pen.between(0.8, 1)
    pen.turned((radius, -height), (foot, height - 0.06), (foot - 0.06, height))


def _bottle(pen: _Pen) -> None:
    radius, neck, shoulder = pen.between(0.23, 0.3), pen.between(0.07, 0.1), pen.between(-0.25, -0.05)
    curve = [
        (neck + (radius - neck) * (1 - np.cos(t)) / 2, shoulder + 0.11 * (t - np.pi)) for t in np.linspace(0, np.pi)
    ]
    pen.turned((neck + 0.02, -0.88), (neck + 0.02, -0.78), (neck, -0.78), *curve, (radius, 0.83), (radius - 0.05, 0.88))


def _spanner(pen: _Pen) -> None:
    jaw, ring = pen.between(0.26, 0.32), pen.between(0.19, 0.23)
    pen.stroke(pen.between(0.16, 0.21), (-0.6, 0), (0.7, 0))
    pen.oval((-0.64, 0), jaw, jaw)
    slant, gap = pen.between(0, 0.14), 0.42 * jaw
    pen.polygon((-1, -gap - slant), (-0.62, -gap), (-0.55, 0), (-0.62, gap), (-1, gap - slant), ink=0)
    pen.oval((0.72, 0), ring, ring)
    pen.oval((0.72, 0), 0.55 * ring, 0.55 * ring, ink=0)


def _horse(pen: _Pen) -> None:
    pen.oval((0.1, -0.05), 0.52, pen.between(0.2, 0.25))
    poll = pen.between(-0.6, -0.5), pen.between(-0.64, -0.48)
    pen.polygon((-0.38, 0.08), (poll[0] - 0.08, poll[1] + 0.08), (poll[0] + 0.08, poll[1] - 0.06), (-0.1, -0.22))
    pen.stroke(0.16, poll, (poll[0] - 0.24, poll[1] + pen.between(0.12, 0.24)))
    pen.stroke(0.05, poll, (poll[0] + 0.02, poll[1] - 0.17))
    for hip, spread in ((-0.3, -0.08), (-0.17, 0.06), (0.36, -0.06), (0.5, 0.1)):
        knee = hip + spread + pen.between(-0.05, 0.05), 0.36
        pen.stroke(0.12, (hip, 0), knee)
        pen.stroke(0.08, knee, (knee[0] + pen.between(-0.04, 0.07), 0.68))
    pen.stroke(0.08, (0.55, -0.16), (0.74, -0.12), (pen.between(0.78, 0.9), pen.between(0.1, 0.3)))


def _car(pen: _Pen) -> None:
    roof, waist, back = pen.between(-0.42, -0.33), pen.between(-0.12, -0.06), pen.between(0.3, 0.5)
    screen = pen.between(-0.46, -0.34)
    front = (-0.9, 0.22), (-0.9, waist + 0.1), (screen, waist), (screen + 0.24, roof)
    pen.polygon(*front, (back, roof), (back + 0.22, waist), (0.9, waist + 0.03), (0.9, 0.22))
    wheel, axle = pen.between(0.16, 0.2), pen.between(0.5, 0.58)
    pen.oval((-axle, 0.24), wheel, wheel)
    pen.oval((axle, 0.24), wheel, wheel)


def _key(pen: _Pen) -> None:
    bow = pen.between(0.34, 0.42)
    pen.oval((-0.5, 0), bow, bow)
    pen.oval((-0.58, 0), 0.4 * bow, 0.4 * bow, ink=0)
    pen.stroke(pen.between(0.16, 0.2), (-0.2, 0), (0.85, 0))
    for tooth in (0.36, 0.56, 0.76):
        pen.polygon(
            (tooth - 0.06, 0),
            (tooth + 0.06, 0),
            (tooth + 0.06, depth := pen.between(0.28, 0.42)),
            (tooth - 0.06, depth),
        )


_DRAW: dict[str, Callable[[_Pen], None]] = {
    "bottle": _bottle,
    "car": _car,
    "horse": _horse,
    "mug": _mug,
    "spanner": _spanner,
}
KINDS = tuple(_DRAW)
_DRAW["key"] = _key
STRANGERS = ("key",)
"""Kinds that are shown only on request, and that the demo has not learnt."""


def silhouette(kind: str, random: np.random.Generator) -> np.ndarray:
    """Draw a random member of a kind, as (`SIDE`, `SIDE`) uint8 with 255 on the object."""
    pen = _Pen(random)
    _DRAW[kind](pen)
    return pen.canvas
