"""The private broker: Mosquitto where the machine has it, and otherwise one built on amqtt."""

from collections.abc import Sequence
from functools import partial

from motewatch.errors import Refusal
from motewatch_services.runtime.ports import listen
from motewatch_services.runtime.service import stop_signal
from motewatch_services.runtime.store.database import exclusive
from motewatch_services.settings import Settings
from motewatch_services.stack.brokers import mosquitto
from motewatch_services.stack.brokers.probe import Watchdog
from motewatch_services.stack.brokers.saving import SavedState, Saver
from motewatch_services.stack.brokers.sessions import ServiceSession
from motewatch_services.stack.supervisor import Supervisor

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


def start(
    supervisor: Supervisor, settings: Settings, folder: str, sessions: Sequence[ServiceSession] = ()
) -> Watchdog:
    """Start it as a stage of its own. The `sessions` exist before any device can connect.

    Mosquitto keeps its state in that `folder` of the data folder.
    """
    if not (program := _mosquitto(settings)):
        [broker] = supervisor.start({"broker": partial(_fallback, settings.broker_port, sessions)})
        return Watchdog(broker, settings)
    home = settings.data / folder
    serve = partial(mosquitto.serve, program, settings, home, sessions)
    [broker] = supervisor.start({"broker": serve})
    broker.log_file = home / mosquitto.LOG
    saver = Saver(broker, settings, SavedState(home), {session.service for session in sessions})
    return Watchdog(broker, settings, saver.save_if_due)


def serve_alone(settings: Settings) -> None:
    """Until SIGINT or SIGTERM."""
    check(settings)
    folder, stopping = f"broker-{settings.broker_port}", stop_signal()
    with exclusive(settings.data, folder), Supervisor() as supervisor:
        watchdog = start(supervisor, settings, folder)
        while not stopping.wait(0.25):
            if not watchdog.has_answered:
                supervisor.exit_if_any_failed()
            supervisor.revive()
            watchdog.check()


def _fallback(port: int, sessions: Sequence[ServiceSession]) -> None:
    from motewatch_services.stack.brokers import fallback  # only its own process loads amqtt

    fallback.serve(port, sessions)


def _mosquitto(settings: Settings) -> str | None:
    return None if settings.broker_program == "amqtt" else mosquitto.find()
