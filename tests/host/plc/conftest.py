import pytest
from cell import agent_for, rig_in


@pytest.fixture
def cell(tmp_path, job_file):
    with (
        rig_in(tmp_path / "rig") as rig,
        agent_for(tmp_path / "host", rig, model=job_file, deadline_ms=5000) as host,
    ):
        host.rig = rig
        yield host
