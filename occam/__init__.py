"""OC-Cam: occluding contours from a multi-flash camera, and object recognition built on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from occam.host.job.training import train_job as train_job
    from occam.host.link.remote import Remote as Remote
    from occam.host.link.subscriber import subscribe as subscribe
    from occam.host.models.file import load_model as load_model
    from occam.shared.errors import OccamError as OccamError
    from occam.shared.io.stacks import read_stack as read_stack
    from occam.shared.io.stacks import write_stack as write_stack
    from occam.shared.observation.observation import Observation as Observation
    from occam.shared.observation.observer import find_contours as find_contours
    from occam.shared.observation.observer import observe as observe
    from occam.shared.stack import Flash as Flash
    from occam.shared.stack import Stack as Stack

# Imported on first use, so that the rig never loads the host's libraries and `occam --help` is quick.
_HOMES = {
    "Flash": "shared.stack",
    "Observation": "shared.observation.observation",
    "OccamError": "shared.errors",
    "Remote": "host.link.remote",
    "Stack": "shared.stack",
    "find_contours": "shared.observation.observer",
    "load_model": "host.models.file",
    "observe": "shared.observation.observer",
    "read_stack": "shared.io.stacks",
    "subscribe": "host.link.subscriber",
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
