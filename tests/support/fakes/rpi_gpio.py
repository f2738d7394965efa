"""RPi.GPIO, refusing what its documentation says that it refuses."""


class RpiGpio:
    BCM, OUT, IN, BOTH, PUD_DOWN, PUD_UP = 11, 0, 1, 33, 21, 22

    def __init__(self):
        self.levels, self._directions, self._callbacks, self._mode = {}, {}, {}, None

    def _require(self, pin, direction):
        if self._directions.get(pin) != direction:
            raise RuntimeError(f"The GPIO channel {pin} has not been set up for that")

    def setmode(self, mode):
        self._mode = mode

    def setup(self, pin, direction, pull_up_down=None, initial=None):
        if self._mode != self.BCM:
            raise RuntimeError("Please set pin numbering mode")
        assert pin not in self._directions, "the channel is already in use"
        assert (initial is None) == (direction == self.IN), "an output without an initial level may start either way"
        self._directions[pin], self.levels[pin] = direction, bool(initial) or pull_up_down == self.PUD_UP

    def output(self, pin, level):
        self._require(pin, self.OUT)
        self.levels[pin] = bool(level)

    def input(self, pin):
        self._require(pin, self.IN)
        return int(self.levels[pin])

    def add_event_detect(self, pin, edge, callback):
        self._require(pin, self.IN)
        assert edge == self.BOTH
        self._callbacks[pin] = callback

    def cleanup(self, pins):
        for pin in pins:
            del self._directions[pin]
            self._callbacks.pop(pin, None)

    def drive(self, pin, high):
        self.levels[pin] = high
        self._callbacks[pin](pin)
