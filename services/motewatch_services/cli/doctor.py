"""`motewatch doctor`: what is on a broker, and how to watch it."""

from typing import Annotated

from typer import Option, echo

from motewatch_services.cli import options


def doctor(
    broker: options.Broker = None,
    source: options.HeardSources = None,
    seconds: Annotated[float, Option(min=0, help="How long to listen. Ctrl-C ends it.")] = 15,
    broker_port: options.BrokerPort = None,
    config: options.Config = None,
) -> None:
    """Say what can be made of a broker's traffic.

    It listens without publishing, and ends with the command to run.
    """
    from motewatch_services.doctor.examination import examine
    from motewatch_services.settings import load

    settings = load(config, broker=broker, broker_port=broker_port, bridge={"sources": source})
    echo(examine(settings, seconds, config, lambda news: echo(news, err=True)))
