"""Flat cut-outs at different depths, and how a pinhole camera sees them under one LED."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from occam.shared.contours.chains import unit_vectors
from occam.shared.stack import Flash

# Grey levels from a white surface that faces a flash at one metre.
_FLASH_LEVEL = 75.0
_ELECTRONS_PER_LEVEL = 40.0
_READ_NOISE = 0.6


@dataclass(frozen=True, eq=False)
class Layer:
    """A cut-out that faces the camera. `cover` and `albedo` are float32 from 0 to 1, in the picture's pixels.

    The farthest may slope, like a table: its `depth_mm` is then a float32 column with a value for each row.
    """

    cover: np.ndarray
    albedo: np.ndarray
    depth_mm: float | np.ndarray


@dataclass(frozen=True, eq=False)
class LayeredScene:
    """Layers from the farthest to the nearest, and the light that falls on them all."""

    layers: list[Layer]
    ambient_level: float

    @property
    def focal_px(self) -> float:
        """The focal length, which is the picture's longer side."""
        return float(max(self.layers[0].cover.shape))

    @cached_property
    def _rays(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's x and each row's y, per unit of depth."""
        y, x = ((np.arange(size, dtype=np.float32) - size / 2) / self.focal_px for size in self.layers[0].cover.shape)
        return x[None, :], y[:, None]

    def _flash_light(self, index: int, flash: Flash) -> np.ndarray:
        depth, (x, y) = self.layers[index].depth_mm, self._rays
        led_x, led_y = (flash.baseline_mm * unit_vectors(np.array(flash.angle))).tolist()
        # The inverse square of the distance, times the cosine of the slant.
        stretch = 1 + (x - led_x / depth) ** 2 + (y - led_y / depth) ** 2
        light: np.ndarray = _FLASH_LEVEL * (1000 / depth) ** 2 / (stretch * np.sqrt(stretch))
        for nearer in self.layers[index + 1 :]:
            # The LED is in the lens's plane, so a flat thing's shadow is its own picture, moved away from the LED.
            pixels_per_mm = np.float32(self.focal_px * np.maximum(1 / nearer.depth_mm - 1 / depth, 0))
            rows, columns = np.indices((y.size, x.size), np.float32, sparse=True)
            source = np.broadcast_arrays(columns + led_x * pixels_per_mm, rows + led_y * pixels_per_mm)
            light *= 1 - cv2.remap(nearer.cover, source[0], source[1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return light

    def expose(self, flash: Flash | None, random: np.random.Generator, gathered: float = 1) -> np.ndarray:
        """One uint8 frame, with so many times the usual light, the lens's blur, and shot and read noise."""
        level = np.zeros_like(self.layers[0].cover)
        for index, layer in enumerate(self.layers):
            light = self.ambient_level + (self._flash_light(index, flash) if flash else 0)
            level += layer.cover * (layer.albedo * light - level)
        level = cv2.GaussianBlur(level, (3, 3), 0.5) * np.float32(gathered)
        spread = np.sqrt(level / _ELECTRONS_PER_LEVEL + _READ_NOISE**2)
        level += spread * random.standard_normal(level.shape, np.float32)
        return np.asarray(np.clip(level + 0.5, 0, 255), np.uint8)
