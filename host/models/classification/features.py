"""What a classifier is given of each object in an observation."""

import math
from dataclasses import dataclass

import numpy as np

from occam.host.models.classification.backbone import CROP_SIDE, Backbone
from occam.host.models.classification.crop import ObjectCrop
from occam.host.models.classification.settings import BowSettings, ClassifierSettings, VladSettings
from occam.shared.box import Box
from occam.shared.contours.objects import box_around, split_objects
from occam.shared.errors import OccamError
from occam.shared.image import from_jpeg
from occam.shared.observation.features import Features
from occam.shared.observation.observation import Observation


@dataclass(frozen=True, eq=False)
class ObjectFeatures:
    """What a classifier is given of one object. `box` is None where the scene is empty.

    The paper's method reads the SIFT `features`, and the default reads the `crop` and any `embedding`.
    """

    box: Box | None
    crop: ObjectCrop
    features: Features | None = None
    embedding: np.ndarray | None = None


def _missing(channel: str, setting: str) -> OccamError:
    return OccamError(f"the model needs {channel}; run the rig with --set {setting}")


def _embeddings(observation: Observation, backbone: Backbone, boxes: list[Box]) -> list[np.ndarray]:
    if observation.crop is None or (boxes and not observation.crop):
        raise _missing("the crop channel", f"crop={CROP_SIDE}")
    crops = [min(observation.crop, key=lambda crop: math.dist(crop.box, box)) for box in boxes]
    return list(map(backbone.embed, [from_jpeg(crop.jpeg) for crop in crops] or [np.zeros((1, 1), np.uint8)]))


def _whole_scene(observation: Observation, settings: BowSettings) -> ObjectFeatures:
    if observation.features is None:
        raise _missing("the features channel", f"features.count={settings.observe.features.count}")
    if observation.settings.features.reach < settings.tau:
        raise _missing(f"features to {settings.tau:g} px out", f"features.reach={settings.tau:g}")
    contours = observation.contours
    crop = ObjectCrop.of(contours, from_jpeg(observation.preview) if observation.preview else None, any_way_up=False)
    return ObjectFeatures(box_around(contours.points) if len(contours.points) else None, crop, observation.features)


def _each_object(observation: Observation, settings: VladSettings, backbone: Backbone | None) -> list[ObjectFeatures]:
    if settings.appearance and observation.preview is None:
        raise _missing("the preview channel", f"preview={settings.observe.preview}")
    contours, objects = observation.contours, split_objects(observation.contours)
    scene = from_jpeg(observation.preview) if objects and observation.preview else None
    embeddings = _embeddings(observation, backbone, [box_around(each.points) for each in objects]) if backbone else None
    return [
        ObjectFeatures(
            box_around(found.points) if objects else None,
            ObjectCrop.of(found, scene, any_way_up=settings.rotation),
            embedding=embeddings[index] if embeddings else None,
        )
        for index, found in enumerate(objects or [contours.select(np.zeros(len(contours.strengths), bool))])
    ]


def object_features(
    observation: Observation, settings: ClassifierSettings, backbone: Backbone | None = None
) -> list[ObjectFeatures]:
    """The features of each object, the largest first. An empty scene gives one entry, with no box.

    The paper's method takes the whole scene as one object.
    """
    if isinstance(settings, BowSettings):
        return [_whole_scene(observation, settings)]
    return _each_object(observation, settings, backbone)
