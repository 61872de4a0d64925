"""`motewatch replay`: publish a file."""

from typing import Annotated

from typer import Option, echo

from motewatch_services.cli import options
from motewatch_services.cli.on_files import reading


def replay(
    file: reading.File,
    site: Annotated[
        str | None, Option(help="Where to publish. Default: a recording's own, or the file's name.")
    ] = None,
    speed: Annotated[
        float, Option(min=0, help="Times the recorded pace. 0 is as fast as the workers take it.")
    ] = 0,
    source: reading.Source = None,
    kind: reading.Kind = None,
    column: reading.Columns = None,
    encoding: reading.Encoding = None,
    decimal: reading.DecimalMark = None,
    dates: reading.DateForm = None,
    sheet: reading.Sheet = None,
    sort: reading.Sort = None,
    broker: options.Broker = None,
    broker_port: options.BrokerPort = None,
    config: options.Config = None,
) -> None:
    """Publish a table or a recording, for the running workers."""
    from motewatch.messages.topics import check_site
    from motewatch_services.files.contents import Files
    from motewatch_services.replay.publishing import Replay
    from motewatch_services.runtime.mqtt import Connection
    from motewatch_services.settings import load

    settings = load(config, broker=broker, broker_port=broker_port)
    default_site = check_site(reading.own_name(file) if site is None else site)
    dialect = reading.dialect(column, None, encoding, decimal, dates, sheet, sort)
    files = Files(settings, dialect, source, site)
    with reading.watching(files, "Publishing"):
        reader = files.open(file, kind)
        reader.live = not (file.is_file() or file.is_dir())
        with Connection(settings.address, {settings.topics.every("status"): 0}) as connection:
            sent = Replay(connection, settings.topics, speed or None).publish(
                files, reader, default_site
            )
    for topic, rows in sent.items():
        echo(f"Published {rows:,} row{'s' * (rows != 1)} to {topic}", err=True)
