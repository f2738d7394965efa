"""Works out a cell's lens, rings and timing from the part that it must see. docs/hardware.md has a worked one."""

import math
from typing import NamedTuple

from occam.shared.errors import OccamError

# In px, as measured on ray-traced plates: a good shadow, the least that gives a whole outline, and the least fault.
_GOOD_SHADOW, _LEAST_SHADOW, _LEAST_FAULT = 2.5, 0.8, 4.0
_LEAST_OBJECT_PX, _WIDEST_VIEW = 60, 70.0
_RING_RATIO, _LEAST_RADIUS_MM, _FRAMES, _DUTY = 2.5, 12.0, 10, 0.5


class Design(NamedTuple):
    """Lengths are mm. `rings` are radii, and `warnings` say what will not work."""

    lens: float
    view_degrees: float
    pixel: float
    rings: tuple[float, float]
    thinnest: float
    least_fault: float
    stack_ms: float
    stacks_a_second: float
    warnings: list[str]

    def lines(self) -> list[str]:
        """In words."""
        return [
            f"lens           {self.lens:.1f} mm or a little shorter, for a view of {self.view_degrees:.0f} degrees",
            f"a pixel        {self.pixel:.2f} mm",
            f"rings' radii   {self.rings[0]:.0f} and {self.rings[1]:.0f} mm, with four LEDs each",
            f"thinnest part  {self.thinnest:.2g} mm",
            f"least fault    {self.least_fault:.2g} mm",
            f"a stack        {self.stack_ms:.0f} ms, and at most {self.stacks_a_second:.1f} a second",
            *(f"! {each}" for each in self.warnings),
        ]


def design_cell(
    size: float,
    thickness: float,
    distance: float,
    field: float,
    *,
    pixels: int,
    sensor: float,
    exposure_ms: float,
    fps: float,
) -> Design:
    """For a part of this `size` and `thickness`, on a table that is `field` wide and at this `distance` from the lens.

    The picture is so many `pixels` and `sensor` wide. Lengths are mm, and `fps` is the camera's fastest.
    """
    if not (thickness < distance / 2 and size < 0.75 * field):
        raise OccamError(
            "the part must be thinner than half the distance, and fit the field's height, 3/4 of its width"
        )
    focal_px, pixel = pixels * distance / field, field / pixels
    # A shadow is focal * radius * thickness / (distance * (distance - thickness)) px wide.
    wanted = _GOOD_SHADOW * distance * (distance - thickness) / (focal_px * thickness)
    outer = max(min(wanted, distance / 4), _RING_RATIO * _LEAST_RADIUS_MM)
    thinnest = _LEAST_SHADOW * distance**2 / (focal_px * outer + _LEAST_SHADOW * distance)
    view, frame_ms = math.degrees(2 * math.atan(field / distance / 2)), exposure_ms + 1000 / fps
    warnings = [
        thickness < thinnest and "the part is too thin for its shadow to show: narrow the field, or use more pixels",
        size / pixel < _LEAST_OBJECT_PX and f"the part is under {_LEAST_OBJECT_PX} px across: narrow the field",
        view > _WIDEST_VIEW and "at the edges the camera sees parts from the side: move it further away",
        outer > distance / 3 and "the rings are wide for this distance, so the light is uneven: move further away",
    ]
    rings, stack_ms = (outer / _RING_RATIO, outer), _FRAMES * frame_ms
    lens, rate = sensor * distance / field, 1000 * _DUTY / stack_ms
    return Design(
        lens, view, pixel, rings, thinnest, _LEAST_FAULT * pixel, stack_ms, rate, [each for each in warnings if each]
    )
