"""`motewatch report`: a span of a site, from the store or from a file."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast, get_args

from typer import Argument, Option, echo

from motewatch_services.cli import options
from motewatch_services.cli.on_files import reading

if TYPE_CHECKING:
    from motewatch.reports.history import History
    from motewatch_services.files.contents import Files
    from motewatch_services.reporting.forms import Form
    from motewatch_services.settings import Settings

Moment = Annotated[
    str | None,
    Option(metavar="TIME", help="ISO 8601, in UTC unless it says otherwise, or Unix seconds."),
]


def report(
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="OUT", help="A .html, .json or .csv file; - prints JSON."),
    ],
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="Any file that replay takes. Default: the store."),
    ] = None,
    site: Annotated[str | None, Option(help="Default: the only one there is.")] = None,
    since: Moment = None,
    until: Moment = None,
    target: Annotated[float, Option(help="The share that each device should deliver.")] = 0.95,
    group: Annotated[
        list[str] | None, Option(help="Only the devices of this group. It may be repeated.")
    ] = None,
    moves: Annotated[
        bool, Option("--moves", help="Find nodes that moved, even in a file of over an hour. Slow.")
    ] = False,
    source: reading.Source = None,
    kind: reading.Kind = None,
    column: reading.Columns = None,
    encoding: reading.Encoding = None,
    decimal: reading.DecimalMark = None,
    dates: reading.DateForm = None,
    sheet: reading.Sheet = None,
    data: options.Data = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Report on delivery, receivers, incidents and batteries, for any span."""
    from motewatch.errors import Refusal
    from motewatch.links.messages import Node
    from motewatch.reports.builder import build, check_target
    from motewatch.reports.history import check_span
    from motewatch_services.files.contents import Files
    from motewatch_services.files.report import printable
    from motewatch_services.files.writing import created
    from motewatch_services.reporting.forms import render
    from motewatch_services.settings import load

    form, span = _form(output), (_time("--since", since), _time("--until", until))
    check_span(*span)
    check_target(target)
    settings = load(config, data=data, store=store)
    if file and output.exists() and file.exists() and output.samefile(file):
        raise Refusal(f"the report would overwrite {file}: give -o another name")
    with created(output) as stream:
        if file:
            dialect = reading.dialect(column, None, encoding, decimal, dates, sheet, None)
            files = Files(settings, dialect, source, site)
            site, history = _from_file(files, file, kind, span, moves)
        elif source or kind or column or encoding or decimal or dates or sheet or moves:
            raise Refusal("flags such as --source and --column say how to read a file: name one")
        else:
            site, history = _from_store(settings, site)
        known = sorted({node.group for node in history.messages(Node) if node.group})
        for name in set(group or ()).difference(known):
            have = f"the groups are {', '.join(known)}" if known else "no device is in a group"
            raise Refusal(printable(f"there is no group {name!r}: {have}"))
        result = build(history, site, *span, target, group or ())
        stream.write(render(result, form).encode())
    echo("\n".join(printable(line.replace("\xa0", " ")) for line in result.summary), err=True)


def _form(output: Path) -> "Form":
    from motewatch.errors import Refusal
    from motewatch_services.reporting.forms import Form

    ending = "json" if output == Path("-") else output.suffix.lower().removeprefix(".")
    if ending not in get_args(Form):
        raise Refusal(f"cannot write a report to {output}: use .html, .json or .csv")
    return cast(Form, ending)


def _time(flag: str, written: str | None) -> float | None:
    from motewatch.errors import Refusal
    from motewatch.messages.moments import seconds

    if (time := seconds(written)) is None and written is not None:
        raise Refusal(f"{flag} takes a time such as 2026-03-01 or 2026-03-01T08:00+01:00")
    return time


def _from_file(
    files: "Files",
    path: Path,
    kind: str | None,
    span: tuple[float | None, float | None],
    all_moves: bool,
) -> tuple[str, "History"]:
    from motewatch_services import workers
    from motewatch_services.reporting.moves import Moves
    from motewatch_services.reporting.recorded import JOBS, RecordedHistory, process

    history, jobs = RecordedHistory(*span), {name: workers.job(name) for name in JOBS}
    with reading.watching(files, "Reading"):
        inputs, remark = files.in_time_order(path, kind), files.reports[0].note
        # A recording names its site only once it is being read.
        if not (first := next(inputs, None)):
            raise files.reports[0].refusal("has nothing to report on")
        site = files.site or reading.own_name(path)
        moves = Moves(workers.job("positions"), files.settings, site, always=all_moves)
        process(chain([first], inputs), jobs, files.settings.site(site), history, remark, moves)
        if not history.extent:
            remark("it has no packets or readings, so the report is empty")
        if history.has_stray_times and span[0] is None:
            remark("the report leaves out rows that a wrong clock dates decades from the rest")
    return site, history


def _from_store(settings: "Settings", site: str | None) -> tuple[str, "History"]:
    from motewatch.errors import Refusal
    from motewatch_services.gateway.stored.catalog import Catalog
    from motewatch_services.reporting.stored import StoredHistory

    catalog = Catalog(settings)
    if not (sites := list(catalog.sites())):
        where = "the store" if settings.store else settings.data
        raise Refusal(f"{where} holds no results yet: name a file, or another folder with --data")
    if site is None and len(sites) == 1:
        site = sites[0]
    if site is None or site not in sites:
        raise Refusal(f"choose one of the store's sites with --site: {', '.join(sites)}")
    return site, StoredHistory(catalog.reading, site)
