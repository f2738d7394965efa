import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from machine import ROOT

from occam.host.agent.config import read_host_config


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


def test_the_usage_page_runs_from_top_to_bottom(tmp_path):
    script = f"{blocks('docs/usage.md', 'sh')}python - <<'END'\n{blocks('docs/usage.md', 'python')}END\n"
    # Sockets of its own, so that a rig which is running on this machine is left alone.
    script = script.replace("device run", "device run --listen ipc://rig").replace("tcp://127.0.0.1:5570", "ipc://rig")
    output = run_script(script.replace("host run", "host run --web '127.0.0.1:*'"), tmp_path)
    assert "key, in cross-validation: found in 1" in output
    assert "\nTrue ['mug']\nmug\n[Detection(label='mug'" in output
    assert output.endswith("(480, 640)\n")


def test_the_readme_and_the_bring_up_commands_run(tmp_path):
    script = blocks("README.md", "sh") + blocks("docs/hardware.md", "sh")
    script = re.sub(r"(?m)^(make|occam device run) .*", "", script)
    output = run_script(
        script.replace("> rig.toml", "| sed 's/aravis/simulated/; s/^rate = 5/rate = 0.1/' > rig.toml"), tmp_path
    )
    assert (tmp_path / "contours.png").exists()
    assert "ring 1 LED 1: 0 degrees" in output


def test_the_example_host_file_is_valid(tmp_path):
    (tmp_path / "host.toml").write_text(blocks("docs/host.md", "toml"))
    assert read_host_config(tmp_path / "host.toml").rig[0].model[0].file == str(tmp_path / "bracket.occam")


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    targets = [page.parent / link for page in pages for link in re.findall(r"]\(([^)#]+)", page.read_text())]
    assert targets
    assert [target for target in targets if not target.exists()] == []
