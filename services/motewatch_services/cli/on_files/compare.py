"""`motewatch compare`: a paper's experiment, on simulated data or on the user's own."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer, echo

from motewatch_services.cli import options
from motewatch_services.cli.on_files import reading
from motewatch_services.cli.on_files.jobs import further_files, section_of

app = Typer(help="Our methods beside a paper's, as tables and a plot.", no_args_is_help=True)

_JOBS = {
    "links": "EFDTR, VFDT and offline trees. FILE holds packets.",
    "outliers": "Fusion-Bayes on each subset of attributes. FILE holds readings, perhaps labelled.",
    "positions": "MDS, ISOMAP, KISOMAP and PLS-KISOMAP. FILE holds ranges or RSSI.",
    "fingerprints": "KNN, SVM, AdaBoost and I-AdaBoost. FILE holds scans with their true x and y.",
    "fusion": "Plain and ordered DAG-SVM. FILE holds features with a label.",
}
_FURTHER_FILES = {
    "links": ["elsewhere"],
    "positions": ["anchors", "truth"],
    "fingerprints": ["survey"],
    "fusion": ["train"],
}


def _run(
    context: Context,
    file: Annotated[
        Path | None,
        Argument(metavar="FILE", help="Your data, in any form that `analyze` reads."),
    ] = None,
    elsewhere: Annotated[
        Path | None, Option(metavar="FILE", help="For links: packets from another environment.")
    ] = None,
    anchors: Annotated[
        Path | None, Option(metavar="FILE", help="For positions: node,x,y and perhaps z.")
    ] = None,
    truth: Annotated[
        Path | None, Option(metavar="FILE", help="For positions: the same for the other nodes.")
    ] = None,
    survey: Annotated[
        Path | None, Option(metavar="FILE", help="For fingerprints: the scans to learn.")
    ] = None,
    train: Annotated[
        Path | None, Option(metavar="FILE", help="For fusion: the rows to learn.")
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

    job = str(context.info_name)
    extra = further_files(
        job,
        _FURTHER_FILES.get(job, []),
        elsewhere=elsewhere,
        anchors=anchors,
        truth=truth,
        survey=survey,
        train=train,
    )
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


for _job, _help in _JOBS.items():
    app.command(_job, help=_help)(_run)
