import socket

import pytest


@pytest.fixture(scope="session", autouse=True)
def _only_loopback():
    """These tests broadcast, listen everywhere and mount. test_isolated.py runs them where that reaches nothing."""
    assert not [name for _, name in socket.if_nameindex() if name != "lo"], "run these through test_isolated.py"
