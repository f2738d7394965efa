"""A rig's spool and server in this process, with results that tests add by hand."""

import itertools
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np

import occam
from occam.device.config import DialConfig, RigConfig, SpoolConfig
from occam.device.link.authorized_keys import AuthorizedKeys
from occam.device.link.server import Server
from occam.device.link.spool import Spool
from occam.device.runtime.commands import CommandHandler
from occam.device.runtime.health import RecentLog
from occam.host.agent.agent import open_agent
from occam.host.agent.config import FollowedRig, HostConfig
from occam.host.link import rigs
from occam.shared.link.keys import HOST_KEY, KeyPair
from occam.shared.stack import Capture

ANY_PORT = "tcp://127.0.0.1:*"
# Named by its interface, loopback counts as a network and needs keys, yet reaches nothing.
WITH_KEYS = "tcp://lo:*"
OBSERVATION = occam.observe(np.eye(8, dtype=np.uint8)).to_bytes()


def fill(spool, count, observation=OBSERVATION, wrong_by_s=0):
    for _ in range(count):
        when = Capture(utc_ns=time.time_ns() + wrong_by_s * 10**9, monotonic_ns=time.monotonic_ns())
        spool.append("scene", when, observation=observation)
    return spool


@contextmanager
def serving(state, count=0, endpoint=ANY_PORT, name="rig", dial=()):
    authorized_keys = AuthorizedKeys(state)
    with (
        closing(Spool(state / "spool.sqlite", SpoolConfig())) as spool,
        Server(
            fill(spool, count),
            endpoint,
            name,
            authorized_keys,
            CommandHandler(spool, RecentLog(), state, RigConfig()),
            dial,
        ) as server,
    ):
        yield SimpleNamespace(spool=spool, endpoint=server.endpoint, authorized_keys=authorized_keys)


def dialling(host, card, address, name="far"):
    """Pair a host with a rig that dials it, and give that rig's `dial` tables."""
    card.mkdir(exist_ok=True)
    rigs.pair(host, name, address, AuthorizedKeys(card).keys.public, dials=True)
    AuthorizedKeys(card).allow(key := KeyPair.at(host / HOST_KEY).public, "host")
    return [DialConfig(address, key)]


def take(results, count):
    return list(itertools.islice(results, count))


def seqs(results, count=None):
    return [result.seq for result in take(results, count)]


def agent_answers(state, count, *rigs, **config):
    followed = [rig if isinstance(rig, FollowedRig) else FollowedRig(rig) for rig in rigs]
    with open_agent(HostConfig(followed, **config), state) as agent:
        return list(agent.answers(count))
