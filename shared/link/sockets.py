"""What the sockets that rigs and hosts listen and dial with have in common."""

from collections.abc import Callable
from contextlib import suppress

import zmq

from occam.shared.link.keys import KeyPair

ZAP_ENDPOINT = "inproc://zeromq.zap.01"


def drop_when_dead(socket: zmq.Socket[bytes], idle_s: int = 10) -> None:
    """End connections that a partition left behind. ZeroMQ's own heartbeats can abort the process."""
    socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, idle_s, 2
    socket.tcp_keepalive_cnt, socket.tcp_maxrt = 5, 20_000


def serve_with_keys(socket: zmq.Socket[bytes], keys: KeyPair) -> None:
    """Call it before binding, or the socket would let plain text in. Its context must answer at `ZAP_ENDPOINT`."""
    socket.curve_secretkey, socket.curve_server = bytes.fromhex(keys.secret), True
    socket.zap_domain, socket.zap_enforce_domain = b"occam", 1


def connect_with_keys(socket: zmq.Socket[bytes], keys: KeyPair, server_key: str) -> None:
    """Call it before connecting."""
    socket.curve_serverkey = bytes.fromhex(server_key)
    socket.curve_publickey, socket.curve_secretkey = bytes.fromhex(keys.public), bytes.fromhex(keys.secret)


def authenticate(zap: zmq.Socket[bytes], admits: Callable[[str], bool]) -> None:
    """Answer the request that waits at `ZAP_ENDPOINT`, by the caller's public key."""
    version, request, _domain, _address, _identity, mechanism, *credentials = zap.recv_multipart()
    key = credentials[0].hex() if mechanism == b"CURVE" else ""
    zap.send_multipart([version, request, b"200" if admits(key) else b"400", b"", key.encode(), b""])


def sender_of(frame: zmq.Frame) -> str:
    """The public key that `authenticate` let a frame's sender in with; empty if there was none."""
    with suppress(zmq.ZMQError):
        return str(frame.get("User-Id"))
    return ""
