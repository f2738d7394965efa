"""GigE and USB3 Vision cameras through Aravis."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from occam.device.capture.backends.genicam import BUFFERS, Value
from occam.device.capture.camera import CameraError, Frame, chosen
from occam.shared.errors import require_module

_REMEDY = "install gir1.2-aravis-0.8 and python3-gi, and make the environment with --system-site-packages"
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "float"}
# Aravis's own limits give up on a frame whenever a small board is busy for a moment.
_PATIENCE_US = {"packet-timeout": 200_000, "frame-retention": 400_000}


def labelled_serial(serial: str, vendor: str, protocol: str) -> str:
    """A serial number as on the camera's label. Over USB, FLIR's cameras give theirs in hexadecimal."""
    is_flir = protocol == "USB3Vision" and re.search("flir|point grey", vendor, re.IGNORECASE)
    return str(int(serial, 16)) if is_flir and re.fullmatch("[0-9A-Fa-f]{8}", serial) else serial


class AravisDriver:
    """A GenICam `Driver` on Aravis 0.8."""

    def __init__(self, serial: str | int) -> None:
        try:
            require_module("gi", _REMEDY).require_version("Aravis", "0.8")
        except ValueError as error:
            raise CameraError(f"Aravis is missing; {_REMEDY}") from error
        self._aravis = aravis = require_module("gi.repository.Aravis", _REMEDY)
        self._failure: type[Exception] = require_module("gi.repository.GLib", _REMEDY).Error
        self._stream: Any = None
        with self._asking("to open"):
            aravis.update_device_list()
            facts = aravis.get_device_serial_nbr, aravis.get_device_vendor, aravis.get_device_protocol
            found = [[fact(each) or "" for fact in facts] for each in range(aravis.get_n_devices())]
            index = chosen([own[0] if own[0] == str(serial) else labelled_serial(*own) for own in found], serial)
            self._camera = aravis.Camera.new(aravis.get_device_id(index))
            self._device = self._camera.get_device()
            # Otherwise a value out of range is written to the camera as it is.
            self._device.set_range_check_policy(aravis.RangeCheckPolicy.ENABLE)

    @contextmanager
    def _asking(self, what: str) -> Iterator[None]:
        try:
            yield
        except self._failure as error:
            raise CameraError(f"the camera failed {what} ({error}); check its cable and its settings") from error

    def writable(self, name: str) -> bool:
        """Whether the camera has this feature, and it can be set now."""
        with self._asking(f"to describe {name}"):
            node = self._device.get_feature(name)
            available = node is not None and self._device.is_feature_available(name) and not node.is_locked()
            return bool(available and node.get_actual_access_mode() != self._aravis.GcAccessMode.RO)

    def set(self, name: str, value: Value) -> None:
        """Write a feature, whose type is that of `value`."""
        with self._asking(f"to set {name} to {value}"):
            getattr(self._device, f"set_{_TYPE_NAMES[type(value)]}_feature_value")(name, value)

    def number(self, name: str, kind: type[float]) -> float:
        """Read an int or float feature."""
        with self._asking(f"to give {name}"):
            return kind(getattr(self._device, f"get_{_TYPE_NAMES[kind]}_feature_value")(name))

    def bounds(self, name: str, kind: type[float]) -> tuple[float, float]:
        """A numeric feature's least and greatest values."""
        with self._asking(f"to give the limits of {name}"):
            low, high = getattr(self._device, f"get_{_TYPE_NAMES[kind]}_feature_bounds")(name)
        return low, high

    def execute(self, name: str) -> None:
        """Run a command feature."""
        with self._asking(f"at {name}"):
            self._device.execute_command(name)

    def start(self) -> None:
        """Begin acquisition into a queue of buffers, oldest first."""
        camera = self._camera
        with self._asking("to start"):
            if camera.is_gv_device():
                # The packet socket needs a privilege that the rig's user does not have.
                camera.gv_set_stream_options(self._aravis.GvStreamOption.PACKET_SOCKET_DISABLED)
                camera.gv_auto_packet_size()
            self._stream = camera.create_stream(None, None)
            for name, microseconds in _PATIENCE_US.items() if camera.is_gv_device() else ():
                self._stream.set_property(name, microseconds)
            for _ in range(BUFFERS):
                self._stream.push_buffer(self._aravis.Buffer.new_allocate(camera.get_payload()))
            camera.start_acquisition()

    def take(self, timeout_s: float) -> Frame | None:
        """A copy of the oldest frame, whose buffer is handed back; None if none comes in time."""
        stream = self._stream
        buffer = stream.timeout_pop_buffer(round(1e6 * timeout_s)) if timeout_s else stream.try_pop_buffer()
        if buffer is None:
            return None
        try:
            if buffer.get_status() != self._aravis.BufferStatus.SUCCESS:
                return Frame.broken(buffer.get_frame_id())
            wide = buffer.get_image_pixel_format() == self._aravis.PIXEL_FORMAT_MONO_16
            shape = buffer.get_image_height(), buffer.get_image_width()
            pixels = np.frombuffer(buffer.get_data(), np.uint16 if wide else np.uint8, shape[0] * shape[1])
            return Frame(pixels.reshape(shape).copy(), buffer.get_frame_id())
        finally:
            stream.push_buffer(buffer)

    def close(self) -> None:
        """Stop acquisition and release the camera."""
        try:
            if self._stream:
                with self._asking("to stop"):
                    self._camera.stop_acquisition()
        finally:
            # Aravis gives up control of a camera when its last reference goes.
            self._stream = self._device = self._camera = None
