"""Where each answer goes once it is stored. The store is the record; these are told as well as can be."""

import logging
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from occam.host.job.answer import Answer
from occam.shared.errors import require_module
from occam.shared.settings import Table

log = logging.getLogger(__name__)
type Sink = Callable[[Answer], None]
_MOST_QUEUED, _TO_DRAIN_S = 10_000, 3.0


class MqttConfig(Table, frozen=True):
    """The `[mqtt]` table of the host's configuration."""

    host: Annotated[str, Meta(min_length=1)]
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    topic: Annotated[str, Meta(pattern=r"\A[^#+\x00]{1,256}\Z")] = "occam"
    username: str | None = None
    password: str | None = None
    tls: bool = False


@contextmanager
def _json_lines(path: Path) -> Iterator[Sink]:
    def append(answer: Answer) -> None:
        # Opened each time, so that the file may be rotated.
        with path.open("ab") as file:
            file.write(msgspec.json.encode(answer) + b"\n")

    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    yield append


@contextmanager
def _mqtt(config: MqttConfig) -> Iterator[Sink]:
    paho = require_module("paho.mqtt.client", "install OC-Cam with its mqtt extra: pip install '.[mqtt]'")
    client, last, complaint = paho.Client(paho.CallbackAPIVersion.VERSION2), deque[Any](maxlen=1), ""

    def complain(now: str) -> None:
        nonlocal complaint
        if now != complaint:
            log.warning("MQTT at %s: %s", config.host, now or "connected")
        complaint = now

    def publish(answer: Answer) -> None:
        topic = f"{config.topic}/{re.sub(r'[^A-Za-z0-9_.-]', '_', answer.rig)}"
        last.append(client.publish(topic, msgspec.json.encode(answer), qos=1))
        if last[0].rc == paho.MQTT_ERR_QUEUE_SIZE:
            complain(f"{_MOST_QUEUED} answers wait, so newer ones are not sent; `occam results` has them")

    client.on_connect = lambda _client, _data, _flags, reason, _: complain(str(reason) if reason.is_failure else "")
    client.on_connect_fail = lambda *_: complain("no broker answers; still trying")
    client.max_queued_messages_set(_MOST_QUEUED)
    client.reconnect_delay_set(1, 10)
    client.username_pw_set(config.username, config.password)
    if config.tls:
        client.tls_set()
    client.connect_async(config.host, config.port or (8883 if config.tls else 1883))
    client.loop_start()
    try:
        yield publish
    finally:
        deadline = time.monotonic() + _TO_DRAIN_S
        while last and time.monotonic() < deadline:
            with suppress(RuntimeError, ValueError):
                if last[0].is_published():
                    break
            time.sleep(0.02)
        client.disconnect()
        client.loop_stop()


@contextmanager
def open_sinks(jsonl: str, mqtt: MqttConfig | None) -> Iterator[Callable[[Iterable[Answer]], Iterator[Answer]]]:
    """Open the configured outputs. Gives a filter that sends each answer that passes through it to all of them."""
    with ExitStack() as stack:
        sinks = [stack.enter_context(_json_lines(Path(jsonl)))] if jsonl else []
        sinks += [stack.enter_context(_mqtt(mqtt))] if mqtt else []

        def pass_on(answers: Iterable[Answer]) -> Iterator[Answer]:
            for answer in answers:
                for sink in sinks:
                    try:
                        sink(answer)
                    except OSError as error:
                        log.warning("result %d of %s is stored, but not passed on: %s", answer.seq, answer.rig, error)
                yield answer

        yield pass_on
