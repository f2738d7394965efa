"""Runs `occam` in a process forked from one that has its libraries loaded, which saves a second a command."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["forked", "preloaded"])


def _run(arguments, environment, folder, outputs):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, name in enumerate(("stdout", "stderr"), 1):
        os.dup2(os.open(Path(outputs, name), os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["occam", *arguments]
    from occam.cli import main

    main()


def run(arguments):
    with tempfile.TemporaryDirectory() as outputs:
        process = _CONTEXT.Process(target=_run, args=(arguments, dict(os.environ), Path.cwd(), outputs))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        texts = [Path(outputs, name).read_text() for name in ("stdout", "stderr")]
    return subprocess.CompletedProcess(arguments, process.exitcode, *texts)
