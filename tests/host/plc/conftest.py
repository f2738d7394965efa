import pytest
from cell import agent_for, rig_in
from worktop import taught


@pytest.fixture
def cell(tmp_path):
    taught().save(tmp_path / "parts.occam")
    with (
        rig_in(tmp_path / "rig") as rig,
        agent_for(tmp_path / "host", rig, model=tmp_path / "parts.occam", deadline_ms=5000) as host,
    ):
        host.rig = rig
        yield host
