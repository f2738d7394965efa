"""Follows a rig with pyzmq and msgpack alone, as a client in any language could. See docs/protocol.md.

python examples/plain_client.py tcp://127.0.0.1:5570
"""

import struct
import sys
from collections.abc import Iterator
from typing import Any

import msgpack
import zmq

STEPS = [(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)]


def contour_points(channel: dict[str, Any]) -> Iterator[tuple[int, int]]:
    codes = (code for byte in channel["steps"] for code in divmod(byte, 16))
    chains = zip(
        struct.iter_unpack("<HH", channel["origins"]), struct.iter_unpack("<I", channel["lengths"]), strict=True
    )
    for (x, y), (length,) in chains:
        yield x, y
        for _ in range(length - 1):
            dx, dy = STEPS[next(codes)]
            x, y = x + dx, y + dy
            yield x, y


def results(endpoint: str) -> Iterator[dict[str, Any]]:
    after = None
    while True:
        # A request that goes unanswered is dropped with its socket, and asked again on a new one.
        with zmq.Context.instance().socket(zmq.DEALER) as socket:
            socket.linger = 0
            socket.connect(endpoint)
            while True:
                socket.send(msgpack.packb({"type": "fetch", "version": 1, "after": after, "wait_ms": 1000}))
                if not socket.poll(3000):
                    break
                reply = msgpack.unpackb(socket.recv())
                if reply["refusal"]:
                    sys.exit(reply["refusal"])
                for result in reply["results"]:
                    yield result
                    after = {"epoch": reply["epoch"], "seq": result["seq"]}


for result in results(sys.argv[1]):
    summary = result["error"]
    if result["observation"]:
        points = list(contour_points(msgpack.unpackb(result["observation"])["channels"]["contours"]))
        middle = [round(sum(axis) / len(points)) for axis in zip(*points, strict=True)]
        summary = f"{len(points)} contour points about {middle}"
    print(f"{result['seq']} {result['source']}: {summary}", flush=True)
