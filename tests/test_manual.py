import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from machine import ROOT


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def test_the_usage_page_runs_from_top_to_bottom(tmp_path):
    script = f"{blocks('docs/usage.md', 'sh')}python - <<'END'\n{blocks('docs/usage.md', 'python')}END\n"
    # A socket of its own, so that a rig which is running on this machine is left alone.
    script = script.replace("device run", "device run --listen ipc://rig").replace("tcp://127.0.0.1:5570", "ipc://rig")
    script = script.replace("host run", "host run --web off")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "XDG_STATE_HOME": str(tmp_path / "state")}
    with (tmp_path / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", f"trap 'kill $(jobs -p)' EXIT\n{script}"],
            cwd=tmp_path,
            env=environment,
            stdout=output,
            start_new_session=True,
        )
        try:
            assert shell.wait(400) == 0
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)
    assert "\nmug\n[Detection(label='mug'" in (tmp_path / "output").read_text()


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    targets = [page.parent / link for page in pages for link in re.findall(r"]\(([^)#]+)", page.read_text())]
    assert targets
    assert [target for target in targets if not target.exists()] == []
