"""The paper's dynamic baseline: a wider ring is fired only if the scene needs it."""

from msgspec.structs import replace

from occam.shared.contours.finder import faint_level, find_stages
from occam.shared.observe_settings import ObserveSettings
from occam.shared.stack import Stack, rings_of


def needs_wider_ring(settings: ObserveSettings, so_far: Stack) -> bool:
    """Whether too many of the contours so far are faint. With none at all, every step may be too shallow."""
    if not settings.faint_share:
        return True
    if settings.contours.ring:
        return len(rings_of(so_far.flashes)) < settings.contours.ring
    # The scene is waiting for its next frame, so there is no time to undo shake.
    stages = find_stages(so_far, replace(settings.contours, steady=False))
    x, y = (stages.contours.points // stages.reduction).T
    faint = stages.confidence[y, x] < faint_level(settings.contours)
    return "dead_led" in stages.contours.quality or bool(faint.sum() >= settings.faint_share * len(faint))
