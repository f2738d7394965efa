"""Histograms of a photograph's oriented gradients (Dalal and Triggs, 2005).

They are counted once in small tiles, and cells of any size are pooled from those (Dollár and others, 2014).
"""

import cv2
import numpy as np

from occam.shared.compute.jit import fastmath_kernel

TILE = 4
"""Pixels to a side of a tile."""
MARGIN = 24
"""How far past a picture its histograms reach, in px, for objects at its border."""
_BINS, _HALF = 16, 8
FEATURES = _BINS + _HALF
"""For each cell: 16 directions of a turn, and 8 of half a turn."""
UNIT = 128

# So many rows of cells are pooled at a time.
_BAND = 4
# Small enough for a tile's sum to fit in 16 bits.
_GAIN = 24
_COS, _SIN = (
    np.rint(_GAIN * part(np.arange(-1, _HALF + 1) * np.pi / _HALF)).astype(np.int16) for part in (np.cos, np.sin)
)
_GAMMA = np.rint(16 * np.sqrt(np.arange(256))).astype(np.uint8)
_FAINTEST, _STRONGEST = np.float32(5e4), np.float32(0.6)


@fastmath_kernel
def _differences(after: np.ndarray, before: np.ndarray, out: np.ndarray) -> None:
    for x in range(len(before)):
        out[x] = np.int16(after[x]) - np.int16(before[x])


@fastmath_kernel
def _shares(right: np.ndarray, down: np.ndarray, way: int, forwards: np.ndarray, backwards: np.ndarray) -> None:
    """A gradient is the sum of two parts, along the directions on either side of it. These are one direction's."""
    cos, sin, next_cos, next_sin, zero = _COS[way], _SIN[way], _COS[way + 2], _SIN[way + 2], np.int16(0)
    for x in range(len(right)):
        past, short = np.int16(cos * down[x] - sin * right[x]), np.int16(next_sin * right[x] - next_cos * down[x])
        forwards[x], backwards[x] = max(min(past, short), zero), np.int16(-min(max(past, short), zero))


@fastmath_kernel
def _tiles(padded: np.ndarray) -> np.ndarray:
    rows, columns = (padded.shape[0] - 2) // TILE, (padded.shape[1] - 2) // TILE
    width, tiles = columns * TILE, np.empty((rows, _BINS, columns), np.uint16)
    gradient, shares = np.empty((2, TILE * width), np.int16), np.empty((2, TILE * width), np.int16)
    # Each word is a row of a tile.
    words = shares.view(np.uint64)
    for row in range(rows):
        for line in range(TILE):
            y, at = row * TILE + line, line * width
            _differences(padded[y + 1, 2:], padded[y + 1, :width], gradient[0, at:])
            _differences(padded[y + 2, 1:], padded[y, 1 : width + 1], gradient[1, at:])
        for way in range(_HALF):
            _shares(gradient[0], gradient[1], way, shares[0], shares[1])
            for side in range(2):
                own, out = words[side], tiles[row, way + side * _HALF]
                second, third, fourth = own[columns:], own[2 * columns :], own[3 * columns :]
                for column in range(columns):
                    total = own[column] + second[column] + third[column] + fourth[column]
                    total += total >> np.uint64(32)
                    out[column] = total + (total >> np.uint64(16))
    return tiles


def tiles_of(picture: np.ndarray, margin: int = MARGIN) -> np.ndarray:
    """The histograms of an (H, W) uint8 picture reflected for `margin` px, as rows x 16 x columns of uint16."""
    side = margin + 1
    padded = cv2.copyMakeBorder(picture, side, side, side, side, cv2.BORDER_REFLECT_101)
    return _tiles(cv2.LUT(padded, _GAMMA, padded))


@fastmath_kernel
def _pool(lines: np.ndarray, pitch: float, first: int, pooled: np.ndarray) -> None:
    """Rows that are `pitch` apart, from the `first`: means of the lines, whose weights fall to 0 at the neighbours."""
    pooled.fill(0)
    for row in range(len(pooled)):
        middle = (first + row + 0.5) * pitch - 0.5
        for y in range(max(int(middle - pitch + 1), 0), min(int(middle + pitch) + 1, len(lines))):
            weight = np.float32(max(1 - abs(y - middle) / pitch, 0) / pitch)
            for at in range(lines.shape[1]):
                pooled[row, at] += weight * np.float32(lines[np.uint64(y), at])


@fastmath_kernel
def _pooled(tiles: np.ndarray, pitch: float) -> np.ndarray:
    """The cells' histograms, as bands x columns x the band's rows x 16. A band stays in the cache until it is done."""
    width, rows, columns = tiles.shape[2], int(len(tiles) / pitch + 0.5), int(tiles.shape[2] / pitch + 0.5)
    cells = np.empty((-(-rows // _BAND), columns, _BAND * _BINS), np.float32)
    down, turned = np.empty((_BAND, _BINS * width), np.float32), np.empty((width, _BAND * _BINS), np.float32)
    lines, by_way = tiles.reshape(len(tiles), _BINS * width), down.reshape(_BAND * _BINS, width)
    for band in range(len(cells)):
        _pool(lines, pitch, band * _BAND, down)
        # Pooling vectorises only across rows, so the columns are made rows in their turn.
        for row in range(_BAND):
            for x in range(width):
                for way in range(_BINS):
                    turned[x, row * _BINS + way] = by_way[row * _BINS + way, x]
        _pool(turned, pitch, 0, cells[band])
    return cells.reshape(len(cells), columns, _BAND, _BINS)


@fastmath_kernel
def cells_of(tiles: np.ndarray, pitch: float) -> np.ndarray:
    """The features of cells that are `pitch` tiles apart, each set against its surround.

    They are rows x columns x 24 of int16, in which `UNIT` stands for 1.
    """
    signed = _pooled(tiles, pitch)
    rows, columns = int(len(tiles) / pitch + 0.5), signed.shape[1]
    energy, whole = np.empty((rows + 2, columns + 2), np.float32), np.empty((rows, columns * FEATURES), np.int16)
    for row in range(rows):
        own, line = signed[row // _BAND], row % _BAND
        for column in range(columns):
            total = np.float32(0)
            for way in range(_HALF):
                total += (own[column, line, way] + own[column, line, way + _HALF]) ** 2
            energy[row + 1, column + 1] = total
        energy[row + 1, 0], energy[row + 1, -1] = energy[row + 1, 1], energy[row + 1, -2]
    for column in range(columns + 2):
        energy[0, column], energy[-1, column] = energy[1, column], energy[-2, column]
    gains, features = np.empty(columns, np.float32), np.empty(columns * FEATURES, np.float32)
    for row in range(rows):
        own, line = signed[row // _BAND], row % _BAND
        for column in range(columns):
            total = _FAINTEST
            for y in range(3):
                for x in range(3):
                    total += energy[row + y, column + x]
            gains[column] = np.float32(3) / np.sqrt(total)
        for column in range(columns):
            gain = gains[column]
            for way in range(_HALF):
                one, other = own[column, line, way] * gain, own[column, line, way + _HALF] * gain
                features[column * FEATURES + way] = one + other
                features[column * FEATURES + way + _HALF] = one * np.float32(0.5)
                features[column * FEATURES + way + _BINS] = other * np.float32(0.5)
        for at in range(len(features)):
            whole[row, at] = np.int32(np.sqrt(min(features[at], _STRONGEST)) * np.float32(UNIT) + np.float32(0.5))
    return whole.reshape(rows, columns, FEATURES)


def mirrored(features: np.ndarray) -> np.ndarray:
    """The features, or the weights, of the mirror image."""
    order = np.concatenate([-np.arange(_HALF) % _HALF, _HALF + (_HALF - np.arange(_BINS)) % _BINS])
    return np.ascontiguousarray(features[:, ::-1, order])
