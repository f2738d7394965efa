"""A stack's raw frames for the page, with a verdict in words on each LED and on the focus."""

import math

import msgspec
import numpy as np

from occam.host.drawing import shadow_pictures
from occam.host.web.pictures import data_url
from occam.shared.contours.finder import find_stages
from occam.shared.contours.focus import SOFTEST, softness
from occam.shared.contours.led_verdicts import led_verdicts
from occam.shared.contours.settings import ContourSettings
from occam.shared.image import to_8_bits, to_jpeg
from occam.shared.stack import Stack

_FRAME_SIDE = 720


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


def raw_frames(stack: Stack) -> list[RawFrame]:
    """Each of a stack's frames with its shadows, and then the ambient one."""

    def shown(picture: np.ndarray) -> str:
        return data_url(to_jpeg(picture, longest_side=_FRAME_SIDE, quality=85))

    stages = find_stages(stack, ContourSettings())
    rows = zip(stack.flashes, stack.frames, shadow_pictures(stack), led_verdicts(stages), strict=True)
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
