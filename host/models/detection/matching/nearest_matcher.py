"""The paper's matcher: each edgel is priced by the nearest edge, at every pixel."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.chamfer import (
    LANES,
    DistanceField,
    margins,
    respond_on_grid,
    respond_on_patches,
    to_orientation,
)
from occam.host.models.detection.matching.distance import distance_transform
from occam.host.models.detection.matching.edges import Edges
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.fragments import Fragments
from occam.host.models.detection.matching.matcher import LabelledPoses, Responder
from occam.host.models.detection.matching.peaks import Peaks, find_peaks
from occam.host.models.detection.matching.poses import SCALE
from occam.shared.compute.workers import in_parallel

_MOST_RESPONSES_AT_ONCE = 4_000_000


def _patches(examples: Sequence[LabelledPoses[DistanceField]], dictionary: Fragments) -> list[DistanceField]:
    """The surroundings of every site, upright, and interleaved `LANES` at a time as the chamfer kernel wants them."""
    reach = np.array(margins(dictionary))
    size, sites = (2 * reach + 1).tolist(), [(each.field, pose) for each in examples for pose in each.poses]
    planes = np.zeros((2, -(-len(sites) // LANES), *size[::-1], LANES), np.uint8)
    for index, (field, pose) in enumerate(sites):
        warp = poses.matrix(pose)
        warp[:, 2] = np.rint(warp[:, 2]) - warp[:, :2] @ reach
        # Outside the picture is its reflection, or tight crops would teach that objects have bare surroundings.
        distance, orientation = (
            cv2.warpAffine(plane, warp, size, None, cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT_101)
            for plane in (field.distance, field.orientation)
        )
        orientation = orientation - to_orientation(pose[poses.ANGLE : poses.ANGLE + 1])
        planes[:, index // LANES, ..., index % LANES] = distance, -orientation if pose[poses.MIRRORED] else orientation
    return [DistanceField(far, turn, examples[0].field.tau) for far, turn in zip(*planes, strict=True)]


@dataclass(frozen=True)
class NearestMatcher:
    """A `Matcher`. Distances are capped at `tau` px, and maps are blurred by `smoothing` px before peaks are found."""

    tau: float
    smoothing: float = dataclasses.field(default=6.0, compare=False)

    def level(self, zoom: float) -> float:
        """Each scale has a field of its own."""
        return round(zoom, 6)

    def field(self, edges: Edges) -> DistanceField:
        """The capped distance transform, with the orientation of each pixel's nearest edge."""
        mask, orientation = np.zeros(edges.shape, bool), np.zeros(edges.shape, np.uint8)
        x, y = np.clip(np.rint(edges.points), 0, np.array(edges.shape[::-1]) - 1).astype(int).T
        mask[y, x], orientation[y, x] = True, to_orientation(edges.normals)
        distance, nearest = distance_transform(mask)
        capped = cv2.convertScaleAbs(np.minimum(distance, self.tau), alpha=255 / self.tau)
        return DistanceField(capped, orientation.ravel().take(nearest), self.tau)

    def responder(self, examples: Sequence[LabelledPoses[DistanceField]], dictionary: Fragments) -> Responder:
        """Cut an upright patch about each pose once, and match on those."""
        blocks, count = _patches(examples, dictionary), sum(len(sites.poses) for sites in examples)

        def respond(fragments: Fragments, lambdas: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
            spread = in_parallel if len(fragments) > 1 else map
            found = spread(lambda block: respond_on_patches(block, fragments, lambdas, sigmas), blocks)
            return np.hstack([block.reshape(-1, LANES) for block in found])[:, :count]

        return respond

    def votes(self, field: DistanceField, ensemble: Ensemble, poses: np.ndarray) -> np.ndarray:
        """Each weak learner's vote at each of (N, 5) poses, as (fragments, N)."""
        respond = self.responder([LabelledPoses(field, poses, np.ones(len(poses), bool))], ensemble.fragments)
        each = (np.s_[index : index + 1] for index in range(len(ensemble.fragments)))
        found = [
            respond(ensemble.fragments.select([one.start]), ensemble.lambdas[one], ensemble.sigmas[one]) for one in each
        ]
        return ensemble.votes(np.vstack(found))

    def classification_map(self, field: DistanceField, ensemble: Ensemble, pose: np.ndarray, step: int) -> np.ndarray:
        """The summed votes on a grid, a few fragments at a time to bound the memory."""
        fragments = ensemble.fragments.placed(pose)
        at_once, total = max(_MOST_RESPONSES_AT_ONCE * step**2 // field.distance.size, 1), np.zeros(())
        for first in range(0, len(fragments), at_once):
            some = slice(first, first + at_once)
            part = fragments if at_once >= len(fragments) else fragments.select(range(len(fragments))[some])
            responses = respond_on_grid(field, step, part, ensemble.lambdas[some], ensemble.sigmas[some])
            votes = ensemble.votes(responses.reshape(len(part), -1), some)
            total = total + votes.sum(axis=0).reshape(responses.shape[1:])
        return total

    def peaks(self, field: DistanceField, ensemble: Ensemble, poses: np.ndarray, step: int) -> Peaks:
        """The local maxima of each pose's smoothed map."""
        found = []
        for pose in poses:
            places, scores = find_peaks(self.classification_map(field, ensemble, pose, step), step, self.smoothing)
            found.append(Peaks(np.column_stack([places, np.tile(pose[SCALE:], (len(places), 1))]), scores))
        return Peaks.join(found)

    def refined(
        self, field: DistanceField, ensemble: Ensemble, pose: np.ndarray, score: float
    ) -> tuple[np.ndarray, float]:
        """The peak as it is, since `peaks` has placed it between the points of the grid."""
        return pose, score
