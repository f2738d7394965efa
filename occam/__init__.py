"""OC-Cam: occluding contours from a multi-flash camera, and object recognition built on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from occam.device.simulator.hardware import simulate as simulate
    from occam.host.agent.history import read_results as read_results
    from occam.host.drawing import Picture as Picture
    from occam.host.drawing import draw_stages as draw_stages
    from occam.host.job.answer import Answer as Answer
    from occam.host.job.calibration.camera import Calibration as Calibration
    from occam.host.job.calibration.fitting import calibrate as calibrate
    from occam.host.job.calibration.fitting import tie_robot as tie_robot
    from occam.host.job.drawing import draw as draw
    from occam.host.job.evaluation import evaluate_job as evaluate_job
    from occam.host.job.job import Job as Job
    from occam.host.job.training import train_job as train_job
    from occam.host.link.remote import Remote as Remote
    from occam.host.link.subscriber import subscribe as subscribe
    from occam.host.models.classification.classifier import Classifier as Classifier
    from occam.host.models.classification.evaluation import evaluate_classifier as evaluate_classifier
    from occam.host.models.classification.training import train_classifier as train_classifier
    from occam.host.models.detection.detector import Detector as Detector
    from occam.host.models.detection.evaluation import evaluate_detector as evaluate_detector
    from occam.host.models.detection.training.stages import train_detector as train_detector
    from occam.host.models.file import load_model as load_model
    from occam.host.plc.client import Station as Station
    from occam.rigs import calibrate_leds as calibrate_leds
    from occam.shared.contours.chains import Contours as Contours
    from occam.shared.errors import OccamError as OccamError
    from occam.shared.io.samples import read_sample as read_sample
    from occam.shared.io.stacks import read_stack as read_stack
    from occam.shared.io.stacks import write_stack as write_stack
    from occam.shared.observation.observation import Observation as Observation
    from occam.shared.observation.observer import find_contours as find_contours
    from occam.shared.observation.observer import observe as observe
    from occam.shared.stack import Flash as Flash
    from occam.shared.stack import Stack as Stack

# Imported on first use, so that the rig never loads the host's libraries and `occam --help` is quick.
_HOMES = {
    "Answer": "host.job.answer",
    "Calibration": "host.job.calibration.camera",
    "Classifier": "host.models.classification.classifier",
    "Contours": "shared.contours.chains",
    "Detector": "host.models.detection.detector",
    "Flash": "shared.stack",
    "Job": "host.job.job",
    "Observation": "shared.observation.observation",
    "OccamError": "shared.errors",
    "Picture": "host.drawing",
    "Remote": "host.link.remote",
    "Stack": "shared.stack",
    "Station": "host.plc.client",
    "calibrate": "host.job.calibration.fitting",
    "calibrate_leds": "rigs",
    "draw": "host.job.drawing",
    "draw_stages": "host.drawing",
    "evaluate_classifier": "host.models.classification.evaluation",
    "evaluate_detector": "host.models.detection.evaluation",
    "evaluate_job": "host.job.evaluation",
    "find_contours": "shared.observation.observer",
    "load_model": "host.models.file",
    "observe": "shared.observation.observer",
    "read_results": "host.agent.history",
    "read_sample": "shared.io.samples",
    "read_stack": "shared.io.stacks",
    "simulate": "device.simulator.hardware",
    "subscribe": "host.link.subscriber",
    "tie_robot": "host.job.calibration.fitting",
    "train_classifier": "host.models.classification.training",
    "train_detector": "host.models.detection.training.stages",
    "train_job": "host.job.training",
    "write_stack": "shared.io.stacks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'occam' has no attribute {name!r}")
    return getattr(import_module(f"occam.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
