"""A rectangle in a picture."""

Box = tuple[float, float, float, float]
"""x, y, width, height."""
