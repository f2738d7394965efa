"""The classifier's settings. docs/settings.md explains each."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from occam.shared.limits import MAX_FEATURES
from occam.shared.observation.settings import OBSERVE_PRESETS, FeatureSettings, ObserveSettings


class ClassifierSettings(Struct, frozen=True):
    observe: ObserveSettings = OBSERVE_PRESETS["default"]
    describe: Literal["shape", "sift"] = "shape"
    words: Annotated[int, Meta(ge=2, le=10_000)] = 24
    folds: Annotated[int, Meta(ge=2, le=20)] = 10
    rotation: bool = False
    appearance: Annotated[float, Meta(ge=0, le=10)] = 1.0
    tau: Annotated[float, Meta(gt=0)] = 5.0
    least_features: Annotated[int, Meta(ge=0, le=MAX_FEATURES)] = 16

    def __post_init__(self) -> None:
        features = self.observe.features
        if self.describe == "sift" and (features.reach < self.tau or not features.count or self.rotation):
            raise ValueError("SIFT words need observe.features.count above 0, its reach at least tau, and no rotation")
        if self.describe == "shape" and (self.words > 256 or (self.appearance and not self.observe.preview)):
            raise ValueError("shape words number at most 256, and need observe.preview above 0 unless appearance is 0")


def unfiltered(settings: ClassifierSettings) -> ClassifierSettings:
    """Plain BOW: the same, with all of the picture's SIFT features."""
    observe = replace(settings.observe, features=FeatureSettings(at="keypoints", count=MAX_FEATURES, reach=math.inf))
    return replace(settings, observe=observe, tau=math.inf)


CLASSIFIER_PRESETS = {
    "default": ClassifierSettings(),
    "paper": ClassifierSettings(observe=OBSERVE_PRESETS["paper"], describe="sift", words=200, folds=5),
}
