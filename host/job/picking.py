"""Pick points: marking one on an object, and giving it back with whether the gripper has room."""

import cmath
import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from occam.host.job.calibration.camera import Calibration
from occam.host.job.gauging.regions import beyond
from occam.host.job.rules import PickPoint
from occam.host.models.findings import UNCOVERED, Pick, SceneObject, TablePose
from occam.shared.errors import OccamError

_CLEARANCE_MM, _ROUND_STEP = 1.0, 15.0


def _flipped(point: complex, angle: float, mirrored: bool | None) -> tuple[complex, float]:
    """An object turns over about its own y axis."""
    return (-point.conjugate(), 180 - angle) if mirrored else (point, angle)


def _fingers(pick: PickPoint) -> np.ndarray:
    """Points all over the open fingers, or the cup, as complex mm about the pick point."""
    steps = np.linspace(-0.5, 0.5, min(math.ceil(pick.finger / _CLEARANCE_MM), 30) + 1) * pick.finger
    square = (steps[:, None] + 1j * steps).ravel()
    return (
        np.concatenate([square + side * (pick.width + pick.finger) / 2 for side in (-1, 1)]) if pick.width else square
    )


def _pick(
    pick: PickPoint, own: SceneObject, table: TablePose, objects: Sequence[SceneObject], camera: Calibration
) -> Pick:
    """A symmetric object has several; the first that is clear is given."""
    point, angle = _flipped(complex(pick.x, pick.y), pick.angle, own.mirrored)
    step, fingers, found = table.symmetry or _ROUND_STEP, _fingers(pick), []
    # Outlines are in the picture, so the fingers are tried there: at the object's top, and at the table.
    levels = (table.height or 0, 0) if pick.width else (table.height or 0,)
    obstacles = [np.array(each.outline, np.float32) for each in objects if each is not own]
    for turn in sorted((math.remainder(step * n, 360) for n in range(round(360 / step))), key=abs):
        place = complex(table.x, table.y) + point * cmath.rect(1, math.radians(table.angle + turn))
        heading = math.remainder(table.angle + turn + angle, 360)
        spots = np.append(place, place + fingers * cmath.rect(1, math.radians(heading)))
        pixels = camera.to_pixels(
            np.vstack([np.column_stack([spots.real, spots.imag, 0 * spots.real + z]) for z in levels])
        )
        xs, ys = pixels[1:].T.astype(np.float32, order="C")
        room = _CLEARANCE_MM / camera.pixel_mm
        clear = (own.visible or 0) >= UNCOVERED and bool(((pixels >= 0) & (pixels < camera.size)).all())
        clear = clear and all(beyond(outline, xs, ys).min() > room for outline in obstacles)
        if clear and pick.width:
            clear = float(beyond(np.array(own.outline, np.float32), xs, ys)[: len(fingers)].min()) > 0
        x, y = pixels[0].round(1).tolist()
        rounded = round(place.real, 3), round(place.imag, 3), round(heading, 3)
        found.append(Pick(*rounded, table.height, (x, y), clear, camera.for_robot(*rounded)))
        if clear:
            return found[-1]
    return found[0]


def with_picks(objects: Sequence[SceneObject], picks: Sequence[PickPoint], camera: Calibration) -> list[SceneObject]:
    """The objects, each with the first of its pick points that is clear, or else with the first."""

    def picked(own: SceneObject) -> SceneObject:
        if not (table := own.table):
            return own
        found = [
            _pick(each, own, table, objects, camera)
            for each in picks
            if (each.label, each.way) == (own.label, table.way)
        ]
        return replace(own, pick=max(found, key=lambda each: each.clear, default=None))

    return list(map(picked, objects))


def mark_pick(
    objects: Sequence[SceneObject], camera: Calibration, pixel: tuple[float, float], angle: float
) -> PickPoint:
    """The pick point that a pixel marks on an object, with the jaws opening along `angle` degrees on the table."""
    xs, ys = np.array(pixel, np.float32)[:, None]
    own = min(objects, key=lambda each: beyond(np.array(each.outline, np.float32), xs, ys)[0], default=None)
    if own is None or beyond(np.array(own.outline, np.float32), xs, ys)[0] > max(own.box[2:]) / 2:
        raise OccamError(f"there is no object at {pixel[0]:g}, {pixel[1]:g}")
    if not (table := own.table) or table.way is None:
        raise OccamError(f"the object at {pixel[0]:g}, {pixel[1]:g} is not a rigid one that rests as it was taught")
    place = complex(*camera.to_table(np.array(pixel), table.height or 0)[0]) - complex(table.x, table.y)
    point, angle = _flipped(place * cmath.rect(1, -math.radians(table.angle)), angle - table.angle, own.mirrored)
    return PickPoint(
        own.label, round(point.real, 2), round(point.imag, 2), round(math.remainder(angle, 360), 1), table.way
    )
