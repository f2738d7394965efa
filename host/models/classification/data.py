"""What a classifier is trained on, and the folder that holds it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from occam.host.models.classification.backbone import Backbone
from occam.host.models.classification.features import ObjectFeatures, object_features
from occam.host.models.classification.settings import ClassifierSettings
from occam.host.models.conditions import Conditions
from occam.host.models.data import Data, DataItem, list_data, name_of
from occam.host.models.findings import EMPTY, UNKNOWN
from occam.shared.compute.workers import in_parallel
from occam.shared.errors import OccamError, error_context
from occam.shared.io.samples import as_observation

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class LabelledSample:
    """The largest object of a sample, and its label. Samples of one `group` show the same object."""

    features: ObjectFeatures
    label: str
    group: str
    conditions: Conditions | None = None


def list_classifier_data(data: Data) -> list[DataItem]:
    """The samples of every class but `empty` and `unknown`, of which there must be two or more."""
    classes = {label: items for label, items in list_data(data).items() if items}
    for label in classes.keys() & {EMPTY, UNKNOWN}:
        log.info("%s is left out: a classifier says %s by itself", label, label)
        del classes[label]
    if len(classes) < 2:
        raise OccamError(f"{name_of(data)}: needs at least two classes, as LABEL/SAMPLE or LABEL/OBJECT/SAMPLE")
    return [item for items in classes.values() for item in items]


def read_labelled(
    listed: Sequence[DataItem], settings: ClassifierSettings, backbone: Backbone | None = None
) -> list[LabelledSample]:
    """Read the samples in parallel, and keep of each only what the classifier needs."""

    def read(item: DataItem) -> LabelledSample:
        sample = item.read(settings.observe)
        with error_context(item):
            largest = object_features(as_observation(sample, settings.observe), settings, backbone)[0]
            if largest.box is None:
                raise OccamError("shows no contours, so there is no object to learn from; remove it")
        return LabelledSample(
            largest, item.label, item.object or Path(item.name).name, Conditions.of(sample, settings.observe)
        )

    return list(in_parallel(read, listed))
