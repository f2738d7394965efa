"""A rectangle in a picture."""

type Box = tuple[float, float, float, float]
"""x, y, width, height."""
