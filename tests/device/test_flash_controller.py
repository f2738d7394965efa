import numpy as np
import pytest
from helpers import ring

from occam.device.flash_controller.controller import FlashController
from occam.device.flash_controller.lines import CLOCK, ENABLE, RESET
from occam.device.simulator.circuit import SimulatedCircuit


@pytest.mark.parametrize("seed", range(25))
def test_only_the_chosen_leds_ever_light_in_any_order_from_any_count(seed):
    random = np.random.default_rng(seed)
    rings = [ring(int(random.integers(2, 21)), 10.0 + index) for index in range(random.integers(1, 7))]
    circuit = SimulatedCircuit(rings, count=int(random.integers(16)))
    controller, chosen = FlashController(circuit, rings), []
    for which in random.integers(len(rings), size=30):
        led = int(random.integers(len(rings[which])))
        chosen.append(rings[which][led])
        with controller.lit(which, led):
            assert circuit.lit == chosen[-1]
        assert circuit.lit is None
    assert list(circuit.history) == chosen


def test_an_interruption_puts_the_led_out():
    circuit = SimulatedCircuit([ring()])
    with pytest.raises(KeyboardInterrupt), FlashController(circuit, [ring()]).lit(0, 2):
        raise KeyboardInterrupt
    assert circuit.lit is None


def test_the_circuit_counts_rising_edges_and_is_held_by_reset():
    leds = ring()
    circuit = SimulatedCircuit([leds])
    circuit.set(ENABLE, True)
    for level in (True, True, False, True, False):
        circuit.set(CLOCK, level)
    assert list(circuit.history) == leds[:3]
    circuit.set(RESET, False)
    circuit.set(CLOCK, True)
    assert circuit.lit == leds[0]
    with pytest.raises(KeyError):
        circuit.set("ring0", True)
