"""Flags that several commands share. None means not given, so the settings decide."""

from pathlib import Path
from typing import Annotated

from typer import Option

Broker = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="A broker such as mqtt://host:1883, or a cluster's amqp://host. "
        "Default: a private one.",
    ),
]
Store = Annotated[
    str | None,
    Option(metavar="URL", help="A cluster's postgresql://host/database, in place of --data."),
]
BrokerPort = Annotated[int | None, Option(help="The private broker's port. Default: 1883.")]
Port = Annotated[int | None, Option(help="The gateway's port. Default: 8000.")]
Host = Annotated[str | None, Option(help="Where the gateway listens. Default: 127.0.0.1.")]
Data = Annotated[
    Path | None, Option(metavar="DIR", help="The store's folder. Default: your data folder.")
]
Config = Annotated[
    Path | None, Option(metavar="FILE", envvar="MOTEWATCH_CONFIG", help="Settings, as TOML.")
]
HeardSources = Annotated[
    list[str] | None,
    Option(
        "--source",
        metavar="KIND[=URL]",
        help="Only this network, on this broker. Repeatable. Default: all that are recognised.",
    ),
]
Method = Annotated[
    str | None, Option(help="default, the paper's method, a baseline, or module:Class.")
]
