import cv2
import numpy as np
import pytest

from occam.shared.contours.canny import canny_edges
from occam.shared.contours.tracing import trace


def pieces_and_holes(mask):
    padded = np.pad(mask, 1).astype(np.uint8)
    return cv2.connectedComponents(padded, connectivity=8)[0], cv2.connectedComponents(1 - padded, connectivity=4)[0]


@pytest.mark.parametrize("seed", range(30))
def test_chains_are_unbroken_and_keep_the_bands_topology(seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 60, 2))
    bands = cv2.blur(random.random(shape), (3, 3)) > random.uniform(0.45, 0.6)

    points, starts = trace(np.flatnonzero(bands), random.integers(256, size=shape).astype(np.uint8))

    line = np.zeros(shape, bool)
    line[points[:, 1], points[:, 0]] = True
    assert line.sum() == len(points)
    assert not (line & ~bands).any()
    assert pieces_and_holes(line) == pieces_and_holes(bands)
    for chain in np.split(points, starts[1:-1]):
        assert (np.abs(np.diff(chain, axis=0)).max(axis=1) == 1).all()


def test_a_band_thins_to_its_strongest_row():
    bands, strength = np.zeros((11, 40), bool), np.zeros((11, 40), np.uint8)
    bands[3:8] = True
    strength[3:8] = np.array([10, 200, 90, 50, 20])[:, None]

    points, starts = trace(np.flatnonzero(bands), strength)

    assert len(starts) == 2
    assert {y for x, y in points if 4 < x < 35} == {4}


@pytest.mark.parametrize("seed", range(12))
def test_cannys_edges_are_opencvs(seed):
    random = np.random.default_rng(seed)
    picture = random.integers(0, 256, random.integers(3, 90, 2), np.uint8) // random.choice([1, 4, 128]).astype(
        np.uint8
    )
    gradient, limits = (
        cv2.spatialGradient(cv2.GaussianBlur(picture, (0, 0), 0.1 + seed % 3)),
        random.integers(0, 150, 2) // (1 + seed % 4) ** 2,
    )
    assert (
        canny_edges(*gradient, *limits.tolist()) == (cv2.Canny(*gradient, *limits.tolist(), L2gradient=True) > 0)
    ).all()
