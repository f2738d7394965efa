"""A stack's raw frames for the page, with a verdict in words on each LED and on the focus."""

import math

import msgspec
import numpy as np

from occam.host.drawing import shadow_pictures
from occam.host.web.pictures import data_url
from occam.shared.contours.finder import ContourStages, find_stages
from occam.shared.contours.focus import SOFTEST, softness
from occam.shared.contours.settings import ContourSettings
from occam.shared.contours.wiring import check_wiring
from occam.shared.image import to_8_bits, to_jpeg
from occam.shared.stack import Stack

_FRAME_SIDE, _FEWEST_POINTS = 720, 200


class RawFrame(msgspec.Struct):
    """One frame and its ratio image as data URLs, and a `verdict` that is `good` or not; None if it cannot be told.

    `angle` is where its LED should be. The frame with no flash has the stack's time, and its focus from 0 to 100.
    """

    caption: str
    frame: str
    shadows: str | None
    angle: float | None
    verdict: str
    good: bool | None
    utc_ns: int | None = None
    focus: int | None = None


def _verdicts(stages: ContourStages) -> list[tuple[str, bool | None]]:
    flashes, quality = stages.stack.flashes, stages.contours.quality
    if unlit := quality.get("too_dark") or quality.get("weak_flash"):
        return [(f"Cannot tell: {unlit}", False)] * len(flashes)
    wiring = check_wiring(stages.stack, stages.photometry, stages.contours, stages.reduction)
    fine: tuple[str, bool | None] = "Lights from where it should", True
    verdicts: dict[int, tuple[str, bool | None]] = {}
    for own, true in wiring.misnamed:
        # Only the narrowest ring can be judged, and a counter that mixes it up mixes up the others too.
        for index in (index for index, each in enumerate(flashes) if each.angle == flashes[own].angle):
            surely = "Lights" if index == own else "May light"
            verdicts[index] = (
                f"{surely} from {flashes[true].angle:g} degrees: swap its wires, or run `occam device calibrate`",
                False,
            )
    for pair in wiring.alike:
        for own, other in (pair, pair[::-1]):
            verdicts[own] = f"The same picture as at {flashes[other]}: check the counter", False
    verdicts |= dict.fromkeys(stages.photometry.dead, ("Gives no light: check it and its wiring", False))
    if len(stages.contours.points) < _FEWEST_POINTS:
        fine = "Lights; put an object in view to check its direction", None
    return [
        verdicts.get(index, fine if index in stages.photometry.rings[0] or not fine[1] else ("Lights", True))
        for index in range(len(flashes))
    ]


def raw_frames(stack: Stack) -> list[RawFrame]:
    """Each of a stack's frames with its shadows, and then the ambient one."""

    def shown(picture: np.ndarray) -> str:
        return data_url(to_jpeg(picture, longest_side=_FRAME_SIDE, quality=85))

    stages = find_stages(stack, ContourSettings())
    rows = zip(stack.flashes, stack.frames, shadow_pictures(stack), _verdicts(stages), strict=True)
    frames = [
        RawFrame(str(flash), shown(to_8_bits(frame, stack.white)), shown(own), flash.angle, *said)
        for flash, frame, own, said in rows
    ]
    soft = softness(stages.stack, stages.photometry.rings[0])
    focus = None if math.isnan(soft) else round(float(np.interp(soft, [0.5, SOFTEST, 4], [100, 30, 0])))
    advice = [
        each for flag, each in stages.contours.quality.items() if flag not in ("dead_led", "swapped", "same_frames")
    ]
    dark = shown(to_8_bits(stack.dark, stack.white))
    return [*frames, RawFrame("no flash", dark, None, None, "; ".join(advice), not advice, stack.capture.utc_ns, focus)]
