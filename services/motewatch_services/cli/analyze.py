"""`motewatch analyze`: one job on a file, with no broker."""

import gc
import sys
from pathlib import Path
from typing import Annotated

from typer import Option, Typer, echo

from motewatch_services.cli import memory, options, reading
from motewatch_services.cli.jobs import section_of, subcommands

app = Typer(help="Run one job on a file, with no broker.", no_args_is_help=True)


def _run(
    job: str,
    extra: dict[str, Path | None],
    file: reading.File,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help=".csv, .tsv, .jsonl or .parquet. Default: CSV on standard output.",
        ),
    ] = None,
    method: options.Method = None,
    config: options.Config = None,
    source: reading.Source = None,
    site: Annotated[
        str | None, Option(help="Whose settings to use, and which of a recording's sites.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMNS", help="Keep experiments apart, as in run,channel.")
    ] = None,
    column: reading.Columns = None,
    encoding: reading.Encoding = None,
    decimal: reading.DecimalMark = None,
    dates: reading.DateForm = None,
    sheet: reading.Sheet = None,
    sort: reading.Sort = None,
) -> None:
    memory.reuse()
    gc.set_threshold(1_000_000)  # more objects than the libraries load, so none is searched
    from motewatch.errors import Refusal
    from motewatch_services.files import jobs, writing
    from motewatch_services.files.contents import Files
    from motewatch_services.settings import load

    if output and output.is_file():
        for given in (file, *extra.values()):
            if given and given.exists() and output.samefile(given):
                raise Refusal(f"{output} is an input: give -o another name")
    writing.format_of(output)
    settings = load(config)
    dialect = reading.dialect(column, by, encoding, decimal, dates, sheet, sort)
    files = Files(settings, dialect, source, site)
    section = section_of(settings.site(site) if site else settings, job)
    if method:
        section = section.model_copy(update={"method": method})
    with reading.watching(files, "Analysing", show=bool(output) or not sys.stdout.isatty()):
        written = writing.write(getattr(jobs, job)(files, file, *extra.values(), section), output)
    where = f" to {output}" if output else ""
    found = "".join(f"; {what}: {count:,}" for what, count in files.found.items())
    echo(f"Rows read: {files.reports[0].rows:,}; written: {written:,}{where}{found}", err=True)


_job = subcommands(app, _run)


@_job
def links() -> None:
    """Link quality from packets: src, dst, seq, time, and any of rssi, snr, lqi."""


@_job
def outliers() -> None:
    """Wrong readings among node, time and any columns of numbers."""


@_job
def positions(
    anchors: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="node,x,y,z or node,latitude,longitude. Default: a recording's own.",
        ),
    ] = None,
) -> None:
    """Where nodes are, from src, dst, and range or rssi."""


@_job
def fingerprints(
    survey: Annotated[
        Path, Option(metavar="FILE", help="Scans like FILE's, with x, y and perhaps floor.")
    ],
) -> None:
    """Where scans were taken, from a column of RSSI per access point."""


@_job
def fusion(
    train: Annotated[Path, Option(metavar="FILE", help="Rows like FILE's, with a label.")],
) -> None:
    """A label for each row of features."""
