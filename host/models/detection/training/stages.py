"""Training in stages from a few masks (section 3 of the detection paper)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from occam.host.models.detection.detector import Detector, matcher_for
from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.fragments import Fragments
from occam.host.models.detection.matching.matcher import LabelledPoses
from occam.host.models.detection.matching.plane_matcher import PlaneMatcher
from occam.host.models.detection.matching.template import Template
from occam.host.models.detection.rigid import fit_pose, outline_of
from occam.host.models.detection.search import HEIGHT, SCALE_RANGE, EdgePyramid, PoseRange, PoseSearcher, usual_scales
from occam.host.models.detection.settings import DetectorSettings
from occam.host.models.detection.training.alignment import align
from occam.host.models.detection.training.augmentation import SyntheticBackground, reflection, synthetic_clutter
from occam.host.models.detection.training.boosting import boost
from occam.host.models.detection.training.data import TrainingObject
from occam.host.models.detection.training.dictionary import build_dictionary
from occam.host.models.detection.training.examples import PATTERN_SIZE, Examples, PosedObject
from occam.host.models.detection.training.mining import locate, mine_hard_negatives
from occam.host.models.detection.training.soft_cascade import soft_cascade
from occam.shared.compute.workers import Progress, in_parallel, silent
from occam.shared.errors import OccamError
from occam.shared.observation.observation import Observation
from occam.shared.observation.observer import Sample

_FEWEST_OBJECTS = 3
_TRAINING_CASCADE, _ORDINARY_PLACES = 0.25, 2000
_RIGID_SUPPORT = 0.9
_LAST_STAGE_TO_LOCATE = 3
# The threshold lies this far from the backgrounds' peaks towards the objects', which training has flattered.
_CAUTION = 0.2


def _fitted(
    examples: Examples,
    sites: Sequence[LabelledPoses],
    empty: Sequence[EdgePyramid],
    dictionary: Fragments,
    *,
    last: bool,
) -> PoseSearcher:
    settings, matcher, positive = examples.settings, examples.matcher, np.concatenate([each.positive for each in sites])
    rounds = settings.rounds if last else math.ceil(settings.rounds * settings.early_rounds)
    ensemble = boost(matcher.responder(sites, dictionary), positive, dictionary, settings, rounds, examples.random)
    if settings.cascade:
        ordinary = [examples.anywhere(pyramid, _ORDINARY_PLACES // len(empty) + 1) for pyramid in empty]
        votes, usual = (
            np.hstack([matcher.votes(e.field, ensemble, e.poses) for e in some]) for some in (sites, ordinary)
        )
        share = settings.cascade if last else _TRAINING_CASCADE
        ensemble = soft_cascade(ensemble, votes[:, positive], votes[:, ~positive], usual, share)
    return PoseSearcher(ensemble, matcher, settings, examples.alignment.zoom, examples.alignment.box)


def _scales_to_try(pyramid: EdgePyramid, known: Sequence[PosedObject], examples: Examples) -> tuple[float, float]:
    """For an unsegmented picture: the masks' scales, and theirs were their pictures of this one's size."""
    if not examples.settings.normalise:
        return 1, 1
    sizes = np.array([found.pose[poses.SCALE] * examples.alignment.zoom for found in known])
    framed = np.median(sizes / [max(found.pyramid.sample.shape) for found in known]) * max(pyramid.sample.shape)
    spread = examples.settings.other_scales
    low, high = min(sizes.min(), 1 / spread, framed * 1.1), max(sizes.max(), spread, framed / 1.1)
    return max(float(low), SCALE_RANGE[0]), min(float(high), SCALE_RANGE[1])


def _locate_afresh(searcher: PoseSearcher, pyramid: EdgePyramid, within: PoseRange) -> np.ndarray:
    """In a view of its own, so that the fields of the scales that were wrong are not kept."""
    return locate(searcher, EdgePyramid(pyramid.sample), within)


def _stages(
    examples: Examples,
    known: list[PosedObject],
    unsegmented: list[EdgePyramid],
    empty: list[EdgePyramid],
    lies: PoseRange,
    progress: Progress,
) -> tuple[PoseSearcher, list[PosedObject]]:
    """The last stage's classifier, and every object's pose. Made-up scenes are added to `empty`."""
    settings, random, alignment = examples.settings, examples.random, examples.alignment
    drawings = list(map(examples.drawing, known))
    dictionary = build_dictionary(drawings, settings, random)
    size = max(alignment.box[2:])
    scenes = [synthetic_clutter(drawings, size, random) for _ in range(settings.made_up)]
    scenes += [reflection(each, size, random) for each in drawings[: settings.made_up // 2 * alignment.handed]]
    empty += [SyntheticBackground(scene, alignment.zoom) for scene in scenes]
    scenery = [pyramid.edges(examples.matcher.level(alignment.zoom), settings.observe.canny) for pyramid in empty]
    # A background is as good at other scales, mirrored and upside down.
    varied = replace(lies, scales=(1 / settings.other_scales, settings.other_scales), mirror=not alignment.handed)
    ranges = [varied] if alignment.any_way_up else [varied, replace(varied, angles=(180, 180))]
    ranges = ranges if settings.negatives else [lies]
    each = max(settings.negatives // len(empty), 1) if settings.negatives else PATTERN_SIZE

    progress("stage 1: learning from the masks")
    objects, shown, bare = known, examples.on_objects(known, scenery), list(map(examples.anywhere, empty))
    searcher = _fitted(examples, shown + bare, empty, dictionary, last=not settings.bootstraps)
    bare = [] if settings.clutter and not settings.negatives else bare
    for stage in range(2, 2 + settings.bootstraps):
        progress(f"stage {stage}: finding objects and clutter")
        if unsegmented and stage <= _LAST_STAGE_TO_LOCATE:
            jobs = [
                partial(_locate_afresh, searcher, v, replace(lies, scales=_scales_to_try(v, known, examples)))
                for v in unsegmented
            ]
            located = list(map(PosedObject, unsegmented, in_parallel(lambda job: job(), jobs)))
            objects = known + located
            shown = examples.on_objects(objects, scenery)
            if settings.recut:
                both = drawings * math.ceil(len(located) / len(known)) + list(map(examples.drawing, located))
                dictionary = build_dictionary(both, settings, random)
        if settings.clutter:
            found = in_parallel(partial(mine_hard_negatives, searcher, ranges=ranges, count=each), empty)
            bare += [sites for own in found for sites in own]
        progress(f"stage {stage}: learning from every picture")
        searcher = _fitted(examples, shown + bare, empty, dictionary, last=stage == 1 + settings.bootstraps)
    # A rig's contours are clean enough without it.
    if settings.template and isinstance(examples.matcher, PlaneMatcher) and not examples.matcher.sided:
        sites = shown + bare
        heights = np.concatenate(
            [examples.matcher.votes(e.field, searcher.ensemble, e.poses).sum(axis=0) for e in sites]
        )
        searcher = replace(searcher, template=Template.fit(sites, heights, alignment.box, settings.template))
    return searcher, objects


def _height(searcher: PoseSearcher, lies: PoseRange, pyramid: EdgePyramid, scale: float = 1) -> float:
    low, high = np.clip(np.multiply(scale, lies.scales), *SCALE_RANGE).tolist()
    heights = searcher.objects(pyramid, replace(lies, scales=(low, high)), 1)[:, HEIGHT]
    return float(heights.max(initial=searcher.ensemble.floors[-1]))


def train_detector(
    objects: Sequence[TrainingObject],
    backgrounds: Sequence[Sample],
    settings: DetectorSettings,
    *,
    label: str,
    mirror: bool = False,
    rotation: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> Detector:
    """With `mirror` the objects may face either way, and with `rotation` lie any way up."""
    masked, masks = [each for each in objects if each.mask is not None], [e.mask for e in objects if e.mask is not None]
    if not masks:
        raise OccamError("no object has an outline; add masks or --boxes for about ten photographs, or use stacks")
    if len(objects) < _FEWEST_OBJECTS:
        raise OccamError(f"too few examples of the object ({len(objects)}); give about a dozen")
    if not (backgrounds or settings.made_up):
        raise OccamError("there are no backgrounds; add samples without the object")
    if rotation and any(each.boxed for each in objects):
        raise OccamError("a box does not say which way up its object is; use masks or stacks with --rotation")
    sided = all(isinstance(each.sample, Observation) and each.sample.contours.source == "shadows" for each in objects)
    sided &= settings.matcher == "planes"

    progress("aligning the objects")
    alignment = align(masks, settings, mirror=mirror, rotation=rotation, boxed=masked[0].boxed)
    known = [
        PosedObject(EdgePyramid(e.sample), pose, None if e.boxed else e.mask)
        for e, pose in zip(masked, alignment.poses, strict=True)
    ]
    outline, rigid = outline_of(masks[0], known[0].pose), False
    if settings.normalise and not masked[0].boxed and len(known) > 1:
        fits = [fit_pose(outline, e.pyramid.edges(1, settings.observe.canny), e.pose, sided=sided) for e in known]
        if rigid := bool(np.median([support for _, support in fits[1:]]) > _RIGID_SUPPORT):
            known = [replace(found, pose=pose) for found, (pose, _) in zip(known, fits, strict=True)]
    examples = Examples(settings, matcher_for(settings, sided=sided), alignment, np.random.default_rng(seed))
    lies = PoseRange(angles=(0, alignment.symmetry if alignment.any_way_up else 0), mirror=mirror)
    unsegmented, empty = (
        [EdgePyramid(each.sample) for each in objects if each.mask is None],
        list(map(EdgePyramid, backgrounds)),
    )
    searcher, placed = _stages(examples, known, unsegmented, empty, lies, progress)

    progress("setting the threshold")
    scales = usual_scales(sided=sided, rigid=rigid, any_way_up=alignment.any_way_up)
    height = partial(_height, searcher, replace(lies, scales=scales))
    shown = np.array(
        list(in_parallel(lambda each: height(each.pyramid, each.pose[poses.SCALE] * alignment.zoom), placed))
    )
    bare = np.array(list(in_parallel(height, empty)))
    typical, worst = float(np.median(shown)), float(np.percentile(bare, 95))
    level = worst + _CAUTION * (typical - worst)
    record = {"objects": len(objects), "masks": len(masks), "backgrounds": len(backgrounds)}
    record["objects found"], record["backgrounds mistaken"] = (
        int(sum(shown >= level)),
        int(sum(bare[: len(backgrounds)] >= level)),
    )
    return Detector(
        label,
        settings,
        searcher.ensemble,
        sided=sided,
        mirror=mirror,
        any_way_up=alignment.any_way_up,
        symmetry=float(alignment.symmetry),
        rigid=rigid,
        zoom=alignment.zoom,
        box=alignment.box,
        outline=outline,
        level=level,
        spread=max((typical - level) / 4, 1e-3),
        training=record,
        template=searcher.template,
    )
