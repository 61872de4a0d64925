"""`motewatch compare`: a paper's experiment, on simulated data or on the user's own."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from motewatch_services.cli import options, reading
from motewatch_services.cli.jobs import section_of, subcommands

app = Typer(help="Our methods beside a paper's, as tables and a plot.", no_args_is_help=True)


def _run(
    job: str,
    extra: dict[str, Path | None],
    file: Annotated[
        Path | None,
        Argument(metavar="FILE", help="Your data, in any form that `analyze` reads."),
    ] = None,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="OUT", help="The plot's .html file, or a folder for it."),
    ] = Path(),
    errors: Annotated[
        Path | None,
        Option(metavar="OUT", help="Each sample's error. Default: as CSV beside the plot."),
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="MODULE:CLASS", help="A method of your own to add. May be repeated."),
    ] = None,
    size: Annotated[
        float, Option(min=0.01, max=20, help="Multiplies the amount of simulated data.")
    ] = 1,
    seed: Annotated[int, Option(min=0, max=2**32, help="The same seed gives the same errors.")] = 0,
    config: options.Config = None,
    source: reading.Source = None,
    column: reading.Columns = None,
    encoding: reading.Encoding = None,
    decimal: reading.DecimalMark = None,
    dates: reading.DateForm = None,
    sheet: reading.Sheet = None,
) -> None:
    from rich.console import Console
    from rich.text import Text

    from motewatch.errors import Refusal
    from motewatch_services.compare import page, terminal
    from motewatch_services.compare.trial import Trial
    from motewatch_services.files import writing
    from motewatch_services.files.contents import Files
    from motewatch_services.settings import load

    if not file and (given := [name for name, path in extra.items() if path]):
        raise Refusal(f"--{given[0]} goes with a FILE of your own")
    if file and size != 1:
        raise Refusal("--size is for simulated data; a FILE is used whole")
    plot, errors = _outputs(job, output, errors, [file, config, *extra.values()])
    settings = load(config)
    section = section_of(settings, job)
    dialect = reading.dialect(column, None, encoding, decimal, dates, sheet, None)
    files = Files(settings, dialect, source)
    with reading.watching(files, "", show=False), Console(stderr=True).status("Starting") as status:
        experiment = import_module(f"motewatch_services.compare.{job}")
        trial = Trial(method or (), size, seed, lambda now: status.update(Text(f"Running {now!r}")))
        if file:
            findings = experiment.from_files(trial, section, files, file, **extra)
        else:
            findings = experiment.simulated(trial, section)
    with writing.created(plot) as stream:
        stream.write(page.render(findings).encode(errors="replace"))
    writing.write([findings.samples], errors)
    terminal.show(findings)
    echo(f"\nPlot: {plot}\nEach sample's error: {errors}", err=True)


def _outputs(
    job: str, output: Path, errors: Path | None, inputs: list[Path | None]
) -> tuple[Path, Path]:
    """Where the plot and the errors go. A wrong name is refused before the work, not after."""
    from motewatch.errors import Refusal
    from motewatch_services.files.writing import format_of

    if output.is_dir() or not output.suffix:
        output /= f"compare-{job}.html"
    if output.suffix.lower() not in (".html", ".htm"):
        raise Refusal(f"-o takes an .html file or a folder (got {output}); see also --errors")
    errors = errors or output.with_name(f"{output.stem}-errors.csv")
    format_of(errors)
    if errors == Path("-"):
        raise Refusal("--errors takes a file, since the tables go to standard output")
    for path in output, errors:
        if path.resolve() in (given.resolve() for given in inputs if given):
            raise Refusal(f"{path} is an input: give the output another name")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Refusal(f"cannot write to {path.parent}: {error.strerror}") from error
    return output, errors


_job = subcommands(app, _run)


@_job
def links(
    elsewhere: Annotated[
        Path | None,
        Option(metavar="FILE", help="Packets from another environment, for an offline tree."),
    ] = None,
) -> None:
    """EFDTR, VFDT and offline trees. FILE holds packets."""


@_job
def outliers() -> None:
    """Fusion-Bayes on each subset of attributes. FILE holds readings, and perhaps a label."""


@_job
def positions(
    anchors: Annotated[
        Path | None,
        Option(metavar="FILE", help="node,x,y and perhaps z. Default: a recording's own."),
    ] = None,
    truth: Annotated[
        Path | None,
        Option(metavar="FILE", help="The same for other nodes. Default: leave anchors out."),
    ] = None,
) -> None:
    """MDS, ISOMAP, KISOMAP and PLS-KISOMAP. FILE holds ranges or RSSI."""


@_job
def fingerprints(
    survey: Annotated[
        Path | None, Option(metavar="FILE", help="The scans to learn. Default: most of FILE.")
    ] = None,
) -> None:
    """KNN, SVM, AdaBoost and I-AdaBoost. FILE holds scans with their true x and y."""


@_job
def fusion(
    train: Annotated[
        Path | None, Option(metavar="FILE", help="The rows to learn. Default: most of FILE.")
    ] = None,
) -> None:
    """Plain and ordered DAG-SVM. FILE holds features with a label."""
