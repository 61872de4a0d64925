"""`motewatch analyze`: one job on a file, with no broker."""

import gc
import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer, echo

from motewatch_services.cli import options
from motewatch_services.cli.on_files import reading
from motewatch_services.cli.on_files.jobs import further_files, section_of

app = Typer(help="Run one job on a file, with no broker.", no_args_is_help=True)

_JOBS = {
    "links": "Link quality from packets: src, dst, seq, time, and any of rssi, snr, lqi.",
    "outliers": "Wrong readings among node, time and any columns of numbers.",
    "positions": "Where nodes are, from src, dst, and range or rssi.",
    "fingerprints": "Where scans were taken, from a column of RSSI per access point.",
    "fusion": "A label for each row of features.",
}
_FURTHER_FILES = {"positions": ["anchors"], "fingerprints": ["survey"], "fusion": ["train"]}


def _run(
    context: Context,
    file: reading.File,
    anchors: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="For positions: node,x,y,z or node,latitude,longitude. "
            "Default: a recording's own.",
        ),
    ] = None,
    survey: Annotated[
        Path | None, Option(metavar="FILE", help="For fingerprints: scans with their places.")
    ] = None,
    train: Annotated[
        Path | None, Option(metavar="FILE", help="For fusion: rows with a label.")
    ] = None,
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
    # Searching the libraries' objects for garbage as they load would slow a short run by a fifth.
    gc.set_threshold(1_000_000)
    from motewatch.errors import Refusal
    from motewatch_services.files import writing
    from motewatch_services.files.analysis import jobs
    from motewatch_services.files.contents import Files
    from motewatch_services.settings import load

    job = str(context.info_name)
    taken = _FURTHER_FILES.get(job, [])
    extra = further_files(job, taken, anchors=anchors, survey=survey, train=train)
    if job in ("fingerprints", "fusion") and not any(extra.values()):
        raise Refusal(f"{job} needs --{taken[0]} FILE")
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


for _job, _help in _JOBS.items():
    app.command(_job, help=_help)(_run)
