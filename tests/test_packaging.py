import os
import shutil
import subprocess
import sys
import zipfile

from machine import ROOT

import occam

PARTS = ("shared", "device", "host")


def sources(folder):
    return sorted(path.relative_to(ROOT) for path in (ROOT / folder).rglob("*.*") if "__pycache__" not in path.parts)


def test_the_wheel_holds_every_source_file_under_occam_and_runs_from_elsewhere(tmp_path):
    shutil.copytree(ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "build", "dist", "__pycache__"))
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", tmp_path / "copy"], check=True)
    with zipfile.ZipFile(next((tmp_path / "copy/dist").iterdir())) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    mapped = {f"occam/{path}" for part in PARTS for path in sources(part)}
    assert packed == {*map(str, sources("occam")), *mapped}

    show = [sys.executable, "-c", "import occam.demo, occam.device.link.server as server; print(server.__file__)"]
    found = subprocess.check_output(show, cwd=tmp_path, env=os.environ | {"PYTHONPATH": "site"}, text=True)
    assert found.startswith(str(tmp_path / "site"))


def test_every_public_name_resolves():
    assert [getattr(occam, name).__name__ for name in occam.__all__] == occam.__all__
