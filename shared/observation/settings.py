"""The settings that turn a stack into an observation. docs/settings.md explains each."""

from collections.abc import Collection
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from occam.shared.contours.settings import CannySettings, ContourSettings
from occam.shared.limits import MAX_CONTOUR_POINTS, MAX_FEATURES


class FeatureSettings(Struct, frozen=True):
    """Where SIFT features are taken, and how many. `reach` is in px from a contour."""

    at: Literal["contours", "keypoints"] = "contours"
    count: Annotated[int, Meta(ge=0, le=MAX_FEATURES)] = 128
    reach: Annotated[float, Meta(gt=0)] = 16.0


class ObserveSettings(Struct, frozen=True):
    """Everything that decides what observation a stack gives."""

    contours: ContourSettings = ContourSettings()
    canny: CannySettings = CannySettings()
    features: FeatureSettings = FeatureSettings()
    faint_share: Annotated[float, Meta(ge=0, le=1)] = 0.02
    contour_bytes: Annotated[int, Meta(ge=1000, le=MAX_CONTOUR_POINTS // 2)] = 64_000
    preview: Annotated[int, Meta(ge=0, le=2048)] = 320
    crop: Annotated[int, Meta(ge=0, le=1024)] = 0
    relief: bool = True

    def only(self, channels: Collection[str]) -> "ObserveSettings":
        """The same, but that they make no optional channel other than these."""
        off = {"features": replace(self.features, count=0), "preview": 0, "crop": 0, "relief": False}
        return replace(self, **{name: value for name, value in off.items() if name not in channels})


OBSERVE_PRESETS = {
    "default": ObserveSettings(),
    "paper": ObserveSettings(
        contours=ContourSettings(
            adapt=False,
            steady=False,
            full_drop=0.4,
            threshold=100,
            ridges=False,
            closing=2,
            min_area=100,
            min_evidence=0,
        ),
        features=FeatureSettings(at="keypoints", count=MAX_FEATURES),
        faint_share=0.15,
        relief=False,
        contour_bytes=MAX_CONTOUR_POINTS // 2,
    ),
}
