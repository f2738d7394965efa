import zipfile

import numpy as np
import pytest
from cell import agent_for, rig_in
from helpers import lines
from helpers import occam as command
from machine import until
from worktop import taught

import occam
from occam.host.agent.backup import back_up, note_files_in_use, restore
from occam.host.store.store import open_store


def stored(state):
    return [(each.seq, each.part, each.lost, each.job) for each in occam.read_results(state=state)]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A rig that is still running, and a backup that was taken after its second result."""
    folder = tmp_path_factory.mktemp("made")
    taught().save(folder / "job.occam")
    command("job", "add", "plates", folder / "job.occam", "--state", state := folder / "host")
    with rig_in(folder / "rig") as rig:
        with agent_for(state, rig):
            note_files_in_use(state, [folder / "job.occam"])
            (station := occam.Station(state=state)).use("plates")
            assert [station.trigger(part).verdict for part in "ab"] == ["PASS"] * 2
            until(lambda: len(stored(state)) == 2)
            command("host", "backup", folder / "plain.zip", "--state", state)
            back_up(state, folder / "whole.zip", observations=True)
            assert "stop it" in command("host", "restore", folder / "plain.zip", "--state", state, status=2).stderr
        yield folder, rig


def test_a_restored_host_has_its_answers_jobs_and_key_and_carries_on(made, tmp_path):
    folder, rig = made
    occam.Remote(rig.endpoint).trigger("c")
    said = command("host", "restore", folder / "plain.zip", "--state", tmp_path).stderr
    with agent_for(tmp_path, rig):
        until(lambda: len(stored(tmp_path)) == 3)
    assert stored(tmp_path) == [(1, "a", 0, "plates"), (2, "b", 0, "plates"), (3, "c", 0, "plates")]
    assert (tmp_path / "host.key").read_text() == (folder / "host/host.key").read_text()
    assert occam.load_model(said.splitlines()[0].partition(" is now ")[2]).labels == taught().labels
    assert {path.stat().st_mode & 0o77 for path in (folder / "plain.zip", tmp_path / "host.key")} == {0}
    assert (
        lines(command("results", "--json", "--state", tmp_path))[0]["software"] == command("--version").stdout.strip()
    )


def test_observations_are_kept_on_request_and_nothing_is_overwritten(made, tmp_path):
    def has_observation():
        with open_store(tmp_path, create=False) as store:
            return store.get(1).has_observation

    restore(made[0] / "whole.zip", tmp_path)
    with pytest.raises(occam.OccamError, match="--replace"):
        restore(made[0] / "plain.zip", tmp_path)
    assert has_observation()
    restore(made[0] / "plain.zip", tmp_path, replace=True)
    assert (has_observation(), len(stored(next(tmp_path.glob("replaced-*"))))) == (False, 2)


def test_a_cut_or_damaged_backup_is_refused_whole_or_else_restored_whole(made, tmp_path):
    def contents(state):
        return {path.relative_to(state): path.read_bytes() for path in state.rglob("*.*") if path.is_file()}

    content, random, refused = (made[0] / "plain.zip").read_bytes(), np.random.default_rng(0), 0
    restore(made[0] / "plain.zip", tmp_path / "sound")
    for trial, at in enumerate([*random.integers(len(content), size=30), *len(content) - random.integers(1, 600, 90)]):
        damaged = content[:at] + (bytes([content[at] ^ 0x55]) + content[at + 1 :]) * bool(trial % 4)
        (tmp_path / "damaged.zip").write_bytes(damaged)
        try:
            restore(tmp_path / "damaged.zip", state := tmp_path / str(trial))
            assert contents(state) == contents(tmp_path / "sound")
        except occam.OccamError:
            refused += 1
            assert {path.name for path in state.iterdir()} <= {"agent.lock"}
    assert refused > 60


@pytest.mark.parametrize("name", ["../outside", "jobs/../../outside", "/outside", "device.key"])
def test_a_backup_cannot_write_elsewhere(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as archive:
        archive.writestr(name, "x")
        archive.writestr("backup.json", f'{{"version": 1, "files": ["{name}"], "origins": {{}}}}')
    with pytest.raises(occam.OccamError, match="it holds"):
        restore(tmp_path / "odd.zip", tmp_path / "state")
