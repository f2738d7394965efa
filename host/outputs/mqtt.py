"""A connection to an MQTT broker, for answers and for alarms."""

import threading
from collections.abc import Hashable, Mapping
from typing import Annotated, Any

from msgspec import Meta

from occam.shared.errors import require_module
from occam.shared.settings import Table

_ACKNOWLEDGED_WITHIN_S = 2.0


class MqttConfig(Table, frozen=True):
    """The `[mqtt]` table of the host's configuration."""

    host: Annotated[str, Meta(min_length=1)]
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    topic: Annotated[str, Meta(pattern=r"\A[^#+\x00]{1,256}\Z")] = "occam"
    username: str | None = None
    password: str | None = None
    tls: bool = False


class Broker:
    """Connects in the background, and again whenever the connection is lost."""

    def __init__(self, config: MqttConfig) -> None:
        paho = require_module("paho.mqtt.client", "install OC-Cam with its mqtt extra: pip install '.[mqtt]'")
        port = config.port or (8883 if config.tls else 1883)
        self.name = f"MQTT at {config.host}:{port}"
        self._client = client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self._refusal, self._tried = "no broker answers", threading.Event()
        self._unacknowledged: dict[Hashable, Any] = {}
        client.on_connect = lambda _client, _data, _flags, reason, _: self._note(reason if reason.is_failure else "")
        client.on_connect_fail = lambda *_: self._note("no broker answers")
        client.reconnect_delay_set(1, 10)
        client.username_pw_set(config.username, config.password)
        if config.tls:
            client.tls_set()
        client.connect_async(config.host, port)
        client.loop_start()

    def _note(self, refusal: object) -> None:
        self._refusal = str(refusal)
        self._tried.set()

    def publish[Key: Hashable](self, messages: Mapping[Key, tuple[str, bytes]], *, retain: bool = False) -> None:
        """Publish topics and contents, and wait until they are acknowledged, or raise `OSError`.

        When they are offered again, those whose keys are on their way already are not repeated.
        """
        self._tried.wait(_ACKNOWLEDGED_WITHIN_S)
        if not self._client.is_connected():
            raise ConnectionError(self._refusal or "the connection is lost")
        for key, (topic, content) in messages.items():
            if (sent := self._unacknowledged.get(key)) is None or sent.rc:
                self._unacknowledged[key] = self._client.publish(topic, content, qos=1, retain=retain)
        for message in self._unacknowledged.values():
            if not message.rc:
                message.wait_for_publish(_ACKNOWLEDGED_WITHIN_S)
            if message.rc or not message.is_published():
                raise TimeoutError("the broker does not acknowledge")
        self._unacknowledged.clear()

    def close(self) -> None:
        """Disconnect."""
        self._client.disconnect()
        self._client.loop_stop()
