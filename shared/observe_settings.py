"""The settings that turn a stack into an observation. docs/settings.md explains each."""

from typing import Annotated

from msgspec import Meta, Struct

from occam.shared.limits import MAX_FEATURES

Level = Annotated[int, Meta(ge=1, le=254)]


class ContourSettings(Struct, frozen=True):
    ring: Annotated[int, Meta(ge=0)] = 0
    equalise: bool = True
    noise_floor: Annotated[float, Meta(gt=0, le=255)] = 2.0
    inhibit: bool = True
    threshold: Level = 40
    seed_threshold: Level = 100
    closing: Annotated[int, Meta(ge=1, le=15)] = 2
    min_area: Annotated[int, Meta(ge=0, le=1_000_000)] = 40


class CannySettings(Struct, frozen=True):
    blur: Annotated[float, Meta(gt=0, le=20)] = 1.0
    low: Annotated[float, Meta(ge=0, le=2000)] = 15.0
    high: Annotated[float, Meta(ge=0, le=2000)] = 40.0


class FeatureSettings(Struct, frozen=True):
    count: Annotated[int, Meta(ge=0, le=MAX_FEATURES)] = 128
    reach: Annotated[float, Meta(gt=0)] = 16.0


class ObserveSettings(Struct, frozen=True):
    contours: ContourSettings = ContourSettings()
    canny: CannySettings = CannySettings()
    features: FeatureSettings = FeatureSettings()
    preview: Annotated[int, Meta(ge=0, le=2048)] = 320
    crop: Annotated[int, Meta(ge=0, le=1024)] = 0


OBSERVE_PRESETS = {
    "default": ObserveSettings(),
    "paper": ObserveSettings(
        contours=ContourSettings(equalise=False, inhibit=False, threshold=100, seed_threshold=100, min_area=100),
        features=FeatureSettings(count=MAX_FEATURES),
    ),
}
