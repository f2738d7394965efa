"""Says in words whether each LED of a stack lights as it should."""

from occam.shared.contours.finder import ContourStages
from occam.shared.contours.wiring import check_wiring

_FEWEST_POINTS = 200


def led_verdicts(stages: ContourStages) -> list[tuple[str, bool | None]]:
    """For each flash, a sentence and whether that is good; None if it cannot be told."""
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
