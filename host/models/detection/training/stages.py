"""Training in stages from a few masks (section 3 of the detection paper)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from occam.host.models.conditions import Conditions
from occam.host.models.data import Data
from occam.host.models.detection.detector import Detector
from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.matcher import LabelledPoses
from occam.host.models.detection.matching.plane_matcher import PlaneMatcher
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.matching.template import Template
from occam.host.models.detection.rigid import LEAST_SUPPORT, ensemble_of
from occam.host.models.detection.search import SCALE_RANGE, PoseRange, PoseSearcher, usual_scales
from occam.host.models.detection.settings import DETECTOR_PRESETS, CascadeSettings, DetectorSettings, PaperSettings
from occam.host.models.detection.training.alignment import Alignment, align
from occam.host.models.detection.training.augmentation import SyntheticBackground, reflection, synthetic_clutter
from occam.host.models.detection.training.boosting import boost
from occam.host.models.detection.training.data import TrainingObject, read_detector_data
from occam.host.models.detection.training.default import CascadeStrategy
from occam.host.models.detection.training.dictionary import ObjectEdges, build_dictionary
from occam.host.models.detection.training.mining import locate
from occam.host.models.detection.training.paper import PaperStrategy
from occam.host.models.detection.training.rigid_part import RigidPart, learn_rigid_part, outline_of
from occam.host.models.detection.training.second_stage import fit_gradient_template, sized_by_masks
from occam.host.models.detection.training.strategy import PosedObject, Strategy
from occam.host.models.detection.veto import ShapeVeto
from occam.shared.compute.threads import one_thread_each
from occam.shared.compute.workers import Progress, in_parallel, silent
from occam.shared.errors import OccamError
from occam.shared.io.samples import Sample
from occam.shared.observation.observation import Observation
from occam.shared.settings import choose

_FEWEST_OBJECTS = 3
_MOSTLY_FOUND, _TOLD_APART = 0.85, 0.05
_LAST_STAGE_TO_LOCATE = 3
# The threshold lies this far from the backgrounds' peaks towards the objects', which training has flattered.
_CAUTION = 0.2


class _Trained[Field](NamedTuple):
    """`objects` are all of them with their poses, and `backgrounds` include the synthetic ones."""

    searcher: PoseSearcher[Field]
    template: Template | None
    objects: list[PosedObject]
    backgrounds: list[EdgePyramid]


def _scales_to_try[Field](
    pyramid: EdgePyramid, known: Sequence[PosedObject], strategy: Strategy[Field]
) -> tuple[float, float]:
    """For an unsegmented picture: the masks' scales, and theirs were their pictures of this one's size."""
    if not strategy.settings.normalise:
        return 1, 1
    sizes, spread = (
        np.array([each.pose[poses.SCALE] * strategy.alignment.zoom for each in known]),
        strategy.scale_spread,
    )
    framed = np.median(sizes / [max(each.pyramid.sample.shape) for each in known]) * max(pyramid.sample.shape)
    low, high = min(sizes.min(), 1 / spread, framed * 1.1), max(sizes.max(), spread, framed / 1.1)
    return max(float(low), SCALE_RANGE[0]), min(float(high), SCALE_RANGE[1])


def _synthetic_backgrounds[Field](outlines: Sequence[ObjectEdges], strategy: Strategy[Field]) -> list[EdgePyramid]:
    count, alignment, size = strategy.settings.made_up, strategy.alignment, max(strategy.alignment.box[2:])
    scenes = [synthetic_clutter(outlines, size, strategy.random) for _ in range(count)]
    scenes += [reflection(each, size, strategy.random) for each in outlines[: count // 2 * alignment.handed]]
    return [SyntheticBackground(scene, alignment.zoom) for scene in scenes]


def _run_stages[Field](
    strategy: Strategy[Field],
    known: list[PosedObject],
    unsegmented: list[EdgePyramid],
    backgrounds: list[EdgePyramid],
    within: PoseRange,
    progress: Progress,
) -> _Trained[Field]:
    """Learn from the `known` poses; then use each stage to label the other pictures for the next."""
    settings, random, matcher = strategy.settings, strategy.random, strategy.matcher
    outlines = list(map(strategy.object_edges, known))
    dictionary = build_dictionary(outlines, settings, random)
    backgrounds = backgrounds + _synthetic_backgrounds(outlines, strategy)

    def boosted(examples: Sequence[LabelledPoses[Field]], *, last: bool) -> PoseSearcher[Field]:
        rounds = settings.rounds if last else math.ceil(settings.rounds * settings.early_rounds)
        respond, positive = matcher.responder(examples, dictionary), np.concatenate([e.positive for e in examples])
        ensemble = boost(respond, positive, dictionary, settings, strategy.lambdas, rounds, random)
        ensemble = strategy.finish_stage(ensemble, examples, backgrounds, last=last)
        return PoseSearcher(ensemble, matcher, settings, strategy.alignment.zoom, strategy.alignment.box)

    def posed(pyramid: EdgePyramid) -> PosedObject:
        # In a pyramid of its own, so that the fields of the scales that were wrong are not kept.
        tried = replace(within, scales=_scales_to_try(pyramid, known, strategy))
        own = EdgePyramid(pyramid.sample)
        return PosedObject(pyramid, searcher.between_steps(own, locate(searcher, own, tried), tried))

    progress("stage 1: learning from the masks")
    objects, on_objects = known, strategy.object_examples(known, backgrounds)
    negatives = list(map(strategy.background_examples, backgrounds))
    searcher = boosted(on_objects + negatives, last=not settings.bootstraps)
    for stage in range(2, 2 + settings.bootstraps):
        progress(f"stage {stage}: finding objects and clutter")
        if unsegmented and stage <= _LAST_STAGE_TO_LOCATE:
            located = list(in_parallel(posed, unsegmented))
            objects = known + located
            on_objects = strategy.object_examples(objects, backgrounds)
            if settings.recut:
                both = outlines * math.ceil(len(located) / len(known)) + list(map(strategy.object_edges, located))
                dictionary = build_dictionary(both, settings, random)
        if settings.clutter:
            negatives = strategy.add_hard_negatives(negatives, searcher, backgrounds, within)
        progress(f"stage {stage}: learning from every picture")
        searcher = boosted(on_objects + negatives, last=stage == 1 + settings.bootstraps)
    return _Trained(searcher, strategy.fit_template(searcher.ensemble, on_objects + negatives), objects, backgrounds)


def _best_scores(trained: _Trained[Any], within: PoseRange) -> tuple[np.ndarray, np.ndarray]:
    """The best score in each object's picture, and in each background."""
    searcher = replace(trained.searcher, rescore=trained.template.score if trained.template else None)

    def best(pyramid: EdgePyramid, scale: float = 1) -> float:
        low, high = np.clip(np.multiply(scale, within.scales), *SCALE_RANGE).tolist()
        peaks = searcher.objects(pyramid, replace(within, scales=(low, high)), 1)
        return float(peaks.scores.max(initial=searcher.ensemble.floors[-1]))

    on_objects = in_parallel(lambda each: best(each.pyramid, each.pose[poses.SCALE] * searcher.zoom), trained.objects)
    return np.array(list(on_objects)), np.array(list(in_parallel(best, trained.backgrounds)))


def _by_its_edges(
    detector: Detector,
    part: RigidPart,
    objects: Sequence[PosedObject | EdgePyramid],
    backgrounds: Sequence[EdgePyramid],
) -> Detector | None:
    """The detector that goes by a part's edges alone, if those find the objects and tell them from the backgrounds."""
    detector = msgspec.structs.replace(detector, points=part.points, symmetry=part.symmetry)
    within = detector.within(None, None)

    def best(each: PosedObject | EdgePyramid) -> float:
        pyramid, scale = (
            (each.pyramid, each.pose[poses.SCALE] * detector.zoom) if isinstance(each, PosedObject) else (each, 1)
        )
        scale = float(np.clip(scale, *SCALE_RANGE))
        found = detector.rigid_searcher.objects(pyramid, replace(within, scales=(scale, scale)), LEAST_SUPPORT)
        return float(found.scores.max(initial=0))

    on_objects = np.array(list(in_parallel(best, objects)))
    if np.mean(on_objects >= LEAST_SUPPORT) < _MOSTLY_FOUND:
        return None
    typical, worst = float(np.median(on_objects)), max(in_parallel(best, backgrounds), default=0)
    level = max(worst + 2 * _CAUTION * (typical - worst) * (worst > LEAST_SUPPORT - _TOLD_APART), LEAST_SUPPORT)
    if worst > typical - _TOLD_APART or np.mean(on_objects >= level) < _MOSTLY_FOUND:
        return None
    training = detector.training | {"objects found": int(sum(on_objects >= level)), "backgrounds mistaken": 0}
    return msgspec.structs.replace(detector, level=level, spread=(1 - level) / 4, training=training)


def _strategy_for(
    settings: DetectorSettings, objects: Sequence[TrainingObject], alignment: Alignment, random: np.random.Generator
) -> tuple[Strategy[Any], bool]:
    """The settings' method, and whether it will use the contours' near sides."""
    if isinstance(settings, PaperSettings):
        return PaperStrategy(settings, alignment, random), False
    sided = all(isinstance(each.sample, Observation) and each.sample.contours.source == "shadows" for each in objects)
    return CascadeStrategy(settings, alignment, random, sided=sided), sided


def _check_data(
    objects: Sequence[TrainingObject], backgrounds: Sequence[Sample], settings: DetectorSettings, *, rotation: bool
) -> None:
    if all(each.mask is None for each in objects):
        raise OccamError("no object has an outline; add masks or --boxes for about ten photographs, or use stacks")
    if not (backgrounds or settings.made_up):
        raise OccamError("there are no backgrounds; add samples without the object")
    if rotation and sum(each.boxed for each in objects) > 1:
        raise OccamError("a box does not say which way up its object is; use masks or stacks with --rotation")


@one_thread_each()
def fit_detector(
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
    """Train on samples that are already read. With `mirror` objects face either way; with `rotation`, any way up."""
    _check_data(objects, backgrounds, settings, rotation=rotation)
    masked, masks = [each for each in objects if each.mask is not None], [e.mask for e in objects if e.mask is not None]
    progress("aligning the objects")
    alignment = align(masks, settings, mirror=mirror, rotation=rotation, boxed=masked[0].boxed)
    strategy, sided = _strategy_for(settings, objects, alignment, np.random.default_rng(seed))
    known = [
        PosedObject(EdgePyramid(each.sample), pose, None if each.boxed else each.mask)
        for each, pose in zip(masked, alignment.poses, strict=True)
    ]
    unsegmented, plain = (
        [EdgePyramid(each.sample) for each in objects if each.mask is None],
        list(map(EdgePyramid, backgrounds)),
    )
    observe, shape = Conditions.shared_by(
        (Conditions.of(each.sample, settings.observe) for each in objects), settings.observe
    )
    matcher = strategy.matcher
    part = (
        learn_rigid_part(known, masks[0], alignment, matcher, observe.canny)
        if isinstance(matcher, PlaneMatcher)
        else None
    )
    counts = {"objects": len(objects), "masks": len(masks), "backgrounds": len(backgrounds)}
    detector = partial(
        Detector,
        label,
        msgspec.structs.replace(settings, observe=observe),
        sided=sided,
        mirror=mirror,
        any_way_up=alignment.any_way_up,
        symmetry=float(alignment.symmetry),
        zoom=alignment.zoom,
        box=alignment.box,
        shape=shape,
    )
    if part:
        progress("trying it as a rigid part")
        untried = detector(
            ensemble_of(part.points), rigid=True, outline=part.outline, level=0, spread=1, training=counts
        )
        if tried := _by_its_edges(untried, part, [*known, *unsegmented], plain):
            return tried
    if len(objects) < _FEWEST_OBJECTS:
        fix = "One is enough only for a rigid part with clear edges that no background shares"
        raise OccamError(f"too few examples of the object ({len(objects)}); give about a dozen. {fix}")
    rigid = part if len(known) > 1 else None
    within = PoseRange(angles=(0, alignment.symmetry if alignment.any_way_up else 0), mirror=mirror)
    trained = _run_stages(strategy, known, unsegmented, plain, within, progress)

    progress("setting the threshold")
    scales = usual_scales(is_quick=sided, rigid=bool(rigid), any_way_up=alignment.any_way_up)
    on_objects, on_backgrounds = _best_scores(trained, replace(within, scales=scales))
    typical, worst = float(np.median(on_objects)), float(np.percentile(on_backgrounds, 95))
    level = worst + _CAUTION * (typical - worst)
    counts["objects found"] = int(sum(on_objects >= level))
    counts["backgrounds mistaken"] = int(sum(on_backgrounds[: len(backgrounds)] >= level))
    gradients, photographs = None, [each for each in backgrounds if isinstance(each, np.ndarray)]
    if (
        isinstance(settings, CascadeSettings)
        and trained.template
        and all(isinstance(e.sample, np.ndarray) for e in objects)
    ):
        # By the first stage, objects are five spreads above the backgrounds.
        gap = 5 * settings.template
        gradients = fit_gradient_template(trained.searcher, trained.objects, photographs, gap, strategy.random)
    veto = None
    if sided and not rigid:
        shown, others = (
            [each.contours for each in samples if isinstance(each, Observation)]
            for samples in ([each.sample for each in objects], backgrounds)
        )
        veto = ShapeVeto.fit(shown, others, strategy.random, any_way_up=alignment.any_way_up)
    taught = detector(
        trained.searcher.ensemble,
        rigid=bool(rigid),
        outline=rigid.outline if rigid else outline_of(masks[0], known[0].pose),
        level=level,
        spread=max((typical - level) / 4, 1e-3),
        training=counts,
        template=trained.template,
        gradients=gradients,
        veto=veto,
    )
    return sized_by_masks(taught, known) if gradients and unsegmented and not rigid else taught


def train_detector(
    data: Data,
    *,
    label: str | None = None,
    masks: Sequence[np.ndarray | None] | None = None,
    boxes: str | Path | None = None,
    mirror: bool = False,
    rotation: bool = False,
    preset: str | DetectorSettings = "default",
    seed: int = 0,
    progress: Progress = silent,
    **changes: Any,
) -> Detector:
    """Teach a detector to find one class.

    Parameters
    ----------
    data : path, or dict of label to list of samples
        A folder with `images/` and `backgrounds/`; or labelled samples, of which other classes are backgrounds.
    label : str, optional
        Which class, or what to call `images`. It is needed only if the data has several.
    masks : list of (H, W) bool or None, optional
        One for each sample of the class. Photographs need about ten; stacks need none.
    boxes : path, optional
        A COCO file of the objects' boxes, in place of masks.
    mirror, rotation : bool
        Whether the objects face both ways, and whether they lie any way up.
    preset : "default" or "paper"
    seed : int
        The same seed and data give the same model.
    progress : callable
        Is told each step in words.
    **changes
        Settings, as in `rounds=150`.
    """
    settings = choose(DETECTOR_PRESETS, preset, changes)
    name, objects, backgrounds = read_detector_data(data, settings.observe, label=label, masks=masks, boxes=boxes)
    return fit_detector(
        objects, backgrounds, settings, label=name, mirror=mirror, rotation=rotation, seed=seed, progress=progress
    )
