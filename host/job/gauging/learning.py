"""Learns a class's faces from good samples: which rest alike, what they agree on, and how far they stray."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from occam.host.job.gauging import pose as posing
from occam.host.job.gauging.consensus import in_order, lifted, merged, thinned
from occam.host.job.gauging.edges import HEIGHT
from occam.host.job.gauging.face import HOLE, SLACK, Face, place
from occam.host.job.gauging.faults import TOLERANCE, Limit, find_faults, in_sight
from occam.host.job.gauging.pose import SIDE, TOP, WEIGHT

# Supports from which a sample may rest like a seed, does rest like a face, and is that face again.
_AKIN, _ALIKE, _THE_SAME = 0.62, 0.75, 0.7
_NEAR, _USUALLY, _CLEARLY, _FAINT = 2.0, 0.6, 0.02, 0.02
_LOOSE = 3
_LEEWAYS, _CAUTION, _MARGIN, _UNSEEN = (0, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24), 0.75, 1.5, 0.25
_SPACING, _MOST_FOLDS, _MOST_POINTS, _LINK = 2.2, 72, 3000, 4.5


class Showing(NamedTuple):
    """One sample's (5, N) edges on the table, and where its centroid is seen."""

    edges: np.ndarray
    centre: tuple[float, float]


class _Member(NamedTuple):
    """The sample with this `number`, or its mirror image, at its pose on a face."""

    number: int
    showing: Showing
    pose: np.ndarray
    likeness: float
    is_mirrored: bool


def _mirrored(sample: Showing, lens: np.ndarray) -> Showing:
    """What the mirror image of the object would have shown."""
    edges = sample.edges * np.array([[-1], [1], [-1], [1], [1]], np.float32)
    edges[0] += 2 * lens[0]
    return Showing(edges, (2 * lens[0] - sample.centre[0], sample.centre[1]))


def _seed(sample: Showing, lens: np.ndarray) -> Face:
    outline = lifted(sample.edges, posing.flat_pose(0, 0, 0), lens)
    outline[:, :2] -= lens[:2] + (sample.centre - lens[:2]) * (1 - outline[:, TOP].mean() / lens[2])
    return Face(outline[:: len(outline) // _MOST_POINTS + 1], outline[:0])


def _member(face: Face, number: int, showing: Showing, lens: np.ndarray, *, mirrored: bool) -> _Member:
    """Its likeness is the least of how well it supports the face, and how well the face explains it."""
    edges, centre = showing = _mirrored(showing, lens) if mirrored else showing
    support, _, pose = place([face], edges, centre, lens)
    found = posing.match(face.points, pose, lens, edges)
    explained = float(np.mean(posing.departures(found.seen, edges)[1] < 2 * _NEAR))
    # Turned over, a dish has its outline's mirror image, but lower.
    known = (found.distances < _NEAR) & (edges[HEIGHT, found.partners] >= 0) & (found.seen[SIDE] == 0)
    steps = np.abs(edges[HEIGHT, found.partners] - face.points[:, TOP])[known]
    is_level = not len(steps) or np.quantile(steps, 0.75) < 3 + 0.15 * face.level
    return _Member(number, showing, pose, min(support, explained + 0.1) * is_level, mirrored)


def _members(face: Face, samples: Mapping[int, Showing], lens: np.ndarray, least: float) -> list[_Member]:
    """The samples that rest like a face, or clearly like its mirror image."""
    ways = ([_member(face, *sample, lens, mirrored=way) for way in (False, True)] for sample in samples.items())
    best = (max(both, key=lambda each: each.likeness - _CLEARLY * each.is_mirrored) for both in ways)
    return [each for each in best if each.likeness > least]


def _is_inner(points: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Whether the `usual` points wind about the place just beyond each point, which is then off the silhouette."""
    places, normals = points[:, :2].copy().view(np.complex64).ravel(), points[:, 2:4].copy().view(np.complex64).ravel()
    offsets = places[usual] - (places + 3 * normals)[:, None]
    windings = (offsets * normals[usual].conj()).real / (np.abs(offsets) ** 2 + 1)
    return np.asarray(windings.sum(axis=1) * _SPACING / (2 * np.pi) > 0.35)


def _agreed(members: Sequence[_Member], lens: np.ndarray) -> Face:
    """The face that samples at these poses agree on."""
    points = merged(np.vstack([lifted(each.showing.edges, each.pose, lens) for each in members]))[:_MOST_POINTS]
    found = [posing.match(points, each.pose, lens, each.showing.edges) for each in members]
    distances, clear = (
        np.array([each.distances for each in found]),
        np.array([0.1 + 1 / (1 + each.seen[SIDE] ** 2) for each in found]),
    )
    density, points[:, WEIGHT] = (
        points[:, WEIGHT].copy(),
        np.average(np.maximum(distances, np.abs([each.gaps for each in found])) < _NEAR, axis=0, weights=clear),
    )
    points[density < _FAINT * np.quantile(density, 0.8), WEIGHT] = 0
    # A weak ridge beside a strong one is the foot of the same side, or noise.
    usual = (points[:, WEIGHT] >= min(_USUALLY, points[:, WEIGHT].max())) & thinned(points, 2 * _NEAR)
    points[:, WEIGHT] *= np.minimum(density / np.median(density[usual]) + 0.1, 1) if usual.any() else 1
    # A contour that has dropped out is far from any other, and is no sign that the object varies.
    strays = np.where(distances < 3 * _NEAR, distances, 0)
    points[:, SLACK] = np.quantile(strays, 0.85, axis=0)
    # Contours within the silhouette come and go with the viewpoint, so they are not inspected.
    points[_is_inner(points, usual), SLACK] = posing.FARTHEST
    outline = points[usual] if usual.any() else points
    sometimes = points[~usual & (density > 0.5) & (points[:, TOP] < 1.3 * outline[:, TOP].max() + 3)]
    return Face(in_order(outline), in_order(sometimes), len(members))


def _moved(face: Face, origin: np.ndarray, radians: float) -> Face:
    """In a frame whose origin and x axis are these."""
    turn = np.array([[math.cos(radians), -math.sin(radians)], [math.sin(radians), math.cos(radians)]])
    points, sometimes = (
        np.hstack([(rows[:, :2] - origin) @ turn, rows[:, 2:4] @ turn, rows[:, 4:]], dtype=np.float32)
        for rows in (face.points, face.sometimes)
    )
    return replace(face, points=points, sometimes=sometimes)


_FROM_AFAR = np.array([0, 0, 1e7])


def _is_same(face: Face, other: Face, pose: np.ndarray) -> bool:
    """Whether a face at a pose is another, but for stretches that one of them lacks. The pose is improved."""
    edges = other.points[:, :5].T.copy()
    if posing.fit(face.points, pose, _FROM_AFAR, edges, False, 1) < _THE_SAME:
        return False
    found, limit = posing.match(face.points, pose, _FROM_AFAR, edges), Limit(_CAUTION * TOLERANCE, face.leeway)
    return not find_faults(_with_features(face), pose, _FROM_AFAR, found, edges, limit, in_sight)


def _with_symmetry(face: Face) -> Face:
    """With its least turn, and its origin on the axis of that."""
    edges, folds, middles = face.points[:, :5].T.copy(), [1], [np.zeros(2)]
    for fold in range(2, _MOST_FOLDS + 1):
        # Any shape looks much the same after a small turn, so all the larger turns that follow from it must do too.
        if all(each in folds for each in range(2, fold) if fold % each == 0):
            pose = posing.flat_pose(0, 0, turn := 2 * math.pi / fold)
            pose[:2, 3] = middles[-1] - pose[:2, :2] @ middles[-1]
            posing.fit(face.points, pose, _FROM_AFAR, edges, False, 0)
            if _is_same(face, face, pose) and abs(
                math.remainder(math.atan2(pose[1, 0], pose[0, 0]) - turn, 2 * math.pi)
            ) < min(turn / 8, 0.02):
                folds.append(fold)
                middles.append(
                    np.linalg.solve(np.eye(2) - pose[:2, :2], pose[:2, 3]) if len(folds) == 2 else middles[-1]
                )
    return replace(_moved(face, middles[-1], 0), symmetry=0.0 if {5, 6, 7, 8} <= {*folds} else 360 / folds[-1])


def _with_features(face: Face) -> Face:
    """With its holes numbered, the largest first, and its length's direction."""
    points = face.points.copy()
    tree = KDTree(points[:, :4] * (1, 1, 2.5, 2.5))
    count, loops = connected_components(tree.sparse_distance_matrix(tree, _LINK + 1), directed=False)
    holes = []
    for own in (loops == loop for loop in range(count)):
        offsets, normals = points[own, :2] - points[own, :2].mean(axis=0), points[own, 2:4]
        if (
            len(normals) >= 6
            and np.hypot(*normals.mean(axis=0)) < 0.25
            and np.mean((offsets * normals).sum(axis=1) < 0) > 0.8
        ):
            holes.append(own)
    for number, own in enumerate(sorted(holes, key=lambda own: -cv2.contourArea(cv2.convexHull(points[own, :2]))), 1):
        points[own, HOLE] = number
    _, (across, along), degrees = cv2.minAreaRect(points[:, :2].copy())
    return replace(face, points=points, axis=math.remainder(degrees + 90 * (along > across), 180))


def _all_round(face: Face, members: Sequence[_Member], lens: np.ndarray) -> Face:
    """A symmetric face, with its samples spread over its turns. Each shows some edges better than others."""
    turned = []
    for count, each in enumerate(members):
        pose = place([face], *each.showing, lens).pose
        steps = round(137.5 * count / face.symmetry) * face.symmetry if face.symmetry else 137.5 * count
        pose[:, :3] = pose[:, :3] @ posing.flat_pose(0, 0, math.radians(steps))[:, :3]
        turned.append(each._replace(pose=pose))
    return replace(_agreed(turned, lens), symmetry=face.symmetry)


def _leeway(face: Face, members: Sequence[_Member], lens: np.ndarray) -> float:
    """What must be added to the tolerance for each member to pass against the others, and a margin on that."""
    needs = [0.0]
    for own in members if len(members) > 1 else ():
        others = _with_features(_agreed([each for each in members if each is not own], lens))
        pose, edges = own.pose.copy(), own.showing.edges
        posing.fit(others.points, pose, lens, edges, False, 1)
        found = posing.match(others.points, pose, lens, edges)
        passes = (
            each
            for each in _LEEWAYS
            if not find_faults(others, pose, lens, found, edges, Limit(_CAUTION * TOLERANCE, each), in_sight)
        )
        needs.append(next(passes, _LEEWAYS[-1]))
    # One sample in a dozen may be odd, or faulty itself. Few samples say little of how the next will look.
    worst = sorted(needs)[-1 - (len(members) >= 6)]
    return _MARGIN * worst + _UNSEEN * face.reach / len(members) ** 2


def _grown(seed: Face, own: int, samples: Mapping[int, Showing], lens: np.ndarray) -> tuple[Face, list[_Member]]:
    """The face that the sample `own` seeds, as its first member lies; and the members."""
    face, members = seed, list[_Member]()
    for least in (_AKIN, _ALIKE, _ALIKE):
        members = _members(face, samples, lens, least) or [_member(seed, own, samples[own], lens, mirrored=False)]
        face = _agreed(members, lens)
    leeway = _leeway(face, members, lens)
    if (face := _with_symmetry(face)).symmetry < 360:
        face = _all_round(face, members, lens)
    face = replace(face.mirrored(), turned_over=False) if members[0].is_mirrored else face
    pose = place([face], *samples[members[0].number], lens).pose
    return _with_features(
        _moved(replace(face, leeway=leeway), np.zeros(2), -math.atan2(pose[1, 0], pose[0, 0]))
    ), members


def learn_faces(showings: Sequence[Showing], lens: np.ndarray) -> list[Face]:
    """The faces that a class's samples show, the commonest first. Each one's first sample lies at no angle."""
    left, faces = dict(enumerate(showings)), list[Face]()
    seeds = [_seed(each, lens) for each in showings]
    akin = [{each.number: each.likeness for each in _members(seed, left, lens, _AKIN)} for seed in seeds]
    while left:
        own = max(left, key=lambda seed: sum(akin[seed].get(other, 0) ** 2 for other in left))
        face, members = _grown(seeds[own], own, left, lens)
        faces.append(face := replace(face, way=len({each.way for each in faces})))
        twin = face.mirrored()
        if len(members) > 1 and not _is_same(
            twin, face, place([twin], face.points[:, :5].T.copy(), (0, 0), _FROM_AFAR).pose
        ):
            faces.append(twin)
        # A poor sample of this face would make a lenient one beside it, which faulty parts would then fit.
        members += _members(face, left, lens, _AKIN) if len(members) > 2 else []
        left = {number: left[number] for number in sorted(left.keys() - {own, *(each.number for each in members)})}
    # Where even the good samples never agree, the next may differ from them by far more than they did.
    leeways = sorted(each.leeway for each in faces)
    if not faces or leeways[0] <= _MARGIN * TOLERANCE:
        return faces
    return [replace(each, leeway=_LOOSE * max(each.leeway, leeways[len(leeways) // 2])) for each in faces]
