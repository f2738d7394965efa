"""Pins on a GenICam camera's own port, as in the paper. Pin 2 is its Line2."""

from collections.abc import Mapping

from occam.device.capture.backends.genicam import NodeMap


class CameraPins:
    """`Pins` on a camera's general-purpose lines, each driven by the user output of the same number."""

    def __init__(self, features: NodeMap, levels: Mapping[int, bool]) -> None:
        self._features = features
        for pin, high in levels.items():
            self.write(pin, high)
            features.set("LineSelector", f"Line{pin}")
            # A line that can only be an output has no mode to set.
            if features.writable("LineMode"):
                features.set("LineMode", "Output")
            features.set("LineSource", f"UserOutput{pin}")

    def write(self, pin: int, high: bool) -> None:
        """Set the pin's user output."""
        self._features.set("UserOutputSelector", f"UserOutput{pin}")
        self._features.set("UserOutputValue", high)

    def close(self) -> None:
        """Do nothing: the camera keeps its levels, and is closed by its owner."""
