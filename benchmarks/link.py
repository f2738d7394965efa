"""From the LEDs to a stored answer: the sequencer's share, bytes on the wire, latency, and many rigs."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from measure import OCCAM, command_cost, table
from msgspec.structs import replace

import occam
from occam.device.capture.rig import Rig
from occam.device.capture.sequencer import FrameBuffer
from occam.device.settings import CaptureSettings
from occam.device.simulator.hardware import SimulatedHardware, capture_scene
from occam.device.simulator.rig import simulated_config
from occam.device.simulator.scenes import make_scene
from occam.shared.compute.processes import running
from occam.shared.observation.settings import ObserveSettings
from occam.shared.settings import changed

_EXPOSURE_S, _PIXELS_A_SECOND = 0.004, 226 * 1440 * 1080
_SETTLING_S, _MEASURED_S = 6, 12


def simulated(width: int, height: int) -> occam.Stack:
    random = np.random.default_rng(width)
    return capture_scene(make_scene(["mug", "horse"], random, (height, width)).layered, random)


def taught(folder: Path) -> Path:
    """A job of five kinds, whose samples stay in `data`."""
    for kind in ("mug", "horse", "car", "bottle", "spanner"):
        command_cost("simulate", folder / "data" / kind, kind)
    command_cost("train", "job", folder / "data", "-o", folder / "job.occam")
    return folder / "job.occam"


def _sequencer(width: int, height: int) -> list[str]:
    stack, frame_s, in_camera = simulated(width, height), _EXPOSURE_S + width * height / _PIXELS_A_SECOND, []
    pictures = dict(zip(stack.flashes, stack.frames, strict=True)) | {None: stack.dark}

    def view(flash: occam.Flash | None, _: float) -> np.ndarray:
        started = time.perf_counter()
        time.sleep(frame_s)
        in_camera.append(time.perf_counter() - started)
        return pictures[flash]

    config, buffer, shares = simulated_config(), FrameBuffer(), []
    rig = Rig(replace(config, flash=replace(config.flash, max_duty=1)), SimulatedHardware(config, view))
    for _ in range(21):
        in_camera.clear()
        started = time.perf_counter()
        rig.capture(CaptureSettings(exposure_us=1e6 * _EXPOSURE_S), buffer)
        shares.append((time.perf_counter() - started) / sum(in_camera) - 1)
    return [f"{width}x{height}", f"{len(in_camera)} of {1000 * frame_s:.1f} ms", f"{np.median(shares):.1%}"]


def _bytes(name: str, stacks: Sequence[occam.Stack]) -> list[str]:
    jpeg = np.mean([len(cv2.imencode(".jpg", stack.picture, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]) for stack in stacks])
    row = [f"{name}, {stacks[0].shape[1]}x{stacks[0].shape[0]}", f"{jpeg / 1000:.0f} KB"]
    for changes in ([], ["features.count=0"], ["features.count=0", "preview=0"]):
        size = np.mean([len(occam.observe(stack, changed(ObserveSettings(), changes)).to_bytes()) for stack in stacks])
        row.append(f"{size / 1000:.1f} KB: {jpeg / size:.1f}x")
    return row


def _stream(rigs: int, models: Sequence[Path]) -> Iterator[str]:
    options = [part for model in models for part in ("--model", model)]
    with (
        tempfile.TemporaryDirectory() as state,
        running(
            sys.executable, Path(__file__).with_name("stand_ins.py"), state, rigs, stdout=subprocess.PIPE
        ) as source,
    ):
        source.stdout.readline()
        command = *OCCAM, "host", "run", "--state", state, "--web", "127.0.0.1:*", "--json", *options
        with running(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as agent:
            agent.stdout.readline()
            start, delays = time.time() + _SETTLING_S, []
            for line in agent.stdout:
                if (now := time.time()) > start + _MEASURED_S:
                    break
                if now > start:
                    delays.append(1000 * now - json.loads(line)["utc_ns"] / 1e6)
    yield from (str(rigs), "a job" if models else "none", f"{len(delays) / _MEASURED_S:.0f}")
    yield from (f"{delay:.0f} ms" for delay in np.percentile(delays, (50, 95)))


def run(data: Path) -> None:
    table("The sequencer", ["Size", "Frames", "Added"], [_sequencer(640, 480), _sequencer(1440, 1080)])
    rendered = [occam.read_stack(path.parent) for path in sorted((data / "stacks/rendered").glob("*/stack.toml"))]
    scenes = [("rendered", rendered), ("simulated", [simulated(640, 480)]), ("simulated", [simulated(1440, 1080)])]
    table(
        "Bytes",
        ["Scene", "JPEG", "Whole observation", "As a job's agent gets it", "With `preview=0`"],
        [_bytes(*each) for each in scenes],
    )
    with tempfile.TemporaryDirectory() as folder:
        models = [taught(Path(folder))]
        heading = ["Rigs", "Models", "Stored a second", "Median latency", "95th percentile"]
        table("One agent", heading, [_stream(1, models), _stream(50, []), _stream(25, models), _stream(50, models)])
