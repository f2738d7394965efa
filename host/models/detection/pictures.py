"""Pictures of what a detector did: its detections, the fragments that matched, its map, and its curve."""

import io
from collections.abc import Sequence

import cv2
import numpy as np

from occam.host.drawing import sheet
from occam.host.models.detection.detector import Detector
from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.findings import Detection
from occam.shared.image import hues, in_colour, resize
from occam.shared.io.samples import Sample
from occam.shared.observation.observation import Observation

_SIDE, _FRAGMENTS_DRAWN = 640, 40


def _scene(sample: Sample) -> np.ndarray:
    if not isinstance(sample, Observation):
        return sample
    return sample.picture if sample.preview else sample.contours.mask * np.uint8(255)


def _boxes(picture: np.ndarray, found: Sequence[Detection], zoom: float) -> np.ndarray:
    for each in reversed(found):
        colour = hues(np.array([sum(each.label.encode()) * 37]))[0].tolist()
        x, y, width, height = (round(zoom * value) for value in each.box)
        cv2.rectangle(picture, (x, y), (x + width, y + height), colour)
        cv2.polylines(picture, [np.rint(zoom * np.array(each.outline)).astype(np.int32)], True, colour, 2, cv2.LINE_AA)
        caption = f"{each.label} {each.score:.2f}"
        cv2.putText(
            picture, caption, (max(x, 0), max(y - 5, 14)), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA
        )
    return picture


def _fragments(picture: np.ndarray, detector: Detector, pyramid: EdgePyramid, found: Detection, zoom: float) -> None:
    """Those that voted most for this detection by matching well."""
    ensemble, searcher = detector.ensemble, detector.searcher
    pose = poses.pose(*found.centre, found.scale / detector.zoom, found.angle, found.mirrored)
    field, level = searcher.field_for(pyramid, pose)
    votes = searcher.matcher.votes(field, ensemble, poses.zoomed(pose[None], level))[:, 0]
    for rank, index in enumerate(np.argsort(np.where(ensemble.a < 0, -votes, np.inf))[:_FRAGMENTS_DRAWN]):
        for point in np.rint(zoom * poses.placed(ensemble.fragments.piece(index)[0], pose)).astype(int).tolist():
            cv2.circle(picture, point, 1, hues(np.array([137 * rank]))[0].tolist(), cv2.FILLED)


def detection_sheet(detectors: Sequence[Detector], sample: Sample, found: Sequence[Detection]) -> np.ndarray:
    """Draw detections, their fragments, and the classification map at the best one's scale and angle, as BGR."""
    zoom, pyramid = _SIDE / max(sample.shape), EdgePyramid(sample)
    scene = _scene(sample)
    picture = in_colour(cv2.convertScaleAbs(resize(scene, _SIDE / max(scene.shape)), alpha=0.7))
    by_label, matched = {detector.label: detector for detector in detectors}, picture // 2
    for each in found:
        _fragments(matched, by_label[each.label], pyramid, each, zoom)
    detector = by_label[found[0].label] if found else detectors[0]
    scale, angle, mirrored = (found[0].scale, found[0].angle, found[0].mirrored) if found else (1, 0, False)
    pose = poses.pose(0, 0, scale / detector.zoom, angle, mirrored)
    field, level = detector.searcher.field_for(pyramid, pose)
    pose[poses.SCALE] *= level
    scores = detector.searcher.matcher.classification_map(field, detector.ensemble, pose, 4)
    scores = scores if detector.points is None else scores / len(detector.ensemble.fragments)
    scaled = np.clip(128 + 24 * (scores - detector.level) / detector.spread, 0, 255).astype(np.uint8)
    heat = cv2.applyColorMap(cv2.resize(scaled, picture.shape[1::-1]), cv2.COLORMAP_INFERNO)
    panels = [
        ("detections", _boxes(picture, found, zoom)),
        ("matched fragments", matched),
        ("classification map", heat),
    ]
    return sheet(panels, side=_SIDE, columns=3)


def curve_picture(recall: np.ndarray, precision: np.ndarray, title: str) -> np.ndarray:
    """Plot recall against 1 - precision, as BGR uint8."""
    from matplotlib.figure import Figure  # Slow to import.

    figure = Figure((5, 5), dpi=120, layout="constrained")
    axes = figure.add_subplot(xlabel="1 - precision", ylabel="recall", xlim=(0, 1), ylim=(0, 1.01))
    axes.plot([0, 1], [1, 0], ":", color="grey")
    axes.plot(1 - precision, recall)
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    figure.savefig(content := io.BytesIO(), format="png")
    return np.asarray(cv2.imdecode(np.frombuffer(content.getvalue(), np.uint8), cv2.IMREAD_COLOR))
