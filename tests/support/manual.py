"""Runs the manual's code blocks."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from machine import ROOT


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def run_script(script, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "XDG_STATE_HOME": str(folder / "state")}
    with (folder / "output").open("w") as output:
        command = ["bash", "-ec", f"trap 'jobs -p | xargs -r kill' EXIT\n{script}"]
        options = {"cwd": folder, "env": environment, "stdin": subprocess.DEVNULL, "stdout": output}
        shell = subprocess.Popen(command, start_new_session=True, **options)
        try:
            assert shell.wait(600) == 0
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)
    return (folder / "output").read_text()
