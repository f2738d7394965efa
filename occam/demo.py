"""The demo: train on simulated captures, then run a device and a host agent as a user would."""

import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from occam.device.simulator.hardware import simulate
from occam.device.simulator.rig import TOUCHING
from occam.device.simulator.shapes import KINDS
from occam.host.job.job import Job
from occam.host.job.training import train_job
from occam.host.models.findings import EMPTY
from occam.host.teaching.library import DEFAULT, JobLibrary
from occam.shared.compute.processes import running
from occam.shared.compute.workers import Progress, in_parallel
from occam.shared.errors import OccamError
from occam.shared.io.files import write_atomically
from occam.shared.io.samples import OBSERVATION_SUFFIX
from occam.shared.observation.observation import Observation
from occam.shared.observation.observer import observe

# -P keeps a folder named occam in the working directory from standing in for the package.
_OCCAM = sys.executable, "-P", "-m", "occam"
_SHOWINGS = 12
_TRAINING_SEED, _WATCHING_SEED = 1, 2
_RATE = 2


def _train(data: Path, progress: Progress) -> Job:
    """What was shown is kept in `data`, for the page to show."""

    def show(kinds: list[str], times: int) -> list[Observation]:
        seeds = [(_TRAINING_SEED, index, *"".join(kinds).encode()) for index in range(times)]
        return list(in_parallel(lambda seed: observe(simulate(*kinds, seed=seed)), seeds))

    progress(f"showing the simulated rig {_SHOWINGS} each of: {', '.join(KINDS)}")
    seen, bare = {kind: show([kind], _SHOWINGS) for kind in KINDS}, show([], 2)
    for label, observations in (seen | {EMPTY: bare}).items():
        for index, observation in enumerate(observations):
            write_atomically(data / label / f"shown-{index:02}{OBSERVATION_SUFFIX}", observation.to_bytes())
    return train_job(data, progress=progress)


def run_demo(count: int | None, *, as_json: bool, web: str | None, progress: Progress) -> None:
    """Train in a temporary folder, and run a device and an agent until `count` answers or Ctrl-C."""
    with tempfile.TemporaryDirectory(prefix="occam-demo-") as scratch:
        folder = Path(scratch)
        host_options = [*(["--count", str(count)] if count else []), *(["--json"] if as_json else [])]
        host_options += ["--web", web] if web else []
        JobLibrary(folder).get(DEFAULT).models.publish(_train(folder / "data", progress))

        device_options = ["--listen", "tcp://127.0.0.1:*", "--seed", str(_WATCHING_SEED), "--rate", str(_RATE)]
        device_options += ["--set", f"capture.scene={TOUCHING}"]
        with running(
            *_OCCAM, "device", "run", "--simulate", "--state", folder, *device_options, stderr=subprocess.PIPE
        ) as rig:
            assert rig.stderr is not None
            said = ""
            while not (endpoint := re.search(r"listening on (\S+)", said)):
                if not (line := rig.stderr.readline()):
                    raise OccamError(f"the simulated rig did not start: {said}")
                said += line
            threading.Thread(target=sys.stderr.writelines, args=(rig.stderr,), daemon=True).start()
            progress(f"the rig at {endpoint[1]} now sees new scenes; `source` says what is really there")
            progress("the key was never taught, so it is unknown. Ctrl-C stops.")
            with running(*_OCCAM, "host", "run", "--rig", endpoint[1], "--state", folder, *host_options) as agent:
                if agent.wait():
                    raise OccamError(f"the host agent stopped with status {agent.returncode}")
