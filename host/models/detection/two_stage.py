"""Searches a photograph with two kinds of evidence: a template of gradients, and the fragments' votes."""

import math
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from occam.host.models.detection.matching.gradients import GradientTemplate
from occam.host.models.detection.matching.peaks import Peaks, agreed_poses, discount_overlaps, suppress
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.search import PoseRange, PoseSearcher, poses_by_level

# The template's scores: below the first is no peak, and only between the others are the fragments likely to matter.
_FAINTEST, _WORTH_A_LOOK, _PLAIN = -1.2, -0.4, 1.0
# In spreads from the fragments' threshold: where clutter usually lies, and what needs no second opinion.
_USUAL_CLUTTER, BEYOND_DOUBT = -2.0, 2.5
_TEMPLATES_SHARE, _SURROUND_PX = 2 / 3, 16


@dataclass(frozen=True, eq=False)
class TwoStageSearcher:
    """The fragments' sums are judged by their `level` and `spread`, as in a `Detector`."""

    fragments: PoseSearcher[Any]
    template: GradientTemplate
    level: float
    spread: float

    def _votes_at(self, pyramid: EdgePyramid, pose: np.ndarray) -> float:
        """Edges are found only about the pose, unless that is much of the picture. The pose is refined in place."""
        picture, (left, top, width, height) = cast(np.ndarray, pyramid.sample), self.fragments.box
        x, y, scale = pose[:3].tolist()
        across, down = (
            scale * (max(-start, start + side) + _SURROUND_PX) for start, side in ((left, width), (top, height))
        )
        corner = max(math.floor(x - across), 0), max(math.floor(y - down), 0)
        window = picture[corner[1] : max(math.ceil(y + down), 0), corner[0] : max(math.ceil(x + across), 0)]
        if not 0 < 2 * window.size < picture.size:
            return self.fragments.refined(pyramid, pose)
        pose[:2] -= corner
        votes = self.fragments.refined(EdgePyramid(window), pose)
        pose[:2] += corner
        return votes

    def _joined(self, peaks: Peaks, template: np.ndarray, votes: np.ndarray, most: int) -> Peaks:
        both = Peaks(peaks.poses, _TEMPLATES_SHARE * template + (1 - _TEMPLATES_SHARE) * votes)
        box = self.fragments.box
        return discount_overlaps(suppress(both, box, self.fragments.settings.overlap, most), box)

    def upright(self, pyramid: EdgePyramid, within: PoseRange, most: int) -> Peaks:
        """Up to `most` objects, best first, scored in spreads from the threshold.

        The template proposes them. It weighs the whole object at once, and costs a fraction of finding all the edges.
        """
        search = self.fragments
        every = self.template.peaks(pyramid, search.box, poses_by_level(within, search.matcher, search.zoom), _FAINTEST)
        peaks = suppress(every, search.box, search.settings.overlap, most)
        promising = peaks.poses[: np.count_nonzero(peaks.scores > _WORTH_A_LOOK)]
        promising[:] = agreed_poses(promising, every)
        votes = np.where(peaks.scores > _PLAIN, peaks.scores, _USUAL_CLUTTER)
        for at in range(np.count_nonzero(peaks.scores > _PLAIN), len(promising)):
            votes[at] = max((self._votes_at(pyramid, promising[at]) - self.level) / self.spread, _USUAL_CLUTTER)
        return self._joined(peaks, peaks.scores, votes, most)

    def turned(self, pyramid: EdgePyramid, within: PoseRange, most: int) -> Peaks:
        """The same at any angle. Here the fragments propose, as they can be turned and histograms cannot."""
        peaks = self.fragments.objects(pyramid, within, most, self.level - self.spread)
        votes = (peaks.scores - self.level) / self.spread
        opinions = np.sign(votes) * BEYOND_DOUBT
        for at in np.flatnonzero(np.abs(votes) < BEYOND_DOUBT):
            opinion = self.template.score(cast(np.ndarray, pyramid.sample), self.fragments.box, peaks.poses[at])
            opinions[at] = min(max(opinion, -BEYOND_DOUBT), BEYOND_DOUBT)
        return self._joined(peaks, opinions, votes, most)
