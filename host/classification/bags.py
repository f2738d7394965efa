"""The bag of descriptors for each object in an observation."""

from dataclasses import dataclass

import numpy as np

from occam.host.classification import shape_context
from occam.host.classification.settings import ClassifierSettings
from occam.shared.contours.objects import Box, box_around, split_objects
from occam.shared.errors import OccamError
from occam.shared.features import DESCRIPTOR_LENGTH
from occam.shared.observation import Observation

DESCRIPTOR_LENGTHS = {"shape": shape_context.LENGTH, "sift": DESCRIPTOR_LENGTH}


@dataclass(frozen=True, eq=False)
class Bag:
    """`descriptors` is float32, one a row. `box` is None where the scene has no contours."""

    descriptors: np.ndarray
    box: Box | None


def _filtered_sift(observation: Observation, tau: float) -> np.ndarray:
    """Equation 2 of the paper: the features that are closer than `tau` to a contour."""
    features, reach = observation.features, observation.settings.features.reach
    if features is None:
        raise OccamError("the model needs the features channel; run the rig with --set features.count=128 or more")
    if reach < tau:
        raise OccamError(f"the model needs features to {tau:g} px out; run the rig with --set features.reach={tau:g}")
    kept = features.select(features.distances < tau) if np.isfinite(tau) else features
    return kept.descriptors.astype(np.float32)


def bags_of(observation: Observation, settings: ClassifierSettings) -> list[Bag]:
    """At least one bag, the largest object's first. SIFT words, as in the paper, take the whole scene as one object."""
    contours = observation.contours
    if settings.describe == "sift":
        box = box_around(contours.points) if len(contours.points) else None
        return [Bag(_filtered_sift(observation, settings.tau), box)]
    bags = [Bag(shape_context.shape_contexts(found), box_around(found.points)) for found in split_objects(contours)]
    return bags or [Bag(shape_context.shape_contexts(contours), None)]
