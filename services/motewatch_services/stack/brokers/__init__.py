"""The private broker: Mosquitto where the machine has it, and otherwise one built on amqtt."""

from collections.abc import Sequence

from motewatch.errors import Refusal
from motewatch_services.runtime.ports import listen
from motewatch_services.runtime.store.database import exclusive
from motewatch_services.settings import Settings
from motewatch_services.stack.brokers import mosquitto
from motewatch_services.stack.brokers.sessions import ServiceSession

_BUSY_PORT = "--broker-port to move the private broker, or --broker to use the one there"


def check(settings: Settings) -> None:
    """Refuse, in one line, what would keep the broker from starting."""
    if not _mosquitto(settings):
        if settings.broker_program == "mosquitto":
            raise Refusal("broker_program is mosquitto, but Mosquitto is not installed")
        if settings.broker_password:
            raise Refusal("broker_password needs Mosquitto: amqtt serves this machine only")
    for host in settings.broker_hosts:
        listen(host or "0.0.0.0", settings.broker_port, _BUSY_PORT).close()


def describe(settings: Settings) -> str:
    if not _mosquitto(settings):
        return "amqtt, for this machine only. It keeps nothing on disk: Mosquitto would"
    if settings.broker_password:
        return "a private Mosquitto, open to devices that have its password"
    return "a private Mosquitto, for this machine only"


def serve(settings: Settings, folder: str, sessions: Sequence[ServiceSession] = ()) -> None:
    """Serve until SIGINT or SIGTERM. The `sessions` exist before any device can connect.

    Mosquitto keeps its state in that `folder` of the data folder.
    """
    if program := _mosquitto(settings):
        with exclusive(settings.data, folder):
            mosquitto.serve(program, settings, settings.data / folder, sessions)
    else:
        from motewatch_services.stack.brokers import fallback

        fallback.serve(settings.broker_port, sessions)


def _mosquitto(settings: Settings) -> str | None:
    return None if settings.broker_program == "amqtt" else mosquitto.find()
