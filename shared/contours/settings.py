"""The settings for finding contours. docs/settings.md explains each."""

from typing import Annotated

from msgspec import Meta, Struct

type Level = Annotated[int, Meta(ge=1, le=254)]


class ContourSettings(Struct, frozen=True):
    """How contours are found from shadows."""

    ring: Annotated[int, Meta(ge=0)] = 0
    adapt: bool = True
    steady: bool = True
    full_drop: Annotated[float, Meta(ge=0.05, le=2)] = 1.0
    threshold: Level = 13
    ridges: bool = True
    closing: Annotated[int, Meta(ge=1, le=15)] = 1
    min_area: Annotated[int, Meta(ge=0, le=1_000_000)] = 6
    min_evidence: Annotated[int, Meta(ge=0, le=1_000_000)] = 280


class CannySettings(Struct, frozen=True):
    """How edges are found in a single photograph: a blur in px, and Canny's two thresholds."""

    blur: Annotated[float, Meta(gt=0, le=20)] = 1.0
    low: Annotated[float, Meta(ge=0, le=2000)] = 15.0
    high: Annotated[float, Meta(ge=0, le=2000)] = 40.0
