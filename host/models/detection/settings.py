"""The settings of the detector's two methods. docs/settings.md explains each."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from occam.host.models.detection.matching.fragments import MAX_EDGELS
from occam.host.models.detection.matching.matcher import Matcher
from occam.host.models.detection.matching.nearest_matcher import NearestMatcher
from occam.host.models.detection.matching.plane_matcher import PlaneMatcher
from occam.shared.observation.settings import OBSERVE_PRESETS, ObserveSettings

# These bounds keep the chamfer kernel's sums within their 16 bits.
MAX_TAU = 40.0
MAX_LAMBDA = 40.0

type Share = Annotated[float, Meta(gt=0, le=1)]
type Chance = Annotated[float, Meta(ge=0, le=0.9)]
type Count = Annotated[int, Meta(ge=0, le=20_000)]
type Sigma = Annotated[float, Meta(ge=0.5, le=12)]
type Lambda = Annotated[float, Meta(ge=0, le=MAX_LAMBDA)]


class _CommonSettings(Struct, frozen=True, tag_field="matcher"):
    """What both methods use. The values here are the paper's, where it gives one."""

    observe: ObserveSettings = OBSERVE_PRESETS["default"]
    size: Annotated[int, Meta(ge=24, le=256)] = 112
    normalise: bool = False

    # The dictionary of fragments.
    fragments: Annotated[int, Meta(ge=1, le=20_000)] = 1000
    smallest_fragment: Share = 0.1
    largest_fragment: Share = 0.35
    edgels: Annotated[int, Meta(ge=4, le=MAX_EDGELS)] = 64
    inner: Chance = 0.0
    fussiness: Annotated[float, Meta(ge=0, le=10)] = 0.0
    recut: bool = False
    stretch: Annotated[float, Meta(ge=1, le=2)] = 1.2
    turn: Annotated[float, Meta(ge=0, le=180)] = 15.0
    shift: Annotated[float, Meta(ge=0, le=50)] = 5.0

    # Examples.
    near: Annotated[int, Meta(ge=1, le=20)] = 6
    far: Annotated[int, Meta(ge=8, le=100)] = 40
    made_up: Annotated[int, Meta(ge=0, le=200)] = 0
    bootstraps: Annotated[int, Meta(ge=0, le=10)] = 1
    clutter: bool = True

    # Boosting.
    sigmas: Annotated[tuple[Sigma, ...], Meta(min_length=1, max_length=8)] = (1.5, 3.0, 6.0)
    rounds: Annotated[int, Meta(ge=1, le=5000)] = 100
    early_rounds: Share = 1.0
    refine: bool = True
    ramp: Annotated[float, Meta(ge=0, le=10)] = 0.0
    shrinkage: Share = 1.0
    candidates: Share = 1.0

    # Searching.
    grid: Annotated[int, Meta(ge=1, le=32)] = 12
    overlap: Share = 0.34


class PaperSettings(_CommonSettings, frozen=True, tag="nearest"):
    """Shotton, Blake and Cipolla's method: oriented chamfer distance to the nearest edge, searched exhaustively."""

    tau: Annotated[float, Meta(ge=1, le=MAX_TAU)] = 15.0
    lambdas: Annotated[tuple[Lambda, ...], Meta(min_length=1, max_length=8)] = (5.0, 12.0, 28.0)
    smoothing: Annotated[float, Meta(gt=0, le=32)] = 6.0

    def make_matcher(self, *, sided: bool) -> Matcher[Any]:
        """Its matcher, which has no use for the edges' near sides."""
        return NearestMatcher(self.tau, self.smoothing)


class CascadeSettings(_CommonSettings, frozen=True, tag="planes"):
    """The default method: cost planes, augmented examples, a soft cascade and a dense template."""

    positives: Count = 2500
    negatives: Count = 1200
    other_scales: Annotated[float, Meta(ge=1, le=4)] = 1.3
    cascade: Chance = 0.1
    template: Annotated[float, Meta(ge=0, le=10)] = 0.7

    def make_matcher(self, *, sided: bool) -> Matcher[Any]:
        """Its matcher. If `sided`, that tells an edge from one that faces the other way."""
        return PlaneMatcher(sided, self.size)


type DetectorSettings = PaperSettings | CascadeSettings

DETECTOR_PRESETS: dict[str, DetectorSettings] = {
    "default": CascadeSettings(
        normalise=True,
        fragments=2000,
        smallest_fragment=0.06,
        largest_fragment=0.4,
        edgels=16,
        inner=0.1,
        fussiness=3.0,
        recut=True,
        stretch=1.3,
        turn=20.0,
        shift=7.0,
        near=3,
        made_up=8,
        bootstraps=3,
        sigmas=(10.0,),
        rounds=300,
        early_rounds=0.4,
        refine=False,
        ramp=2.0,
        shrinkage=0.5,
        candidates=0.125,
        grid=6,
    ),
    "paper": PaperSettings(observe=OBSERVE_PRESETS["paper"]),
}
