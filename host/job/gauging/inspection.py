"""Gives the objects of one scene their poses on the table, and their faults."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from occam.host.job.calibration.camera import Calibration
from occam.host.job.gauging import pose as posing
from occam.host.job.gauging.edges import HEIGHT, PixelEdges
from occam.host.job.gauging.face import Placement, place
from occam.host.job.gauging.faults import TOLERANCE, Departure, Limit, find_faults, hole_changes
from occam.host.job.gauging.gauge import Gauge
from occam.host.job.gauging.pose import LEVEL, Match
from occam.host.job.gauging.regions import beyond, edges_about, hide, resampled
from occam.host.job.gauging.sizes import rise_by_shadows, sizes
from occam.host.models.findings import UNCOVERED, UNKNOWN, Fault, SceneObject, TablePose
from occam.shared.contours.chains import unit_vectors

# In the gauge's units: how far from an object's outline its edges are sought, and how far another's hides them.
_ABOUT, _COVER = 14.0, 6.0
# Supports: under which an object may be raised, by how much that must fit better, and under which it rests otherwise.
_FLAT, _BETTER, _LEAST_SUPPORT = 0.93, 0.04, 0.4
# A face that few samples showed must fit more closely.
_DOUBT, _LEAST_RISE = 0.35, 2.0
_ASLANT, _CROWDED, _OVERHANG, _SHIFT = 0.2, 0.5, 0.1, 3.0
_EXPLAINED, _MOSTLY = 3.0, 0.75


@lru_cache(maxsize=16)
def _field_of_view(camera: Calibration, unit_mm: float) -> np.ndarray:
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * np.subtract(camera.size, 1)
    return np.asarray(camera.to_table(resampled(corners.astype(float))[::2]) / unit_mm, np.float32)


class Inspection:
    """One scene as a camera sees it. If `metric`, the camera is a true calibration, and answers get millimetres."""

    def __init__(
        self, gauge: Gauge, camera: Calibration, edges: PixelEdges, objects: Sequence[SceneObject], *, metric: bool
    ) -> None:
        self._gauge, self._camera, self._objects, self._metric = gauge, camera, objects, metric
        self._unit, self._lens = gauge.unit_mm, camera.position / gauge.unit_mm
        self._edges = edges.on_table(camera, self._unit)
        pixels = [np.vstack([resampled(np.array(each.outline, float)), each.centre]) for each in objects]
        places = (camera.to_table(np.vstack(pixels)) / self._unit).astype(np.float32).reshape(len(objects), -1, 2)
        self._regions, self._centres = places[:, :-1].copy(), places[:, -1].tolist()
        self._field = _field_of_view(camera, self._unit)
        self._placed: dict[int, Placement] = {}
        self._lows, self._highs = self._regions.min(axis=1) - _ABOUT, self._regions.max(axis=1) + _ABOUT

    def _neighbours(self, index: int) -> np.ndarray:
        near = ((self._lows < self._highs[index]) & (self._highs > self._lows[index])).all(axis=1)
        near[index] = False
        return np.flatnonzero(near)

    def _settled(self, found: Placement, edges: np.ndarray) -> Placement:
        """An object that is too short or long fits best by one end, where a first fit would halve the fault."""
        face, axis = found.face, math.radians(found.face.axis)
        along, trials = found.pose[:2, :2] @ (math.cos(axis), math.sin(axis)), [found]
        for shift in (-_SHIFT, _SHIFT):
            pose = found.pose.copy()
            pose[:2, 3] += shift * along
            trials.append(Placement(posing.fit(face.points, pose, self._lens, edges, False, 2), face, pose))
        return max(trials, key=lambda each: each.support - _BETTER * (each is not found))

    def _raised(self, flat: Placement, edges: np.ndarray, *, crowded: bool) -> Placement:
        """An object that looks too large or foreshortened lies on something, if shadows or neighbours say so."""
        face, pose = flat.face, flat.pose.copy()
        if posing.fit(face.points, pose, self._lens, edges, True, 0) < flat.support + _BETTER / 2:
            return flat
        support = posing.fit(face.points, pose, self._lens, edges, True, 2)
        if support < flat.support + _BETTER:
            return flat
        found = posing.match(face.points, pose, self._lens, edges)
        rises = found.seen[LEVEL] - face.points[:, posing.TOP]
        if rises.max() < _LEAST_RISE or rises.min() < -0.4 * rises.max() - 2 * _LEAST_RISE - face.level / 2:
            return flat
        known = (found.distances < 2) & (edges[HEIGHT, found.partners] >= 0)
        heights = (edges[HEIGHT, found.partners] - face.points[:, posing.TOP])[known]
        by_shadows = len(heights) and np.mean(np.abs(heights - rises[known]) < np.abs(heights)) > 0.5
        return Placement(support, face, pose) if crowded or by_shadows else flat

    def _fault(self, found: Departure) -> Fault:
        pixels = self._camera.to_pixels(np.pad(found.places * self._unit, ((0, 0), (0, 1))))
        (left, top), (right, bottom), size = (
            pixels.min(axis=0).tolist(),
            pixels.max(axis=0).tolist(),
            found.size * self._unit,
        )
        box = round(left, 1), round(top, 1), round(right - left + 1, 1), round(bottom - top + 1, 1)
        centre = round((left + right) / 2, 1), round((top + bottom) / 2, 1)
        return Fault(
            found.kind, centre, box, round(size / self._camera.pixel_mm, 1), round(size, 2) if self._metric else None
        )

    def _table(self, x: float, y: float, angle: float, height: float | None, **more: Any) -> TablePose:
        """From the gauge's units."""
        x, y, height = x * self._unit, y * self._unit, round(height * self._unit, 2) if height else None
        return TablePose(
            round(x, 3), round(y, 3), round(angle, 3), height, robot=self._camera.for_robot(x, y, angle), **more
        )

    def _unfitted(self, index: int, edges: np.ndarray) -> SceneObject:
        """With no face to go by, its centre is taken to be as high as its edges."""
        own, heights = self._objects[index], np.sort(edges[HEIGHT, edges[HEIGHT] >= 0])
        if not self._metric:
            return own
        middle, top = heights[[len(heights) // 2, len(heights) * 17 // 20]].tolist() if len(heights) > 4 else (0, 0)
        pixels = own.centre + np.outer([0, 5], unit_vectors(np.array(own.angle or 0)))
        (x, y), (to_x, to_y) = (self._camera.to_table(pixels, middle * self._unit) / self._unit).tolist()
        return replace(own, table=self._table(x, y, math.degrees(math.atan2(to_y - y, to_x - x)), top))

    def _fitted(self, placement: Placement, found: Match, edges: np.ndarray, *, raised: bool) -> TablePose:
        _, face, pose = placement
        angle = (
            math.remainder(math.degrees(math.atan2(pose[1, 0], pose[0, 0])), face.symmetry) if face.symmetry else 0.0
        )
        x, y, level = (pose[:, 3] + pose[:, 2] * face.level).tolist()
        measured = sizes(face, found, hole_changes(face.points, found))
        length, width, *holes = (each and round(each * self._unit, 2) for each in measured)
        # A shadow that falls on another object is too narrow, but a raised one's size tells its height.
        rise = level - face.level if raised else rise_by_shadows(face.points, found, edges)
        more = {"way": face.way, "symmetry": round(face.symmetry, 3), "length": length, "width": width, "holes": holes}
        return self._table(x, y, angle, face.top and face.top + rise, **more)

    def _inspected(self, index: int, tolerance_mm: float | None) -> SceneObject:
        own, edges = self._objects[index], edges_about(self._edges, self._regions[index], _ABOUT)
        if not (faces := self._gauge.faces.get(own.label)) or not edges.size:
            return self._unfitted(index, edges)
        (x, y), others, visible = self._centres[index], self._regions[self._neighbours(index)], own.visible or 1
        best = flat = place(faces, edges, (x, y), self._lens)
        if flat.support < _FLAT:
            flat = self._settled(flat, edges) if visible >= UNCOVERED else flat
            best = self._raised(flat, edges, crowded=len(others) > 0)
        support, face, pose = best
        is_posed = support > (_LEAST_SUPPORT + _DOUBT / face.samples) * visible
        # In plain view, an object that is far from a well-known face must not pass for want of a fit.
        if not (is_posed or (visible >= UNCOVERED and face.leeway < TOLERANCE)):
            return self._unfitted(index, edges)

        hiding = partial(hide, others, self._field, _COVER + face.relief / 4)
        found = posing.match(face.points, pose, self._lens, edges)
        # From the side, or when it leans, an object that is not flat shows edges that were never taught.
        slope, lean = math.dist(pose[:2, 3], self._lens[:2]) / self._lens[2], math.hypot(pose[2, 0], pose[2, 1])
        doubt = (
            _ASLANT * slope * face.relief
            + lean * face.level
            + (best is not flat)
            + (_CROWDED + _OVERHANG * face.relief) * bool(len(others))
        )
        limit = Limit(TOLERANCE if tolerance_mm is None else tolerance_mm / self._unit, face.leeway + doubt)
        faults = list(map(self._fault, find_faults(face, pose, self._lens, found, edges, limit, hiding)))
        if not is_posed:
            return replace(self._unfitted(index, edges), faults=faults)
        self._placed[index] = best
        table = self._fitted(best, found, edges, raised=best is not flat) if self._metric else None
        return replace(own, mirrored=face.turned_over, table=table, faults=faults)

    def _is_a_piece(self, index: int) -> bool:
        """Whether an unknown is only a part of a named object, which that one's view lacked but its face has."""
        edges = edges_about(self._edges, self._regions[index], _EXPLAINED)
        for other in (each for each in self._neighbours(index).tolist() if each in self._placed):
            _, face, pose = self._placed[other]
            own = edges[:, beyond(self._regions[other], edges[0], edges[1]) > _EXPLAINED].copy()
            strays = posing.departures(posing.as_seen(face.every_point, pose, self._lens), own)[1]
            if len(strays) and np.mean(strays < _EXPLAINED + min(face.leeway / 2, _EXPLAINED)) > _MOSTLY:
                return True
        return False

    def objects(self, tolerance_mm: float | None) -> list[SceneObject]:
        """The objects, each with its pose and its faults."""
        found = [self._inspected(index, tolerance_mm) for index in range(len(self._objects))]
        pieces = [index for index, each in enumerate(found) if each.label == UNKNOWN and self._is_a_piece(index)]
        # A piece covers nothing, so what it seemed to cover must be looked at after all.
        covered = {other for index in pieces for other in self._neighbours(index).tolist() if other in self._placed}
        self._lows[pieces] = np.inf
        for index in covered:
            found[index] = self._inspected(index, tolerance_mm)
        return [each for index, each in enumerate(found) if index not in pieces]
