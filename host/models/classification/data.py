"""What a classifier is trained on, and the folder that holds it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from occam.host.models.classification.backbone import Backbone
from occam.host.models.classification.features import ObjectFeatures, object_features
from occam.host.models.classification.settings import ClassifierSettings
from occam.host.models.findings import EMPTY, UNKNOWN
from occam.shared.compute.workers import in_parallel
from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import printable, visible_entries
from occam.shared.io.samples import read_sample, samples_under
from occam.shared.observation.observer import as_observation

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SamplePath:
    """A sample's place in a data folder. `object` is None where it lies directly under its label."""

    path: Path
    label: str
    object: str | None


@dataclass(frozen=True, eq=False)
class LabelledSample:
    """Samples of one `group` show the same object."""

    bag: ObjectFeatures
    label: str
    group: str


def list_classifier_data(folder: Path) -> list[SamplePath]:
    """The samples of `LABEL/SAMPLE` and `LABEL/OBJECT/SAMPLE`."""
    listed = []
    for label in filter(Path.is_dir, visible_entries(folder)):
        if label.name in (EMPTY, UNKNOWN):
            log.info("%s is left out: a classifier says %s by itself", label, label.name)
            continue
        for path in samples_under(label):
            parts = path.relative_to(label).parts
            listed.append(SamplePath(path, printable(label.name), parts[0] if len(parts) > 1 else None))
    if len({each.label for each in listed}) < 2:
        raise OccamError(f"{folder}: needs at least two classes, as folders LABEL/SAMPLE or LABEL/OBJECT/SAMPLE")
    return listed


def read_labelled(
    listed: Sequence[SamplePath], settings: ClassifierSettings, backbone: Backbone | None = None
) -> list[LabelledSample]:
    def read(each: SamplePath) -> LabelledSample:
        sample = read_sample(each.path, settings.observe)
        with error_context(each.path):
            bag = object_features(as_observation(sample, settings.observe), settings, backbone)[0]
            if bag.box is None:
                raise OccamError("shows no contours, so there is no object to learn from; remove it")
        return LabelledSample(bag, each.label, each.object or each.path.name)

    return list(in_parallel(read, listed))
