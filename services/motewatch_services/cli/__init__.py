"""The command line. Commands import what they need when they run, so `--help` is quick."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated

import typer

from motewatch_services.cli import backup, doctor, notify, record, services, simulate, status
from motewatch_services.cli.on_files import analyze, compare, replay, report

app = typer.Typer(
    help="Link quality, sensor faults and positions for wireless sensor networks, over MQTT.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    services.demo,
    services.run,
    services.worker,
    services.gateway,
    services.broker,
    simulate.simulate,
    replay.replay,
    report.report,
    record.record,
    doctor.doctor,
    status.status,
    notify.notify,
    backup.backup,
):
    app.command()(command)
app.add_typer(analyze.app, name="analyze")
app.add_typer(compare.app, name="compare")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"motewatch {version('motewatch')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("motewatch_services").setLevel(logging.INFO)
    # Our matrices are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries load many objects that never die. Searching them for garbage, again and again
    # and once more at exit, would take a quarter of a small run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="motewatch")
    except ValueError as error:
        from motewatch.errors import Refusal

        if not isinstance(error, Refusal):
            raise
        sys.exit(f"motewatch: {error}")
