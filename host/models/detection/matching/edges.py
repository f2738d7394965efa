"""A sample's edges as oriented points: its contours, or a photograph's Canny edges."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from occam.host.models.detection.matching import poses
from occam.shared.compute.jit import fastmath_kernel
from occam.shared.contours.finder import canny
from occam.shared.contours.settings import CannySettings
from occam.shared.image import resize, scaled_shape
from occam.shared.io.samples import Sample
from occam.shared.observation.observation import Observation

# A photograph's edge has half of a contour's strength if its gradient is this, plus so many times its surround's.
_HALF_STRENGTH, _BUSY, _SURROUND = np.float32(20), np.float32(1.3), 21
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
def _gathered(mask: np.ndarray, along_x: np.ndarray, along_y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge pixel's place, its gradient as rows of up and right, and its strength."""
    height, width = mask.shape
    count, reach, at = np.count_nonzero(mask), _SURROUND // 2, 0
    points, gradient = np.empty((count, 2), np.float32), np.empty((2, count), np.float32)
    strengths, found = np.empty(count, np.float32), np.empty(width + 1, np.uint32)
    # Running sums: `columns` down the surround's rows, and `across` along this one.
    columns, across = np.zeros(width, np.int32), np.zeros(width + 1, np.int32)
    for y in range(-reach, height):
        for row, sign in ((y + reach, np.int32(1)), (y - reach - 1, np.int32(-1))):
            if 0 <= row < height:
                right, down = along_x[row], along_y[row]
                for x in range(width):
                    columns[x] += sign * min(np.int32(abs(right[x])) + np.int32(abs(down[x])), np.int32(255))
        if y < 0:
            continue
        edges, total, own = np.uint32(0), np.int32(0), mask[y]
        for x in range(width):
            found[edges] = x
            edges += np.uint32(own[x])
            total += columns[x]
            across[x + 1] = total
        rows = min(y + reach + 1, height) - max(y - reach, 0)
        for x in found[:edges]:
            first, last = max(x - reach, 0), min(x + reach + 1, width)
            busy = np.float32(across[last] - across[first]) / np.float32(rows * (last - first))
            up, to_right = -np.float32(along_y[y, x]), np.float32(along_x[y, x])
            steepness = np.sqrt(up * up + to_right * to_right)
            points[at, 0], points[at, 1], gradient[0, at], gradient[1, at] = x, y, up, to_right
            strengths[at] = steepness / (steepness + _HALF_STRENGTH + _BUSY * busy)
            at += 1
    return points, gradient, strengths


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
        points, gradient, strengths = _gathered(mask, along_x, along_y)
        return cls(mask.shape, points, np.degrees(np.arctan2(*gradient)), strengths, False)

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
    mask = cv2.Canny(along_x, along_y, low, share * settings.high, L2gradient=True)
    points, gradient = _crests(np.flatnonzero(mask), along_x, along_y)
    steepness = np.hypot(*gradient)
    strengths = steepness / (steepness + np.float32(share * _HALF_STRENGTH / 3))
    return Edges(mask.shape, points, np.degrees(np.arctan2(*gradient)), strengths, False)


def rim_of(mask: np.ndarray) -> Edges:
    """A bool mask's outline, with normals that point into it."""
    solid = mask.astype(np.uint8)
    rim = mask & (cv2.erode(solid, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) == 0)
    return replace(Edges.from_gradient(rim, *cv2.spatialGradient(cv2.GaussianBlur(solid * 255, (0, 0), 1))), sided=True)
