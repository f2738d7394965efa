"""A rig behind a real NAT router, over a link with delay, loss and little room, whose address changes."""

import fcntl
import os
import queue
import random
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from cell import agent_for, rig_in, scenes
from machine import program, until
from serving import dialling

import occam
from occam.host.store.store import open_store
from occam.host.store.tags import Filter
from occam.shared.link.protocol import VERSION, AskStatus
from occam.shared.stack import Capture

# Addresses for documentation, in namespaces that lead nowhere.
HOST, ROUTER, LATER = "198.51.100.1", "198.51.100.2", "198.51.100.3"
DELAY_S, LOSS, BYTES_A_SECOND, QUEUE_S = 0.3, 0.02, 32_000, 1.0
IN_AN_HOUR = 360


def ip(*commands, inside=None):
    subprocess.run(
        [program("ip"), *["-n", inside] * bool(inside), "-batch", "-"], input="\n".join(commands), text=True, check=True
    )


class Air:
    """Carries packets between two tunnels, with `DELAY_S` each way. It counts their bytes."""

    def __init__(self, *names):
        self.cut, self.bytes = False, 0
        ends = [os.open("/dev/net/tun", os.O_RDWR) for _ in names]
        for end, name in zip(ends, names, strict=True):
            fcntl.ioctl(end, 0x400454CA, struct.pack("16sH22x", name.encode(), 0x1001))  # TUNSETIFF, a bare tunnel.
        for seed, (source, target) in enumerate((ends, ends[::-1])):
            flying = queue.SimpleQueue()
            threading.Thread(target=self._take, args=(source, flying, random.Random(seed)), daemon=True).start()
            threading.Thread(target=self._give, args=(flying, target), daemon=True).start()

    def _take(self, source, flying, chance):
        free_at = 0
        while packet := os.read(source, 65536):
            now = time.monotonic()
            if not self.cut and free_at < now + QUEUE_S:
                free_at, self.bytes = max(free_at, now) + len(packet) / BYTES_A_SECOND, self.bytes + len(packet)
                if chance.random() > LOSS:
                    flying.put((free_at + DELAY_S, packet))

    def _give(self, flying, target):
        for due, packet in iter(flying.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            with suppress(OSError):
                os.write(target, packet)


@pytest.fixture
def air():
    subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
    air = Air("radio", "tower")
    ip("netns add rig", "netns add router", "link set radio netns rig", "link set tower netns router")
    ip("link add wire type veth peer name outside netns router", f"address add {HOST}/24 dev wire", "link set wire up")
    ip(
        "link set lo up",
        "address add 10.0.0.2/24 dev radio",
        "link set radio up",
        "route add default dev radio",
        inside="rig",
    )
    ip(
        "address add 10.0.0.1/24 dev tower",
        "link set tower up",
        f"address add {ROUTER}/24 dev outside",
        "link set outside up",
        inside="router",
    )
    rule = "table ip nat { chain out { type nat hook postrouting priority srcnat; oifname outside masquerade; }; }"
    script = f"echo 1 >/proc/sys/net/ipv4/ip_forward && {program('nft')} '{rule}'"
    subprocess.run([program("ip"), "netns", "exec", "router", "sh", "-c", script], check=True)
    return air


def behind_the_router(work):
    """A namespace belongs to a thread, and to the threads that it starts."""

    def inside():
        with open("/run/netns/rig") as namespace:  # noqa: PTH123
            os.setns(namespace.fileno(), os.CLONE_NEWNET)
        return work()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(inside).result()


def callers():
    listed = subprocess.run([program("ss"), "-Htn", "src", HOST], capture_output=True, text=True, check=True).stdout
    return {line.split()[-1].rpartition(":")[0] for line in listed.splitlines()}


def test_every_result_arrives_once_and_commands_work_through_a_new_address_and_an_hours_outage(air, tmp_path, job_file):
    host, card = tmp_path / "host", tmp_path / "rig"
    dials, remote = dialling(host, card, HOST), occam.Remote("far", state=host)
    with ExitStack() as stack:
        rig = behind_the_router(lambda: stack.enter_context(rig_in(card, dial=dials)))
        agent = stack.enter_context(agent_for(host, "far", model=job_file, alarm_after_s=15)).agent
        stats, book = agent.stats["far"], agent.lookout.book
        assert callers() == {ROUTER}
        until(lambda: agent.lookout.watches["far"].status)
        before = air.bytes
        time.sleep(60)
        idle, before = air.bytes - before, air.bytes
        assert [agent.station("far").trigger(f"p{n}", within_s=30).verdict for n in range(3)] == ["PASS"] * 3
        until(lambda: stats.results == 3)
        print(f"\nidle {idle * 1440 / 1e6:.1f} MB a day; {(air.bytes - before) / 3000:.1f} KB for a machine's trigger")
        assert idle < 15_000

        ip(f"address del {ROUTER}/24 dev outside", f"address add {LATER}/24 dev outside", inside="router")
        began = time.monotonic()
        assert remote.ask(AskStatus(VERSION), 120).status.results == 3
        print(f"back after {time.monotonic() - began:.0f} s, from a new address")
        assert LATER in callers()
        assert remote.trigger("p3").part == "p3"
        until(lambda: stats.results == 4 and not book.raised, 120)

        air.cut, observation = True, occam.observe(scenes()["good"]).to_bytes()
        until(lambda: book.find("far", "silent"), 120)
        assert agent.station("far").trigger("never").verdict == "ERROR"
        for ago in reversed(range(IN_AN_HOUR)):
            when = Capture(
                utc_ns=time.time_ns() - ago * 10**10, monotonic_ns=max(time.monotonic_ns() - ago * 10**10, 1)
            )
            rig.spool.append("good", when, observation=observation)
        air.cut, before, began = False, air.bytes, time.monotonic()
        until(lambda: stats.subscriber.pace.is_thin, 200)
        asked = time.monotonic()
        assert (remote.status().problems, stats.subscriber.backlog > 0) == ([], True)
        print(f"a command took {time.monotonic() - asked:.1f} s beside the backlog")
        until(lambda: stats.results == 4 + IN_AN_HOUR and not book.raised, 600)
        print(
            f"caught up in {time.monotonic() - began:.0f} s, at {(air.bytes - before) / IN_AN_HOUR / 1000:.1f} KB each"
        )
        assert [(each.kind, each.raised) for each in book.since(0)][-2:] == [("silent", True), ("silent", False)]
    with open_store(host, create=False) as store:
        stored = list(store.stored(Filter()))
        previews = [bool(occam.Observation.from_bytes(store.observation(each.id)).preview) for each in stored]
    assert [(each.answer.seq, each.answer.lost, each.answer.passed) for each in stored] == [
        (seq, 0, True) for seq in range(1, 5 + IN_AN_HOUR)
    ]
    assert (all(previews[:4]), sum(previews) < IN_AN_HOUR / 2) == (True, True)
