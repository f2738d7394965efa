"""OC-Cam: occluding contours from a multi-flash camera, and object recognition built on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from occam.host.job.training import train_job as train_job
    from occam.host.link.remote import Remote as Remote
    from occam.host.link.subscriber import subscribe as subscribe
    from occam.host.model_file import load_model as load_model
    from occam.shared.contours.finder import find_contours as find_contours
    from occam.shared.errors import OccamError as OccamError
    from occam.shared.observation import Observation as Observation
    from occam.shared.observer import observe as observe
    from occam.shared.stack import Flash as Flash
    from occam.shared.stack import Stack as Stack
    from occam.shared.stack_files import read_stack as read_stack
    from occam.shared.stack_files import write_stack as write_stack

# Imported on first use, so that the rig never loads the host's libraries and `occam --help` is quick.
_HOMES = {
    "Flash": "shared.stack",
    "Observation": "shared.observation",
    "OccamError": "shared.errors",
    "Remote": "host.link.remote",
    "Stack": "shared.stack",
    "find_contours": "shared.contours.finder",
    "load_model": "host.model_file",
    "observe": "shared.observer",
    "read_stack": "shared.stack_files",
    "subscribe": "host.link.subscriber",
    "train_job": "host.job.training",
    "write_stack": "shared.stack_files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'occam' has no attribute {name!r}")
    return getattr(import_module(f"occam.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
