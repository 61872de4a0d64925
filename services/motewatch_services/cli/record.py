"""`motewatch record`: save a broker's traffic for `replay` and `analyze`."""

from math import inf
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from motewatch_services.cli import options


def record(
    file: Annotated[
        Path, Argument(help="JSON Lines, added to if it exists. - is standard output.")
    ],
    broker: options.Broker = None,
    source: options.HeardSources = None,
    topic: Annotated[
        list[str] | None,
        Option(metavar="FILTER", help="Repeatable. Default: native inputs and known networks."),
    ] = None,
    seconds: Annotated[float | None, Option(min=0, help="Default: until Ctrl-C.")] = None,
    count: Annotated[int | None, Option(min=1, help="Stop after this many messages.")] = None,
    broker_port: options.BrokerPort = None,
    config: options.Config = None,
) -> None:
    """Save a broker's messages, for replay and analyze."""
    from motewatch.reports.summary import counted
    from motewatch_services.doctor.recording import save
    from motewatch_services.settings import load

    settings = load(config, broker=broker, broker_port=broker_port, bridge={"sources": source})
    duration = inf if seconds is None else seconds
    saved = save(settings, file, topic or (), duration, count, lambda news: echo(news, err=True))
    echo(f"Saved {counted(saved, 'message')}", err=True)
