import msgspec
import numpy as np
import pytest
from helpers import disc, photograph, ring
from serving import OBSERVATION

from occam import OccamError
from occam.host.link.results import Dater, results_in
from occam.shared import wire
from occam.shared.link import raw_stack
from occam.shared.link.protocol import MAX_BATCH_RESULTS, Entry, Reply

STACK = photograph(disc((6, 8), (4, 3), 2), [ring(2)])
REPLY = Reply(1, "rig", "e", [Entry(1, "a", OBSERVATION, None, 5, 6), Entry(2, "b", None, "no")], None, monotonic_ns=9)


def results(content):
    return results_in(wire.decode(content, Reply, 1, "it"), "rig", "", Dater(), 0, 0)


@pytest.mark.parametrize(
    ("content", "decode"),
    [(msgspec.msgpack.encode(REPLY), results), (raw_stack.pack(STACK), raw_stack.unpack)],
    ids=["reply", "stack"],
)
def test_damage_anywhere_is_a_clear_error_or_a_value(content, decode):
    random, refused = np.random.default_rng(0), 0
    for _ in range(3000):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(len(damaged), size=2)] = random.integers(256, size=2)
        try:
            decode(damaged[: random.choice([len(damaged), random.integers(len(damaged))], p=[0.9, 0.1])].tobytes())
        except OccamError:
            refused += 1
    assert 300 < refused < 3000


def test_a_stack_travels_without_loss():
    again = raw_stack.unpack(raw_stack.pack(STACK))
    assert (again.frames == STACK.frames).all()
    assert (again.ambient == STACK.ambient).all()
    assert (tuple(again.flashes), again.capture) == (STACK.flashes, STACK.capture)


@pytest.mark.parametrize(
    "change", [{"results": [Entry(1, "")] * (MAX_BATCH_RESULTS + 1)}, {"rig": "x" * 65}, {"stack_bytes": 1 << 40}]
)
def test_sizes_past_their_limits_are_refused(change):
    with pytest.raises(OccamError, match=next(iter(change))):
        results(msgspec.msgpack.encode(msgspec.structs.replace(REPLY, **change)))
