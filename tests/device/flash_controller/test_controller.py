import time

import numpy as np
import pytest
from helpers import ring
from machine import until
from rigs import wired

from occam.device.flash_controller.controller import FlashController, OverlongPulseError
from occam.device.flash_controller.lines import Lines
from occam.device.simulator.circuit import SimulatedCircuit

WIRINGS = ["counter", "two-wire", "direct"]


def controlled(config, count=None):
    circuit = SimulatedCircuit(config, count=config.flash.counter_states - 1 if count is None else count)
    return FlashController(Lines(circuit.claim, config.pins, config.active_low), config.rings, config.flash), circuit


@pytest.mark.parametrize("wiring", ["counter", "direct"])
@pytest.mark.parametrize("seed", range(12))
def test_only_the_chosen_leds_ever_light_in_any_order_from_any_count_at_any_polarity(wiring, seed):
    random = np.random.default_rng(seed)
    rings = [ring(int(random.integers(2, 21)), 10.0 + index) for index in range(random.integers(1, 7))]
    low = [line for line in (["leds"] if wiring == "direct" else ["clock", "reset", "enable"]) if random.random() < 0.5]
    controller, circuit = controlled(wired(wiring, rings, counter_states=32, active_low=low), int(random.integers(32)))
    chosen = []
    with controller.burst():
        for which in random.integers(len(rings), size=30):
            led = int(random.integers(len(rings[which])))
            chosen.append(rings[which][led])
            with controller.lit(which, led):
                assert circuit.lit == chosen[-1]
            assert circuit.lit is None
    assert list(circuit.history) == chosen


@pytest.mark.parametrize("wiring", WIRINGS)
def test_an_interruption_puts_the_led_out(wiring):
    controller, circuit = controlled(wired(wiring, [ring()]))
    with pytest.raises(KeyboardInterrupt), controller.burst(), controller.lit(0, 2):
        raise KeyboardInterrupt
    assert (circuit.lit, ring()[2] in circuit.history) == (None, True)


@pytest.mark.parametrize("wiring", WIRINGS)
def test_an_led_whose_frame_never_comes_is_put_out_and_the_frame_refused(wiring):
    controller, circuit = controlled(wired(wiring, [ring()], max_pulse_ms=40))
    with pytest.raises(OverlongPulseError, match="max_pulse_ms"), controller.burst(), controller.lit(0, 1):
        until(lambda: circuit.lit is None)


def test_the_leds_rest_for_their_duty_cycle():
    controller, _ = controlled(wired("direct", [ring()], max_duty=0.1))
    started = time.monotonic()
    with controller.burst(), controller.lit(0, 0):
        time.sleep(0.02)
    with controller.burst():
        assert time.monotonic() - started >= 0.2


def test_no_led_lights_outside_the_limits_of_a_burst():
    controller, circuit = controlled(wired("direct", [ring()]))
    with pytest.raises(RuntimeError), controller.lit(0, 0):
        pass
    assert not circuit.history
