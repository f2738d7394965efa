"""A sample's edges as oriented points: its contours, or a photograph's Canny edges."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from occam.host.models.detection.matching import poses
from occam.shared.compute.jit import fastmath_kernel
from occam.shared.contours.canny import canny_edges
from occam.shared.contours.finder import canny
from occam.shared.contours.settings import CannySettings
from occam.shared.image import resize, scaled_shape
from occam.shared.io.samples import Sample
from occam.shared.observation.observation import Observation

# A photograph's edge has half of a contour's strength if its gradient is this, plus so many times its surround's.
_HALF_STRENGTH, _BUSY, _SURROUND = np.float32(20), np.float32(1.3), 21
_ARCTANGENT = tuple(map(np.float32, (1.16988, -4.82407, 10.28109, -18.91360, 57.28726)))
_ABOVE_NOISE, _FAINTEST = 4.0, 10.0


@fastmath_kernel
def _crests(pixels: np.ndarray, along_x: np.ndarray, along_y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For flat indices of edge pixels: where a parabola through the gradient peaks, and its rows of up and right."""
    height, width = along_x.shape
    points, gradient = np.empty((len(pixels), 2), np.float32), np.empty((2, len(pixels)), np.float32)
    for at, pixel in enumerate(pixels):
        y, x = pixel // width, pixel % width
        right, down = np.float32(along_x[y, x]), np.float32(along_y[y, x])
        step_x = int(abs(right) > abs(down))
        one, other = (
            (max(y - 1 + step_x, 0), max(x - step_x, 0)),
            (min(y + 1 - step_x, height - 1), min(x + step_x, width - 1)),
        )
        before = math.hypot(np.float32(along_x[one]), np.float32(along_y[one]))
        after = math.hypot(np.float32(along_x[other]), np.float32(along_y[other]))
        bend = max(2 * math.hypot(right, down) - before - after, 1e-3)
        shift = min(max((after - before) / (2 * bend), -0.7), 0.7)
        points[at, 0], points[at, 1] = x + shift * step_x, y + shift * (1 - step_x)
        gradient[0, at], gradient[1, at] = -down, right
    return points, gradient


@fastmath_kernel
def _degrees(gradient: np.ndarray) -> np.ndarray:
    """The directions of rows of up and right, to 0.001 degrees.

    A polynomial vectorises, and NumPy's arctan2 may not.
    """
    ups, rights, out = gradient[0], gradient[1], np.empty(gradient.shape[1], np.float32)
    for at in range(len(out)):
        up, right = abs(ups[at]), abs(rights[at])
        ratio = min(up, right) / max(up, right, np.float32(1e-9))
        angle = np.float32(0)
        for coefficient in _ARCTANGENT:
            angle = angle * ratio * ratio + coefficient
        angle *= ratio
        angle = np.float32(90) - angle if up > right else angle
        angle = np.float32(180) - angle if rights[at] < 0 else angle
        out[at] = -angle if ups[at] < 0 else angle
    return out


@fastmath_kernel
def _slide(columns: np.ndarray, right: np.ndarray, down: np.ndarray, sign: np.int16) -> None:
    for x in range(len(columns)):
        steepness = min(np.int16(np.int16(abs(right[x])) + np.int16(abs(down[x]))), np.int16(255))
        columns[x] += sign * steepness


@fastmath_kernel
def _across(columns: np.ndarray, out: np.ndarray) -> None:
    """Sums over the surround's width, as three sums of seven."""
    sevens = np.empty(len(columns) - 6, np.uint16)
    for x in range(len(sevens)):
        sevens[x] = (
            columns[x]
            + columns[x + 1]
            + columns[x + 2]
            + columns[x + 3]
            + columns[x + 4]
            + columns[x + 5]
            + columns[x + 6]
        )
    for x in range(len(out)):
        out[x] = np.int32(sevens[x]) + np.int32(sevens[x + 7]) + np.int32(sevens[x + 14])


@fastmath_kernel
def _gathered(mask: np.ndarray, along_x: np.ndarray, along_y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge pixel's place, its direction, and its strength."""
    (height, width), reach, at, count = mask.shape, _SURROUND // 2, np.uint64(0), 0
    for edge in mask.view(np.uint8).ravel():
        count += int(edge)
    points, gradient = np.empty((count, 2), np.float32), np.empty((2, count), np.float32)
    strengths, found = np.empty(count, np.float32), np.empty(width + 1, np.uint32)
    # Sums of the gradient: `columns` down the surround's rows, and `totals` over all of it.
    columns, totals = np.zeros(width + 2 * reach, np.int16), np.empty(width, np.int32)
    for y in range(-reach, height):
        for row, sign in ((y + reach, np.int16(1)), (y - reach - 1, np.int16(-1))):
            if 0 <= row < height:
                _slide(columns[reach:-reach], along_x[row], along_y[row], sign)
        if y < 0:
            continue
        _across(columns, totals)
        edges, own, right, down = np.uint64(0), mask[y].view(np.uint8), along_x[y], along_y[y]
        for x in range(width):
            found[edges] = x
            edges += np.uint64(own[x])
        for index in range(edges):
            x = found[index]
            points[at, 0], points[at, 1], gradient[0, at], gradient[1, at] = x, y, -down[x], right[x]
            strengths[at] = totals[x]
            at += np.uint64(1)
    ups, rights, near = gradient[0], gradient[1], np.float32(reach)
    places, last_x, last_y = points.ravel(), np.float32(width - 1), np.float32(height - 1)
    for index in range(count):
        column, line = places[2 * index], places[2 * index + 1]
        wide = min(column, near) + min(last_x - column, near) + np.float32(1)
        high = min(line, near) + min(last_y - line, near) + np.float32(1)
        steepness = np.sqrt(ups[index] * ups[index] + rights[index] * rights[index])
        strengths[index] = steepness / (steepness + _HALF_STRENGTH + _BUSY * strengths[index] / (wide * high))
    return points, _degrees(gradient), strengths


@dataclass(frozen=True, eq=False)
class Edges:
    """Oriented edge points.

    Attributes
    ----------
    shape : (height, width)
    points : (N, 2) float32
        Pixels, as x and y.
    normals : (N,) float32
        Degrees. If `sided`, they point to the near side; otherwise they might as well point the other way.
    strengths : (N,) float32
        From 0 to 1.
    """

    shape: tuple[int, int]
    points: np.ndarray
    normals: np.ndarray
    strengths: np.ndarray
    sided: bool

    @classmethod
    def from_gradient(cls, mask: np.ndarray, along_x: np.ndarray, along_y: np.ndarray) -> "Edges":
        """From an (H, W) bool map of edges, and the picture's gradient. A busy surround weakens an edge."""
        return cls(mask.shape, *_gathered(mask, along_x, along_y), False)

    def select(self, which: np.ndarray) -> "Edges":
        """The points at these indices, or where a bool array is true."""
        return replace(self, points=self.points[which], normals=self.normals[which], strengths=self.strengths[which])

    def joined(self, other: "Edges") -> "Edges":
        """These edges together with others in the same picture."""
        parts = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("points", "normals", "strengths")
        }
        return Edges(self.shape, sided=self.sided, **parts)

    def placed(self, at: np.ndarray) -> "Edges":
        """The edges moved by a pose."""
        points, normals = poses.placed(self.points, at), poses.turned(self.normals, at)
        return replace(self, points=points.astype(np.float32), normals=normals.astype(np.float32))

    def within(self, mask: np.ndarray) -> np.ndarray:
        """Whether each point is on a bool map."""
        x, y = np.rint(self.points).astype(int).T
        inside = (x >= 0) & (y >= 0) & (x < mask.shape[1]) & (y < mask.shape[0])
        return np.asarray(inside & mask[y * inside, x * inside])


def edges_of(sample: Sample, zoom: float, settings: CannySettings) -> Edges:
    """A sample's edges, in the pixels of the sample enlarged by `zoom`."""
    if not isinstance(sample, Observation):
        return Edges.from_gradient(*canny(sample if zoom == 1 else resize(sample, zoom, blurred_later=True), settings))
    contours = sample.contours
    points, normals = contours.points.astype(np.float32), (contours.direction + 90).astype(np.float32)
    strengths = np.ones(len(points), np.float32)
    if contours.source == "canny":
        strengths = (
            contours.strength
            / (contours.strength + _HALF_STRENGTH + _BUSY * contours.strength.sum() / max(len(points), 1) / 2)
        ).astype(np.float32)
    if zoom > 1:
        # Enlarging pulls a chain's points apart, so each step is filled in.
        steps = (np.roll(points, -1, axis=0) - points) * (np.diff(contours.chain_of, append=-1) == 0)[:, None]
        parts = np.arange(np.ceil(zoom), dtype=np.float32) / np.float32(np.ceil(zoom))
        points = (points[:, None] + parts[:, None] * steps[:, None]).reshape(-1, 2)
        normals, strengths = normals.repeat(len(parts)), strengths.repeat(len(parts))
    points = ((points + 0.5) * np.float32(zoom) - 0.5).astype(np.float32)
    return Edges(scaled_shape(sample.shape, zoom), points, normals, strengths, contours.source == "shadows")


def fine_edges_of(picture: np.ndarray, zoom: float, settings: CannySettings) -> Edges:
    """A photograph's edges, placed within their pixels. On a quiet ground, faint ones too."""
    picture = picture if zoom == 1 else resize(picture, zoom)
    along_x, along_y = cv2.spatialGradient(cv2.GaussianBlur(picture, (0, 0), settings.blur * max(zoom, 1)))
    noise = float(np.median(np.hypot(along_x[::5, ::5], along_y[::5, ::5])))
    share = min(max(_ABOVE_NOISE * noise, _FAINTEST) / settings.high, 1) if settings.high else 1
    low = max(share * settings.low, min(settings.low, _FAINTEST / 2))
    mask = canny_edges(along_x, along_y, low, share * settings.high)
    points, gradient = _crests(np.flatnonzero(mask), along_x, along_y)
    steepness = np.hypot(*gradient)
    strengths = steepness / (steepness + np.float32(share * _HALF_STRENGTH / 3))
    return Edges(mask.shape, points, _degrees(gradient), strengths, False)


def rim_of(mask: np.ndarray) -> Edges:
    """A bool mask's outline, with normals that point into it."""
    solid = mask.astype(np.uint8)
    rim = mask & (cv2.erode(solid, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) == 0)
    return replace(Edges.from_gradient(rim, *cv2.spatialGradient(cv2.GaussianBlur(solid * 255, (0, 0), 1))), sided=True)
