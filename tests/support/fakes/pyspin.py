"""PySpin with one Blackfly S, which records every call that is out of the documented order."""

import os
import weakref
from collections import deque
from types import SimpleNamespace

import numpy as np

_CHOICES = {
    "PixelFormat": ["Mono8", "Mono16"],
    "AcquisitionMode": ["SingleFrame", "Continuous"],
    "TriggerMode": ["On", "Off"],
    "TriggerSelector": ["AcquisitionStart", "FrameStart"],
    "TriggerSource": ["Line0", "Line2", "Line3", "Software"],
    "TriggerActivation": ["FallingEdge", "RisingEdge"],
    "TriggerOverlap": ["Off", "ReadOut"],
    "ExposureAuto": ["Continuous", "Off"],
    "GainAuto": ["Continuous", "Off"],
    "LineSelector": ["Line0", "Line1", "Line2", "Line3"],
    "LineMode": ["Input", "Output"],
    "LineSource": ["Off", "UserOutput1", "UserOutput2", "UserOutput3"],
    "UserOutputSelector": ["UserOutput0", "UserOutput1", "UserOutput2", "UserOutput3"],
    "StreamBufferHandlingMode": ["NewestOnly", "OldestFirst"],
    "StreamBufferCountMode": ["Auto", "Manual"],
}
_RANGES = {"Width": (8, 1440), "Height": (8, 1080), "OffsetX": (0, 1432), "OffsetY": (0, 1072)}
_RANGES |= {"BinningHorizontal": (1, 4), "BinningVertical": (1, 4), "StreamBufferCountManual": (1, 100)}
_FIXED_WHILE_STREAMING = {*_RANGES, "PixelFormat", "AcquisitionMode"}
_RANGES |= {"ExposureTime": (4.0, 3e7), "Gain": (0.0, 47.0)}
_NEEDS_OFF = {"TriggerSource": "TriggerMode", "TriggerSelector": "TriggerMode", "TriggerOverlap": "TriggerMode"}
_NEEDS_OFF |= {"ExposureTime": "ExposureAuto", "Gain": "GainAuto"}
_SETTABLE_LINES = {"LineMode": ["Line2"], "LineSource": ["Line1", "Line2"]}
_SELECTED_BY = {"LineMode": "LineSelector", "LineSource": "LineSelector", "UserOutputValue": "UserOutputSelector"}


class SpinnakerException(Exception):
    def __init__(self, message, errorcode=-1001):
        super().__init__(message)
        self.errorcode = errorcode


class _Node:
    def __init__(self, spin, name):
        self.spin, self.name = spin, name

    def writable(self):
        values, name = self.spin.values, self.name
        locked = (self.spin.streaming or self.spin.left_streaming) and name in _FIXED_WHILE_STREAMING
        locked |= name in ("LineMode", "LineSource") and values["LineSelector"] not in _SETTABLE_LINES[name]
        return name in values and not locked and values.get(_NEEDS_OFF.get(name), "Off") == "Off"

    def _store(self, value):
        self.spin.plugged_in()
        self.spin.insist(self.writable(), f"{self.name} is not writable now")
        selector = _SELECTED_BY.get(self.name)
        self.spin.values[(self.name, self.spin.values[selector]) if selector else self.name] = value

    def SetValue(self, value):
        self.spin.insist(type(value) is type(self.spin.values.get(self.name)), f"{self.name} is of another type")
        if self.name in _RANGES and not self.GetMin() <= value <= self.GetMax():
            raise SpinnakerException(f"{self.name} is out of range")
        self._store(value)

    def GetValue(self):
        return self.spin.values[self.name]

    def GetMin(self):
        return _RANGES[self.name][0]

    def GetMax(self):
        return _RANGES[self.name][1]

    def GetEntryByName(self, entry):
        return (
            SimpleNamespace(GetValue=lambda: _CHOICES[self.name].index(entry)) if entry in _CHOICES[self.name] else None
        )

    def SetIntValue(self, index):
        self._store(_CHOICES[self.name][index])

    def Execute(self):
        self.spin.plugged_in()
        if self.name == "AcquisitionStop":
            was_streaming, self.spin.left_streaming = self.spin.left_streaming, False
            if was_streaming:
                return
            raise SpinnakerException("AcquisitionStop is not writable")
        self.spin.insist(self.name == "TriggerSoftware", "no such command")
        self.spin.fire("Software")


class _Image:
    def __init__(self, spin, pixels, number):
        self._spin, self._pixels = spin, pixels
        self.GetFrameID, self.IsIncomplete = lambda: number, lambda: False

    def GetNDArray(self):
        return self._pixels

    def Release(self):
        self._pixels[:] = 0
        self._spin.held -= 1


class _Camera:
    def __init__(self, spin):
        self._spin = spin
        spin.references.add(self)

    def GetTLDeviceNodeMap(self):
        return SimpleNamespace(
            GetNode=lambda name: SimpleNamespace(GetValue=lambda: {"DeviceSerialNumber": "2101"}[name])
        )

    def Init(self):
        self._spin.plugged_in()
        self._spin.initialised = True

    def _nodes(self, stream):
        spin = self._spin
        spin.insist(spin.initialised, "the camera is not initialised")
        return SimpleNamespace(GetNode=lambda name: _Node(spin, name if name.startswith("Stream") == stream else None))

    def GetNodeMap(self):
        return self._nodes(False)

    def GetTLStreamNodeMap(self):
        return self._nodes(True)

    def BeginAcquisition(self):
        spin = self._spin
        wanted = {"TriggerMode": "On", "TriggerSelector": "FrameStart", "StreamBufferHandlingMode": "OldestFirst"}
        wanted |= {"AcquisitionMode": "Continuous", "GammaEnable": False, "TriggerOverlap": "ReadOut"}
        spin.insist(wanted.items() <= spin.values.items() and not spin.streaming, "acquisition is not set up")
        spin.streaming = True

    def GetNextImage(self, timeout_ms):
        spin = self._spin
        spin.plugged_in()
        spin.insist(spin.streaming and isinstance(timeout_ms, int), "not acquiring, or no timeout")
        if not spin.images:
            raise SpinnakerException("timeout", spin.SPINNAKER_ERR_TIMEOUT)
        spin.held += 1
        return spin.images.popleft()

    def EndAcquisition(self):
        if not self._spin.streaming:
            raise SpinnakerException("the camera is not started")
        self._spin.insist(not self._spin.held, "an image was not released")
        self._spin.streaming = False
        self._spin.images.clear()
        self._spin.plugged_in()

    def DeInit(self):
        self._spin.insist(not self._spin.streaming, "still acquiring")
        self._spin.initialised = False


class PySpin:
    """Stands in for the module. `picture` is what the camera sees."""

    SPINNAKER_ERR_TIMEOUT = -1011
    SpinnakerException = SpinnakerException
    CStringPtr = CBooleanPtr = CIntegerPtr = CFloatPtr = CEnumerationPtr = CCommandPtr = staticmethod(lambda node: node)
    IsWritable, IsReadable = staticmethod(_Node.writable), staticmethod(bool)

    def __init__(self):
        self.values = {name: own[0] for name, own in (_CHOICES | _RANGES).items()}
        self.values |= {"GammaEnable": True, "UserOutputValue": False, ("LineMode", "Line1"): "Output"}
        self.picture, self.images, self.references, self.violations = np.zeros((1, 1)), deque(), weakref.WeakSet(), []
        self.initialised = self.streaming = self.left_streaming = self.unplugged = False
        self.held = self.instances = self._lists = self._taken = 0
        self.System = self

    def insist(self, condition, complaint):
        if not condition:
            self.violations.append(complaint)
            raise SpinnakerException(complaint)

    def plugged_in(self):
        if self.unplugged:
            raise SpinnakerException("the camera has been removed")

    def GetInstance(self):
        if not os.environ.get("SPINNAKER_GENTL64_CTI", "").endswith(".cti"):
            raise SpinnakerException("could not load producer", -1012)
        self.instances += 1
        return self

    def GetCameras(self):
        def clear():
            self._lists -= 1

        self._lists += 1
        return SimpleNamespace(GetSize=lambda: int(not self.unplugged), GetByIndex=lambda _: _Camera(self), Clear=clear)

    def ReleaseInstance(self):
        self.insist(not (self.references or self._lists or self.initialised), "something still holds the camera")
        self.instances -= 1

    def fire(self, source):
        if self.streaming and source == self.values["TriggerSource"]:
            pixels = np.resize(self.picture, (self.values["Height"], self.values["Width"])).astype(np.uint8)
            self._taken += 1
            wide = self.values["PixelFormat"] == "Mono16"
            self.images.append(_Image(self, pixels * np.uint16(257) if wide else pixels, self._taken))

    def level(self, pin):
        values, line = self.values, f"Line{pin}"
        assert values["LineMode", line] == "Output"
        return values["UserOutputValue", values["LineSource", line]]
