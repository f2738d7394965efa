"""Teledyne FLIR cameras through PySpin."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from occam.device.capture.backends.genicam import BUFFERS, Value
from occam.device.capture.camera import CameraError, Frame, chosen
from occam.shared.errors import require_module

_REMEDY = "install Teledyne's Spinnaker and its PySpin wheel (docs/hardware.md); pip's pyspin is something else"
_PRODUCER = "/opt/spinnaker/lib/spinnaker-gentl/Spinnaker_GenTL.cti"
_POINTERS = {bool: "CBooleanPtr", int: "CIntegerPtr", float: "CFloatPtr"}


class SpinnakerDriver:
    """A GenICam `Driver` on Teledyne's Spinnaker."""

    def __init__(self, serial: str | int) -> None:
        self._spin = require_module("PySpin", _REMEDY)
        # Spinnaker's installer sets this only for login shells, and so not for a service.
        os.environ.setdefault("SPINNAKER_GENTL64_CTI", _PRODUCER)
        self._system: Any = None
        self._camera: Any = None
        try:
            with self._asking("to open"):
                self._system = self._spin.System.GetInstance()
                self._camera = self._find(serial)
                self._camera.Init()
        except BaseException:
            self.close()
            raise

    def _find(self, serial: str | int) -> Any:
        cameras = self._system.GetCameras()
        try:
            nodes = (cameras.GetByIndex(index).GetTLDeviceNodeMap() for index in range(cameras.GetSize()))
            serials = [self._spin.CStringPtr(own.GetNode("DeviceSerialNumber")).GetValue() for own in nodes]
            return cameras.GetByIndex(chosen(serials, serial))
        finally:
            cameras.Clear()

    @contextmanager
    def _asking(self, what: str) -> Iterator[None]:
        try:
            yield
        except self._spin.SpinnakerException as error:
            # The traceback refers to the camera, and Spinnaker cannot be released while anything does.
            traceback.clear_frames(error.__traceback__)
            raise CameraError(f"the camera failed {what} ({error}); check its cable and its settings") from error

    def _node(self, name: str) -> Any:
        stream = name.startswith("Stream")
        return (self._camera.GetTLStreamNodeMap() if stream else self._camera.GetNodeMap()).GetNode(name)

    def _typed(self, name: str, kind: type) -> Any:
        return getattr(self._spin, _POINTERS[kind])(self._node(name))

    def writable(self, name: str) -> bool:
        """Whether the camera has this feature, and it can be set now."""
        with self._asking(f"to describe {name}"):
            return bool(self._spin.IsWritable(self._node(name)))

    def set(self, name: str, value: Value) -> None:
        """Write a feature, whose type is that of `value`."""
        with self._asking(f"to set {name} to {value}"):
            if not isinstance(value, str):
                self._typed(name, type(value)).SetValue(value)
                return
            choices = self._spin.CEnumerationPtr(self._node(name))
            entry = choices.GetEntryByName(value)
            if not self._spin.IsReadable(entry):
                raise CameraError(f"the camera's {name} cannot be {value}; change the configuration")
            choices.SetIntValue(entry.GetValue())

    def number(self, name: str, kind: type[float]) -> float:
        """Read an int or float feature."""
        with self._asking(f"to give {name}"):
            return kind(self._typed(name, kind).GetValue())

    def bounds(self, name: str, kind: type[float]) -> tuple[float, float]:
        """A numeric feature's least and greatest values."""
        with self._asking(f"to give the limits of {name}"):
            return self._typed(name, kind).GetMin(), self._typed(name, kind).GetMax()

    def execute(self, name: str) -> None:
        """Run a command feature."""
        with self._asking(f"at {name}"):
            self._spin.CCommandPtr(self._node(name)).Execute()

    def start(self) -> None:
        """Begin acquisition into a queue of buffers, oldest first."""
        self.set("StreamBufferHandlingMode", "OldestFirst")
        self.set("StreamBufferCountMode", "Manual")
        self.set("StreamBufferCountManual", BUFFERS)
        with self._asking("to start"):
            self._camera.BeginAcquisition()

    def take(self, timeout_s: float) -> Frame | None:
        """A copy of the oldest frame, whose buffer is handed back; None if none comes in time."""
        with self._asking("to send a frame"):
            try:
                image = self._camera.GetNextImage(round(1000 * timeout_s))
            except self._spin.SpinnakerException as error:
                if error.errorcode == self._spin.SPINNAKER_ERR_TIMEOUT:
                    return None
                raise
            try:
                number = image.GetFrameID()
                return Frame.broken(number) if image.IsIncomplete() else Frame(image.GetNDArray().copy(), number)
            finally:
                image.Release()

    def close(self) -> None:
        """Stop acquisition and release the camera."""
        if self._camera is not None:
            # Each fails if its opposite never ran or the camera is unplugged; the next is still needed.
            for step in ("EndAcquisition", "DeInit"):
                with suppress(self._spin.SpinnakerException):
                    getattr(self._camera, step)()
        system, self._camera, self._system = self._system, None, None
        if system is not None:
            system.ReleaseInstance()
