"""`motewatch status`, which is also the containers' health check."""

from typing import Annotated

from typer import Argument, Exit, echo

from motewatch_services.cli import options


def status(
    service: Annotated[str, Argument(help="Such as links or gateway.")],
    broker: options.Broker = None,
    broker_port: options.BrokerPort = None,
    config: options.Config = None,
) -> None:
    """Print a service's status message. The exit code is 0 only if it is online."""
    from motewatch.errors import Refusal
    from motewatch_services.runtime.mqtt import Connection
    from motewatch_services.runtime.service import is_online
    from motewatch_services.settings import load

    settings = load(config, broker=broker, broker_port=broker_port)
    with Connection(settings.address, {settings.topics.status(service): 0}) as connection:
        found = connection.receive(2.0)
    if not found:
        raise Refusal(f"{service} has never reported to the broker at {settings.address}")
    echo(found[-1].payload)
    raise Exit(int(not is_online(found[-1].payload)))
