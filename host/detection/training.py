"""Two-stage training from a few masks (section 3 of the detection paper)."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from occam.host.detection.boosting import Ensemble, boost
from occam.host.detection.data import Shown
from occam.host.detection.detector import Detector
from occam.host.detection.edges import Edges, Field, edges_of
from occam.host.detection.examples import EXAMPLES_PER_PICTURE, Examples, Sites, sites_around
from occam.host.detection.fragments import build_dictionary, centroid
from occam.host.detection.peaks import find_peaks
from occam.host.detection.settings import DetectorSettings
from occam.shared.contours.objects import Box
from occam.shared.errors import OccamError
from occam.shared.pictures import resize
from occam.shared.samples import Sample
from occam.shared.workers import Progress, in_parallel, silent

_SEARCH_STEP = 3
_CLUTTER_SMOOTHING = 2.0
# How much of its width or height a training object may hang over the picture's border.
_OVERHANG = 0.1


def _face_one_way(segmented: list[tuple[np.ndarray, Edges]]) -> list[tuple[np.ndarray, Edges]]:
    """Mirror each object that looks more like those before it when mirrored."""
    faced, template = [], np.zeros((32, 32))
    for mask, edges in segmented:
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        thumbnail = cv2.resize(mask[y : y + height, x : x + width] * 1.0, template.shape, interpolation=cv2.INTER_AREA)
        mirror = (template * thumbnail[:, ::-1]).sum() > (template * thumbnail).sum()
        template += thumbnail[:, ::-1] if mirror else thumbnail
        faced.append((mask[:, ::-1].copy(), edges.mirrored()) if mirror else (mask, edges))
    return faced


def _mean_box(masks: list[np.ndarray]) -> Box:
    boxes = [np.subtract(cv2.boundingRect(mask.view(np.uint8)), [*centroid(mask) + 0.5, 0, 0]) for mask in masks]
    left, top, width, height = np.mean(boxes, axis=0).tolist()
    return left, top, width, height


@dataclass(frozen=True)
class _Search:
    """One stage's classifier at work on the training pictures, to label them for the next."""

    ensemble: Ensemble
    settings: DetectorSettings
    box: Box

    def _peaks(self, field: Field, step: int, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
        return find_peaks(self.ensemble.classification_map(field, step), step, smoothing)

    def height(self, field: Field) -> float:
        return float(self._peaks(field, self.settings.grid, self.settings.smoothing)[1][0])

    def _best_whole_view(self, field: Field) -> tuple[float, np.ndarray]:
        confidence = self.ensemble.classification_map(field, _SEARCH_STEP)
        confidence = cv2.GaussianBlur(confidence, (0, 0), self.settings.smoothing / _SEARCH_STEP)
        places = _SEARCH_STEP * np.indices(confidence.shape)[::-1].reshape(2, -1).T
        corners, size = places + self.box[:2], np.array(self.box[2:])
        overhang = (np.maximum(-corners, corners + size - field.distance.shape[::-1]) / size).max(axis=1)
        whole = overhang <= max(overhang.min(), _OVERHANG)
        best = np.argmax(np.where(whole, confidence.ravel(), -np.inf))
        return float(confidence.ravel()[best]), places[best]

    def locate(self, facings: list[Field]) -> Sites:
        """Examples about the object in an unsegmented picture, in the facing that fits best."""
        (_, place), field = max(((self._best_whole_view(field), field) for field in facings), key=lambda f: f[0][0])
        return sites_around(field, place, self.settings, is_object=True)

    def mistakes(self, facings: list[Field]) -> list[Sites]:
        """Examples at the worst false detections in a background."""
        # A small background has few peaks on the detection grid, and they miss the worst places between its points.
        found = [self._peaks(field, _SEARCH_STEP, _CLUTTER_SMOOTHING) for field in facings]
        heights = np.concatenate([heights for _, heights in found])
        facing = np.repeat(np.arange(len(found)), [len(heights) for _, heights in found])
        places = np.concatenate([places for places, _ in found])
        worst = np.argsort(-heights, kind="stable")[:EXAMPLES_PER_PICTURE]
        by_facing = [places[worst[facing[worst] == index]] for index in range(len(facings))]
        return [Sites(field, own, np.zeros(len(own), bool)) for field, own in zip(facings, by_facing, strict=True)]


def train_detector(
    objects: Sequence[Shown],
    backgrounds: Sequence[Sample],
    settings: DetectorSettings,
    *,
    label: str,
    mirror: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> Detector:
    """The objects should all be at about one scale. With `mirror` they may face either way."""
    masks = [shown.mask for shown in objects if shown.mask is not None]
    if not masks:
        raise OccamError("no object has an outline; add masks for about ten photographs, or use stacks")
    if not backgrounds:
        raise OccamError("there are no backgrounds; add samples without the object")
    random = np.random.default_rng(seed)
    # The paper's distances are in pixels, for objects about 100 px across; larger ones are shrunk to suit.
    zoom = min(settings.size / max(_mean_box(masks)[2:]), 1.0)

    def edges(sample: Sample) -> Edges:
        return edges_of(sample, zoom, settings.observe.canny)

    def facings(sample: Sample) -> list[Field]:
        found = edges(sample)
        return [Field.of(facing, settings.tau) for facing in (found, found.mirrored())[: 1 + mirror]]

    progress("cutting fragments")
    segmented = [
        (resize(shown.mask * np.uint8(255), zoom) > 127, edges(shown.sample))
        for shown in objects
        if shown.mask is not None
    ]
    if not all(mask.any() for mask, _ in segmented):
        raise OccamError("one mask is a speck beside the others; each should cover one whole object")
    segmented = _face_one_way(segmented) if mirror else segmented
    box = _mean_box([mask for mask, _ in segmented])
    dictionary = build_dictionary(segmented, settings, random)
    unsegmented = list(in_parallel(facings, [shown.sample for shown in objects if shown.mask is None]))
    empty = list(in_parallel(facings, backgrounds))

    progress("stage 1: learning from the masks")
    known = [sites_around(Field.of(e, settings.tau), centroid(m), settings, is_object=True) for m, e in segmented]
    plain = [sites_around(f, np.array(f.distance.shape[::-1]) / 2, settings, is_object=False) for f, *_ in empty]
    search = _Search(boost(Examples(known + plain, dictionary), dictionary, settings, random), settings, box)

    located: list[Sites] = []
    clutter: list[Sites] = [] if settings.clutter else plain
    for stage in range(2, 2 + settings.bootstraps):
        progress(f"stage {stage}: finding objects and clutter")
        located = list(in_parallel(search.locate, unsegmented))
        if settings.clutter:
            clutter += [sites for found in in_parallel(search.mistakes, empty) for sites in found]
        progress(f"stage {stage}: learning from every picture")
        examples = Examples(known + located + clutter, dictionary)
        search = _Search(boost(examples, dictionary, settings, random), settings, box)

    progress("setting the threshold")
    shown = np.array(list(in_parallel(search.height, [sites.field for sites in known + located])))
    bare = np.array(list(in_parallel(lambda fields: max(map(search.height, fields)), empty)))
    typical, worst = float(np.median(shown)), float(np.percentile(bare, 95))
    level = worst + 0.25 * (typical - worst)
    record = {"objects": len(objects), "masks": len(masks), "backgrounds": len(backgrounds)}
    record |= {"objects found": int((shown >= level).sum()), "backgrounds mistaken": int((bare >= level).sum())}
    return Detector(
        label, settings, search.ensemble, mirror, zoom, box, level, max((typical - level) / 4, 1e-3), record
    )
