"""The classifier's settings. docs/settings.md explains each."""

import math
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from occam.shared.limits import MAX_FEATURES
from occam.shared.observation.settings import OBSERVE_PRESETS, FeatureSettings, ObserveSettings


class _CommonSettings(Struct, frozen=True, tag_field="describe"):
    observe: ObserveSettings = OBSERVE_PRESETS["default"]
    words: Annotated[int, Meta(ge=2, le=10_000)] = 24
    folds: Annotated[int, Meta(ge=2, le=20)] = 10


class VladSettings(_CommonSettings, frozen=True, tag="shape"):
    """The default method: VLAD on an object's silhouette and surface."""

    rotation: bool = False
    appearance: Annotated[float, Meta(ge=0, le=10)] = 1.0

    def __post_init__(self) -> None:
        if self.words > 256 or (self.appearance and not self.observe.preview):
            raise ValueError("shape words number at most 256, and need observe.preview above 0 unless appearance is 0")


class BowSettings(_CommonSettings, frozen=True, tag="sift"):
    """The paper's method: a bag of the SIFT words that lie within `tau` px of a contour."""

    tau: Annotated[float, Meta(gt=0)] = 5.0
    least_features: Annotated[int, Meta(ge=0, le=MAX_FEATURES)] = 16

    def __post_init__(self) -> None:
        if self.observe.features.reach < self.tau or not self.observe.features.count:
            raise ValueError("SIFT words need observe.features.count above 0, and its reach at least tau")


type ClassifierSettings = VladSettings | BowSettings


def unfiltered(settings: BowSettings) -> BowSettings:
    """The paper's baseline, plain BOW: the same settings, but with all of the picture's SIFT features."""
    observe = replace(settings.observe, features=FeatureSettings(at="keypoints", count=MAX_FEATURES, reach=math.inf))
    return replace(settings, observe=observe, tau=math.inf)


PAPER_SETTINGS = BowSettings(observe=OBSERVE_PRESETS["paper"], words=200, folds=5)
CLASSIFIER_PRESETS: dict[str, ClassifierSettings] = {"default": VladSettings(), "paper": PAPER_SETTINGS}
