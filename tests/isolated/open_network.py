import re
import socket
import subprocess

from serving import seqs, serving
from web_client import ask

import occam
from occam.host.link import rigs
from occam.shared.link.keys import KeyPair


def test_beyond_loopback_the_page_needs_its_token(agent, tmp_path):
    with serving(tmp_path / "rig") as rig, agent(rig.endpoint, web="0.0.0.0:8000") as (_, address):
        token, page = re.fullmatch(r"http://.+:8000/\?token=(\w{32})", address)[1], "http://127.0.0.1:8000/"
        for path in ("", "api/rigs", "metrics", "app.js", "?token=wrong", f"api/rigs?token={token}"):
            assert ask(page + path)[0] == 401
        assert ask(f"{page}?token={token}")[0] == 200
        assert ask(f"{page}api/rigs", headers={"Authorization": f"Bearer {token}", "Host": "host.lan:8000"})[0] == 200
        assert (
            ask(f"{page}api/restore", "POST", headers={"Cookie": f"occam-8000={token}", "Origin": "http://a.example"})[
                0
            ]
            == 403
        )
    assert (tmp_path / "host/web.token").stat().st_mode & 0o077 == 0


def test_by_default_the_page_is_on_loopback_and_a_second_agent_finds_another_port(agent, tmp_path):
    with serving(tmp_path / "rig") as rig:
        with agent(rig.endpoint, web="") as (_, address):
            assert address == "http://127.0.0.1:5580/"
        with socket.create_server(("127.0.0.1", 5580)), agent(rig.endpoint, web="") as (_, address):
            assert ask(address)[0] == 200


def test_a_rig_whose_name_is_never_resolved_does_not_hold_up_another(tmp_path):
    (resolver := tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:8 attempts:1\n")
    subprocess.run(["mount", "--bind", resolver, "/etc/resolv.conf"], check=True)
    rigs.pair(tmp_path, "off", "off.example", KeyPair().public)
    with socket.socket(type=socket.SOCK_DGRAM) as deaf, serving(tmp_path / "rig", 3) as rig:
        deaf.bind(("127.0.0.1", 53))
        with occam.subscribe("off", rig.endpoint, state=tmp_path, timeout=5) as results:
            assert seqs(results, 3) == [1, 2, 3]
