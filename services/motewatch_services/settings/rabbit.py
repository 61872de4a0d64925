"""An `amqp://` URL, which names both of RabbitMQ's doors, and how its MQTT plugin spells topics."""

from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from motewatch.errors import Refusal
from motewatch.messages.topics import Topics
from motewatch_services.settings.address import PORTS, Address

SCHEMES = {"amqp": ("mqtt", 5672), "amqps": ("mqtts", 5671)}


@dataclass(frozen=True, slots=True)
class Rabbit:
    """Beside `mqtt_port` and `heartbeat`, it takes the options of an MQTT broker's URL.

    >>> rabbit = Rabbit.parse("amqp://ann:secret@broker.example/farm?mqtt_port=11883")
    >>> str(rabbit), str(rabbit.mqtt), rabbit.mqtt.user
    ('amqp://broker.example:5672', 'mqtt://broker.example:11883', 'farm:ann')
    """

    amqp: Address
    mqtt: Address
    virtual_host: str
    heartbeat: int
    """Seconds. RabbitMQ gives a silent worker's queues away after two to three of them."""

    def __str__(self) -> str:
        return str(self.amqp).replace("mqtt", "amqp", 1)

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            scheme, port = SCHEMES[parts.scheme]
            options = dict(parse_qsl(parts.query))
            mqtt_port = int(options.pop("mqtt_port", PORTS[scheme]))
            heartbeat, port = int(options.pop("heartbeat", 1)), parts.port or port
            misplaced = "@" in parts.path + parts.query + parts.fragment
            if misplaced or not (parts.hostname and 0 < mqtt_port < 2**16 and 0 < heartbeat < 600):
                raise ValueError
        except (KeyError, ValueError):
            raise Refusal(
                "RabbitMQ's URL is amqp[s]://[user[:password]@]host[:port][/vhost]"
                "[?mqtt_port=1883&heartbeat=1], with any / ? # or @ in the password percent-encoded"
            ) from None
        login = Address.parse(f"{scheme}://{parts.netloc}?{urlencode(options)}")
        if login.user is None:
            login = replace(login, user="guest", password="guest")  # RabbitMQ's own default
        virtual_host = unquote(parts.path[1:]) or "/"
        user = login.user if virtual_host == "/" else f"{virtual_host}:{login.user}"
        mqtt = replace(login, port=mqtt_port, user=user)
        return cls(replace(login, port=port), mqtt, virtual_host, heartbeat)


class DotlessTopics(Topics):
    """The plugin hands a subscriber `a/b` for `a.b`, so dots are percent-encoded too.

    >>> DotlessTopics().of("farm", "nodes", "10.0.0.7")
    'motewatch/farm/nodes/10%2E0%2E0%2E7'
    """

    def of(self, site: str, kind: str, *ids: str) -> str:
        return super().of(site, kind, *ids).replace(".", "%2E")
