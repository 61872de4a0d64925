"""`motewatch simulate`."""

import math
import sys
import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from motewatch_services.cli import options


def simulate(
    scenario: Annotated[
        str,
        Argument(
            help="office, town, home, farm, five-links, five-links-car-park, saddle, "
            "or a TOML file."
        ),
    ] = "office",
    site: Annotated[str | None, Option(help="Default: the scenario's name.")] = None,
    seed: Annotated[int, Option(help="The same seed gives the same network and output.")] = 0,
    duration: Annotated[
        float | None,
        Option(help="Simulated seconds. Default: until stopped, or for files the scenario's own."),
    ] = None,
    speed: Annotated[
        float, Option(help="Simulated seconds per second; 0 is as fast as they are taken.")
    ] = 1,
    past: Annotated[
        bool, Option("--past", help="Publish the scenario's past first, as `demo` does.")
    ] = False,
    form: Annotated[
        Literal["native", "network"],
        Option("--format", help="Publish our own inputs, or town's and home's networks' messages."),
    ] = "native",
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="DIR|FILE.jsonl",
            help="Write CSV files instead, or for town and home a recording of the network's "
            "own messages.",
        ),
    ] = None,
    broker: options.Broker = None,
    broker_port: options.BrokerPort = None,
    config: options.Config = None,
) -> None:
    """Publish a simulated network, or write it to files."""
    from rich.console import Console
    from rich.progress import Progress

    from motewatch.errors import Refusal
    from motewatch.messages.topics import check_site
    from motewatch_services import settings
    from motewatch_services.simulation import live, scenarios, tables
    from motewatch_simulator.simulator import Simulator

    if duration is not None and not 0 < duration < math.inf:
        raise Refusal(f"--duration must be a positive number of seconds (got {duration:g})")
    if not speed >= 0:
        raise Refusal(f"--speed must be 0 or more (got {speed:g})")
    if output and (past or form == "network"):
        raise Refusal("--past and --format are for publishing: for a recording, use -o FILE.jsonl")
    described = scenarios.load(scenario)
    history = described.past if past else 0.0
    seconds = duration or (described.duration if output else math.inf)
    hidden = seconds == math.inf or not sys.stderr.isatty()
    bar = Progress(console=Console(stderr=True), transient=True, disable=hidden)
    task = bar.add_task("Simulating", total=history + seconds)

    def progress(elapsed: float) -> None:
        bar.update(task, completed=elapsed)

    if output:
        with bar:
            written = tables.write(Simulator(described, seed), seconds, output, progress)
        for path, rows in sorted(written.items()):
            print(f"{rows:>12,}  {path}")
        return
    site = check_site(described.name if site is None else site)
    chosen = settings.load(config, broker=broker, broker_port=broker_port)
    simulator = Simulator(described, seed, time.time() - history)
    player = live.Player(simulator, chosen, site, network_format=form == "network")
    with bar:
        player.play(history, seconds, speed or math.inf, progress)
