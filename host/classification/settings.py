"""The classifier's settings. docs/settings.md explains each."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from occam.shared.limits import MAX_FEATURES
from occam.shared.observe_settings import OBSERVE_PRESETS, FeatureSettings, ObserveSettings


class ClassifierSettings(Struct, frozen=True):
    observe: ObserveSettings = OBSERVE_PRESETS["default"]
    describe: Literal["shape", "sift"] = "shape"
    tau: Annotated[float, Meta(gt=0)] = 5.0
    words: Annotated[int, Meta(ge=2, le=10_000)] = 200
    folds: Annotated[int, Meta(ge=2, le=20)] = 5

    def __post_init__(self) -> None:
        features = self.observe.features
        if self.describe == "sift" and (features.reach < self.tau or not features.count):
            raise ValueError("SIFT words need observe.features.count above 0, and observe.features.reach at least tau")


def unfiltered(settings: ClassifierSettings) -> ClassifierSettings:
    """Plain BOW: the same, with all of the picture's SIFT features."""
    observe = replace(settings.observe, features=FeatureSettings(at="keypoints", count=MAX_FEATURES, reach=math.inf))
    return replace(settings, observe=observe, describe="sift", tau=math.inf)


CLASSIFIER_PRESETS = {
    "default": ClassifierSettings(),
    "paper": ClassifierSettings(observe=OBSERVE_PRESETS["paper"], describe="sift"),
}
