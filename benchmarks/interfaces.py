"""Each feature through each way of calling it, on a tiny picture, a usual one, and one of ten times the pixels."""

import itertools
import re
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import numpy as np
from link import simulated, taught
from measure import OCCAM, command_cost, milliseconds, table

import occam
from occam.host.job.answer import Answer
from occam.host.models.findings import SceneObject
from occam.host.store.store import open_store
from occam.shared.compute.processes import running

_SIZES = [(64, 48), (640, 480), (2024, 1518)]
_ANSWERS = 1_000_000


def _command(*arguments: object) -> str:
    return f"{np.median([command_cost(*arguments)[0] for _ in range(3)]):.2f} s"


def _call(work: Callable[[], object], repeats: int = 5) -> str:
    return f"{milliseconds(work, repeats=repeats)[0]:.3g} ms"


def _on_files(folder: Path, job: Path) -> Iterator[list[str]]:
    classifier, detector = folder / "all.occam", folder / "mug.occam"
    command_cost("train", "classifier", folder / "data", "-o", classifier)
    command_cost("train", "detector", folder / "data", "-o", detector)
    paths = [folder / f"stacks/{width}/stack" for width, _ in _SIZES]
    commands = {
        "contours": ["-o", folder / "a.png"],
        "observe": ["-o", folder / "a.obs"],
        "run": [job],
        "classify": [classifier],
        "detect": [detector],
    }
    for name, options in commands.items():
        cold = command_cost(name, *options, paths[1], NUMBA_CACHE_DIR=str(folder / f"cache-{name}"))[0]
        yield [f"`occam {name}`", *(_command(name, *options, path) for path in paths), f"{cold:.0f} s"]
    stacks = list(map(occam.read_stack, paths))
    sent = [occam.observe(stack).to_bytes() for stack in stacks]
    classify, detect = occam.load_model(classifier).classify, occam.load_model(detector).detect
    run_job = occam.load_model(job).run
    calls = {
        "`read_stack`": (occam.read_stack, paths),
        "`find_contours`": (occam.find_contours, stacks),
        "`observe`": (occam.observe, stacks),
        "Decoding, and `run`": (lambda content: run_job(occam.Observation.from_bytes(content)), sent),
        "Decoding, and `classify`": (lambda content: classify(occam.Observation.from_bytes(content)), sent),
        "Decoding, and `detect`": (lambda content: detect(occam.Observation.from_bytes(content)), sent),
    }
    for name, (work, inputs) in calls.items():
        yield [name, *(_call(partial(work, each)) for each in inputs), ""]


def _said(process: subprocess.Popen[str], pattern: str) -> str:
    return next(found[1] for line in process.stderr if (found := re.search(pattern, line)))


def _fetch(url: str, body: bytes | None = None) -> bytes:
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return reply.read()


def _live(state: Path, stacks: Path, *models: Path) -> dict[str, str]:
    options = [part for model in models for part in ("--model", model)]
    said = {"stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with running(
        *OCCAM, "device", "run", "--replay", stacks, "--listen", "127.0.0.1:*", "--state", state, **said
    ) as rig:
        endpoint = _said(rig, r"listening on (\S+)")
        with running(
            *OCCAM, "host", "run", "--rig", endpoint, "--web", "127.0.0.1:*", "--state", state, *options, **said
        ) as host:
            api, remote, body = (
                _said(host, r"page is at (\S+)") + "api",
                occam.Remote(endpoint),
                f'{{"rig": "{endpoint}"}}'.encode(),
            )
            return {
                "`occam rig trigger`": _command("rig", "trigger", endpoint),
                "`Remote.trigger`": _call(remote.trigger),
                "`Remote.stack`": _call(remote.stack, 3),
                "Page: the newest result": _call(partial(_fetch, f"{api}/live?rig={endpoint}")),
                "Page: raw frames": _call(partial(_fetch, f"{api}/frames", body), 3),
            }


def _backup(state: Path) -> Iterator[list[str]]:
    """Answers go on being stored meanwhile, as by an agent."""
    file, longest = state.with_suffix(".zip"), 0.0
    with open_store(state, create=False) as store, ThreadPoolExecutor() as pool:
        backup, seq = pool.submit(command_cost, "host", "backup", file, "--state", state), itertools.count()
        while not wait([backup], 0.05).done:
            started = time.perf_counter()
            store.add([(Answer("rig0", "later", next(seq), "camera"), None)], {}, 0)
            longest = max(longest, time.perf_counter() - started)
    yield ["`occam host backup`", f"{backup.result()[0]:.1f} s", ""]
    yield ["The longest that storing an answer took meanwhile", f"{1000 * longest:.0f} ms", ""]
    restoring = command_cost("host", "restore", file, "--state", state.with_name("restored"))[0]
    yield ["`occam host restore`", f"{restoring:.1f} s", ""]


def _history(state: Path) -> Iterator[list[str]]:
    now = time.time_ns()
    with open_store(state, create=True) as store:
        for first in range(0, _ANSWERS, 50_000):
            answers = []
            for seq in range(first, first + 50_000):
                found = SceneObject("rare" if seq % 9973 == 0 else f"class{seq % 7}", 0.9, (1, 2, 3, 4), (2, 4))
                when = now - (_ANSWERS - seq) * 10**8
                answers.append(
                    (Answer(f"rig{seq % 5}", "e", seq, "camera", when, found.label, 0.9, True, [found]), None)
                )
            store.add(answers, {}, 0)
    command = *OCCAM, "host", "run", "--rig", f"ipc://{state}/none", "--web", "127.0.0.1:*", "--state", state
    with running(*command, stderr=subprocess.PIPE) as host:
        history = _said(host, r"page is at (\S+)") + "api/history"
        for name, query in {
            "all": "",
            "one rig and label": "rig=rig3&label=class2",
            "a rare label": "label=rare",
        }.items():
            yield [
                f"History's page and counts: {name}",
                *(_call(partial(_fetch, f"{history}{part}?{query}")) for part in ("", "/counts")),
            ]
    yield ["`occam results --label rare`", _command("results", "--state", state, "--label", "rare"), ""]
    for form in ("--json", "--csv"):
        yield [f"`occam results {form}`", f"{command_cost('results', '--state', state, form)[0]:.1f} s", ""]
    yield from _backup(state)


def run(_: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        models = [taught(folder)]
        for width, height in _SIZES:
            occam.write_stack(simulated(width, height), folder / f"stacks/{width}/stack")
        live = [_live(folder / f"state{width}", folder / f"stacks/{width}", *models) for width, _ in _SIZES]
        rows = [*_on_files(folder, *models), *([name, *(each[name] for each in live), ""] for name in live[0])]
        table("By size", ["", *(f"{width}x{height}" for width, height in _SIZES), "First run"], rows)
        teaching = command_cost("teach", folder / "data", "--label", "mug", "--state", folder)[0]
        table(
            "Others",
            ["", "Time"],
            [["`occam --help`", _command("--help")], ["`occam teach`, five classes", f"{teaching:.0f} s"]],
        )
        table("A million stored answers", ["", "Time", "Counts"], _history(folder / "million"))
