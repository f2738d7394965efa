"""Where alarms are sent: a webhook, and an MQTT broker."""

import hashlib
import http.client
import urllib.request
from typing import Protocol
from urllib.parse import quote, urlsplit

import msgspec

from occam.host.outputs.alarms.book import Alarm
from occam.host.outputs.mqtt import Broker, MqttConfig
from occam.shared.errors import OccamError

_WITHIN_S = 10.0


class Outlet(Protocol):
    """`name` is for messages, and the book keeps its place under that."""

    name: str

    def send(self, alarm: Alarm) -> None:
        """Deliver an alarm, or raise `OSError`. Then it is offered again."""

    def close(self) -> None:
        """Release what it holds."""


class Webhook:
    """Posts each alarm as JSON. Its address is often a secret, so messages name only its host."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.username:
                raise ValueError
        except ValueError as error:
            raise OccamError("webhook must be an address like https://host.example/path, with no user name") from error
        self.name = f"webhook {hashlib.sha256(url.encode()).hexdigest()[:6]} at {parts.hostname}"
        self._url = quote(url, safe="%/:=&?~#+!$,;'@()*[]")
        # The usual opener would follow a redirect with an empty GET, and the alarm would count as sent.
        self._opener = opener = urllib.request.OpenerDirector()
        for handler in (urllib.request.ProxyHandler(), urllib.request.HTTPHandler(), urllib.request.HTTPSHandler()):
            opener.add_handler(handler)

    def send(self, alarm: Alarm) -> None:
        """Post it, and expect a status of 200 to 299."""
        request = urllib.request.Request(self._url, msgspec.json.encode(alarm), {"Content-Type": "application/json"})
        try:
            with self._opener.open(request, timeout=_WITHIN_S) as reply:
                if reply.status // 100 != 2:
                    raise ConnectionError(f"it answered {reply.status}")
        except http.client.HTTPException as error:
            raise ConnectionError(f"it does not speak HTTP ({type(error).__name__})") from error

    def close(self) -> None:
        """Do nothing, since it holds nothing open."""


class MqttAlarms:
    """Publishes alarms beside the answers' topics, and not under them, where subscribers expect only answers."""

    def __init__(self, config: MqttConfig) -> None:
        self._broker, self._topic = Broker(config), f"{config.topic.rstrip('/')}-alarms"
        self.name = self._broker.name

    def send(self, alarm: Alarm) -> None:
        """The broker retains it, so a new subscriber learns how each alarm stands."""
        topic = f"{self._topic}/{quote(alarm.rig, safe='')}/{alarm.kind}"
        self._broker.publish({alarm.id: (topic, msgspec.json.encode(alarm))}, retain=True)

    def close(self) -> None:
        """Disconnect."""
        self._broker.close()
