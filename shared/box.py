"""A rectangle in a picture."""

type Box = tuple[float, float, float, float]
"""x, y, width, height."""


def scaled_box(box: Box, factor: float) -> Box:
    """The box in a picture that is scaled by `factor`."""
    x, y, width, height = (round(each * factor, 2) for each in box)
    return x, y, width, height
