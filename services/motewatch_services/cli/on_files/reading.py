"""What the commands that read files share: their flags, their progress and their remarks."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, echo

from motewatch_services.files.dialect import Dates, Decimal, Dialect

if TYPE_CHECKING:
    from rich.live import Live

    from motewatch_services.files.contents import Files

File = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="A table, a recording, or a folder of saved events; - is standard input.",
    ),
]
Source = Annotated[
    str | None,
    Option(
        metavar="KIND",
        help="FILE is a recording of chirpstack, tts, zigbee2mqtt, espresense, meshtastic, "
        "openmqttgateway or json. Default: its topics tell.",
    ),
]
Kind = Annotated[
    Literal["packets", "readings", "ranges", "scans", "anchors", "survey", "labels", "devices"]
    | None,
    Option(help="What a table holds. Default: its columns tell."),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="OURS=YOURS",
        help="The file's name for a column, as in seq=fCnt. time= says that it has none.",
    ),
]
Encoding = Annotated[str | None, Option(help="Such as cp1252. Default: UTF-8 or UTF-16.")]
DecimalMark = Annotated[
    Decimal | None, Option(help="The decimal mark, if the file leaves it open.")
]
DateForm = Annotated[
    Dates | None, Option(help="How to read 01/02/2024; serial is a spreadsheet's count of days.")
]
Sheet = Annotated[str | None, Option(help="Which sheet of a workbook.")]
Sort = Annotated[
    bool | None, Option(help="Put the rows in time order first. Default: if they plainly need it.")
]


def own_name(file: Path) -> str:
    """The site for a file's rows, unless they or the user name one."""
    return "stdin" if file == Path("-") else file.absolute().name.strip(".").partition(".")[0]


def dialect(
    columns: list[str] | None,
    by: str | None,
    encoding: str | None,
    decimal: Decimal | None,
    dates: Dates | None,
    sheet: str | None,
    sort: bool | None,
) -> Dialect:
    from motewatch.errors import Refusal
    from motewatch_services.files.columns import shapes

    named = {}
    for pair in columns or ():
        ours, _, yours = (part.strip() for part in pair.partition("="))
        if "=" not in pair or ours.lower() not in shapes.known(None):
            raise Refusal(f"--column takes our name, then the file's, as in seq=fCnt (got {pair})")
        named[ours.lower()] = yours
    names = dict.fromkeys(name.strip() for name in (by or "").split(",") if name.strip())
    by_ours = (name.lower() if name.lower() in shapes.known(None) else name for name in names)
    return Dialect(named, tuple(by_ours), encoding, decimal, dates, sheet, sort)


@contextmanager
def watching(files: "Files", verb: str, *, show: bool = True) -> Iterator[None]:
    """Show progress on a terminal, and afterwards what was remarked about the files."""
    with _progress(files, verb) if show and sys.stderr.isatty() else nullcontext():
        yield
    from motewatch_services.files.report import printable

    for report in files.reports:
        echo(printable(f"{report.name}: read as {report.read_as}"), err=True)
        for remark in report.remarks():
            echo(remark, err=True)


def _progress(files: "Files", verb: str) -> "Live":
    from rich.console import Console
    from rich.live import Live
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bar = Progress(TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    task = bar.add_task(verb, total=None)

    def current() -> Progress:
        if files.reports:
            report = files.reports[0]
            bar.update(task, description=f"{verb} {report.rows:,} rows", completed=report.done)
            # Once the file is read, there is no telling how long the job itself will take.
            bar.tasks[0].total = 1 if 0 < report.done < 1 else None
        return bar

    return Live(
        get_renderable=current, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
