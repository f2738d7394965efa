import re

import pytest
from machine import ROOT, free_port
from manual import blocks, run_script

import occam
from occam.host.agent.config import read_host_config
from occam.host.job.rules import parse_rules


@pytest.mark.slow
def test_the_usage_page_runs_from_top_to_bottom(tmp_path):
    script = f"{blocks('docs/usage.md', 'sh')}python - <<'END'\n{blocks('docs/usage.md', 'python')}END\n"
    # Sockets of its own, so that a rig which is running on this machine is left alone.
    script = script.replace("device run", "device run --listen ipc://rig").replace("tcp://127.0.0.1:5570", "ipc://rig")
    output = run_script(script.replace("host run", "host run --web '127.0.0.1:*'"), tmp_path)
    assert re.search(r"key, in cross-validation: found in 1[0-2] of 12 poses", output)
    seq, *_ = re.search(r"(?m)^(\d+) simulated/spanner unknown\nempty\n\['\w+', '\w+', '\w+'\]\n\Z", output).groups()
    assert int(seq) > 15


@pytest.mark.slow
def test_the_guide_runs_from_parts_to_a_robots_moves(tmp_path):
    script = f"PROJECT={ROOT}\n{blocks('docs/guide.md', 'sh')}".replace("5590", str(free_port()))
    script = script.replace("device run", "device run --listen ipc://rig").replace("job use", "job use --rig ipc://rig")
    output = run_script(script.replace("host run", "host run --rig ipc://rig --web '127.0.0.1:*'"), tmp_path)
    assert re.findall(r"(?m)^trays/00\d +(\w+)", output) == ["pass", "fail"] * 3
    assert len(re.findall(r"bracket \(object \d\) is faulty: 4\.\d mm missing", output)) == 3
    assert re.findall(r"(?m)^tray-\d: (.*)", output) == ["PASS"] * 3
    # The simulator drops the cam on the right of the table, which is the robot's positive y.
    grips = re.findall(r"grip at \(([\d.]+), (-?[\d.]+)\), 8\.\d mm up.*, (\d+)\)", output)
    assert [(abs(float(x) - 400) < 50, float(y) > 0) for x, y, _ in grips] == [(True, to == "300") for *_, to in grips]
    assert len(grips) == 6


@pytest.mark.slow
def test_the_python_page_runs_and_names_all_that_is_public(tmp_path):
    output = run_script(f"python - <<'END'\n{blocks('docs/python.md', 'python')}END\n", tmp_path).splitlines()
    assert output[0] == "False ['horse', 'mug', 'unknown']"
    assert output[1].endswith("from shadows> (480, 640) {}")
    assert output[2:] == ["True", "horse", "100.0", "['mug']"]
    assert (tmp_path / "heap.png").exists()
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in occam.__all__ if not re.search(rf"`(occam\.)?{name}\b", page)] == []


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


def test_the_example_rules_are_valid():
    assert parse_rules(blocks("docs/inspection.md", "toml")).expect[0].holes[1] == (5.8, 6.2)


def test_links_lead_to_files_and_headings():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    pages = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
    links = [(page, *link) for page in pages for link in re.findall(r"]\(([^)#]*)#?([^)]*)\)", page.read_text())]
    targets = [(page.parent / file if file else page, anchor) for page, file, anchor in links]
    assert len(targets) > 50
    assert [each for each in targets if not each[0].exists() or (each[1] and each[1] not in anchors(each[0]))] == []
