"""The settings and picture size that a model was taught with, and what happens when a capture has others."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict, replace

from occam.host.models.findings import UNKNOWN, Found
from occam.host.models.model import Model
from occam.shared.box import scaled_box
from occam.shared.io.samples import Sample
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import ObserveSettings
from occam.shared.settings import flatten

# Models tolerate this much by themselves.
_SAME_SIZE, _SAME_SCALE = 1.1, 0.04
_SURE, _PREFERENCE = 0.9, 1.25


class Conditions(NamedTuple):
    """How an observation was made. `shape` is None unless it is a rig's, as photographs come in any size."""

    settings: ObserveSettings
    shape: tuple[int, int] | None

    @classmethod
    def of(cls, sample: Sample, given: ObserveSettings) -> "Conditions":
        """A sample's. `given` are the settings that it was read with, which a saved observation does not follow."""
        if not isinstance(sample, Observation) or sample.contours.source != "shadows":
            return cls(given, None)
        return cls(replace(given, contours=sample.settings.contours, features=sample.settings.features), sample.shape)

    @classmethod
    def shared_by(cls, samples: Iterable["Conditions"], given: ObserveSettings) -> "Conditions":
        """The settings and the shape that all samples have; or else the `given` settings, and no shape."""
        settings, shapes = map(set, zip(*samples, strict=True))
        return cls(settings.pop() if len(settings) == 1 else given, shapes.pop() if len(shapes) == 1 else None)


def quality_for(model: Model, sample: Sample) -> dict[str, str]:
    """What was wrong with a capture, along with any settings of it that the model was not trained for."""
    if not isinstance(sample, Observation):
        return {}
    if sample.settings == model.observe_settings or sample.contours.source != "shadows":
        return sample.quality
    used = flatten(sample.settings)
    changes = [
        f"{key}={value}"
        for key, value in flatten(model.observe_settings).items()
        # A picture that is larger than the model's does no harm.
        if key.partition(".")[0] in model.channels and (used[key] != value if "." in key else used[key] < value)
    ]
    advice = f"the model was trained with other settings: set {' '.join(changes)}, or train it again with these"
    return sample.quality | {"settings": advice} if changes else sample.quality


def _scaled[Kind: Found](found: Kind, factor: float) -> Kind:
    fields = asdict(found)
    changes: dict[str, Any] = {"box": scaled_box(found.box, factor)}
    if "centre" in fields:
        changes["centre"] = tuple(round((each + 0.5) * factor - 0.5, 2) for each in fields["centre"])
        changes["outline"] = ((np.array(fields["outline"]) + 0.5) * factor - 0.5).round(1).tolist()
        changes["scale"] = fields["scale"] and round(fields["scale"] * factor, 3)
    return replace(found, **changes)


def _merit(found: Sequence[Found]) -> float:
    return sum(each.score * each.box[2] * each.box[3] for each in found if each.label != UNKNOWN)


def at_taught_size[Kind: Found](
    observation: Observation,
    taught: tuple[int, int] | None,
    find: Callable[[Observation], list[Kind]],
    factor: float | None = None,
) -> tuple[list[Kind], float]:
    """What `find` gives, in the observation's own pixels; and how many times larger things are than when taught.

    A picture of another size than the `taught` one shows either the same view more finely or more of the table. Both
    are tried, and the one that names more is taken, unless the `factor` is known.
    """
    is_known = factor is not None
    if factor is None:
        factor = max(observation.shape) / max(taught) if taught and observation.contours.source == "shadows" else 1
    if 1 / _SAME_SIZE < factor < _SAME_SIZE and not (is_known and abs(factor - 1) > _SAME_SCALE):
        return find(observation), 1
    same_view = [_scaled(each, factor) for each in find(observation.resized(1 / factor))]
    if is_known or (same_view and all(each.label != UNKNOWN and each.score > _SURE for each in same_view)):
        return same_view, factor
    as_it_is = find(observation)
    return (as_it_is, 1) if _merit(as_it_is) > _PREFERENCE * _merit(same_view) else (same_view, factor)
