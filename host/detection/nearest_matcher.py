"""Training examples: centroids in pictures, and the fragments' responses at them (section 3.2 of the paper)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from occam.host.detection.chamfer import LANES, margins, respond_on_patches
from occam.host.detection.edges import Field
from occam.host.detection.fragments import Fragments
from occam.host.detection.settings import DetectorSettings
from occam.shared.workers import in_parallel

_CORNERS = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)])
_SIDES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
EXAMPLES_PER_PICTURE = 13


@dataclass(frozen=True, eq=False)
class Sites:
    """Centroids (x, y) in one picture, and for each whether an object is there."""

    field: Field
    centroids: np.ndarray
    positive: np.ndarray


def sites_around(field: Field, centre: np.ndarray, settings: DetectorSettings, *, is_object: bool) -> Sites:
    """Five centroids close to `centre`, for a flat peak, and eight further out, for a steep fall."""
    offsets = np.concatenate([[(0, 0)], settings.near * _CORNERS, settings.far * _SIDES, settings.far * _CORNERS])
    return Sites(field, centre + offsets, (np.arange(len(offsets)) < 5) & is_object)


class Examples:
    """A patch around every centroid, interleaved `LANES` at a time as the chamfer kernel wants them."""

    def __init__(self, pictures: Sequence[Sites], dictionary: Fragments) -> None:
        self.positive = np.concatenate([sites.positive for sites in pictures])
        reach = np.array(margins(dictionary))
        width, height = 2 * reach + 1
        planes = np.zeros((2, -(-len(self.positive) // LANES), height, width, LANES), np.uint8)
        index = 0
        for sites in pictures:
            centroids = np.rint(sites.centroids).astype(int)
            overhang = np.maximum(-centroids, centroids - sites.field.distance.shape[::-1] + 1).max(initial=0)
            padded = sites.field.reflected(*(reach + overhang).tolist())
            for x, y in centroids + overhang:
                for interleaved, plane in zip(planes, (padded.distance, padded.orientation), strict=True):
                    interleaved[index // LANES, ..., index % LANES] = plane[y : y + height, x : x + width]
                index += 1
        self._blocks = [Field(far, turn, pictures[0].field.tau) for far, turn in zip(*planes, strict=True)]

    def responses(self, fragments: Fragments, lambdas: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
        """One row for each fragment, lambda and sigma, in that order, and one column for each example."""
        spread = in_parallel if len(fragments) > 1 else map
        blocks = spread(lambda block: respond_on_patches(block, fragments, lambdas, sigmas), self._blocks)
        return np.hstack([block.reshape(-1, LANES) for block in blocks])[:, : len(self.positive)]
