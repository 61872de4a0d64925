"""Each job on files: the table that it gives back.

A job's module is imported only when it runs, since each brings its own heavy libraries.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.fusion.settings import FusionSettings
from motewatch.links.settings import LinkSettings
from motewatch.outliers.settings import OutlierSettings
from motewatch.positions.settings import PositionSettings
from motewatch_services.files import experiments
from motewatch_services.files.analysis import datasets
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.contents import Files

Results = Iterator[pl.DataFrame]

_VERDICT = ("score", "outlier", "attribute", "kind")


def links(files: Files, path: Path, settings: LinkSettings) -> Results:
    """Only `--by`, or a file out of order, needs all of the packets in memory at once."""
    from motewatch.links.analysis import analyze

    def counted(inputs: Iterable[tuple[str, pl.DataFrame]]) -> Results:
        for rows in analyze(inputs, settings):
            yield rows
        files.found["links"] += rows.height  # The last rows are one for each link.

    reader = files.open(path, "packets")
    if files.dialect.by:
        packets = files.gathered(reader, "packets")["packets"]
        return experiments.each(lambda rows: counted([("packets", rows)]), packets)
    return counted(files.of_one_site(reader, "packets", "devices", "away"))


def outliers(files: Files, path: Path, settings: OutlierSettings) -> Results:
    from motewatch.outliers.analysis import analyze

    readings, given, labels, truth = datasets.readings(files, path)
    if readings["value"].null_count() == readings.height:
        raise files.reports[0].refusal("has no column of numbers to judge")
    # Elsewhere a table's label is the truth to compare with, and must not sway the verdicts.
    if truth is not None and settings.method == "fusion-bayes":
        labels = truth

    def judged(readings: pl.DataFrame, labels: pl.DataFrame | None = None) -> pl.DataFrame:
        return analyze(readings, settings, labels)

    verdicts = pl.concat(experiments.each(judged, readings, *([] if labels is None else [labels])))
    files.found["outliers"] += int(verdicts["outlier"].sum())
    given = given.rename({name: f"{name}_input" for name in _VERDICT if name in given})
    yield _beside(given, verdicts.select("row", *_VERDICT)).with_columns(
        pl.col("outlier").fill_null(False)
    )


def positions(
    files: Files, path: Path, anchors: Path | None, settings: PositionSettings
) -> Results:
    from motewatch.positions.analysis import analyze

    ranges, placed, devices = datasets.network(files, path, anchors)
    solve = partial(analyze, settings=settings, devices=devices, remark=files.reports[-1].note)
    for nodes in experiments.each(solve, ranges, placed):
        files.found["placed"] += nodes["x"].count()
        yield nodes


def fingerprints(files: Files, path: Path, survey: Path, settings: FingerprintSettings) -> Results:
    from motewatch.fingerprints.analysis import analyze

    scans, given = datasets.scans(files, path)
    surveyed = datasets.survey(files, survey)
    placed = pl.concat(experiments.each(partial(analyze, settings=settings), scans, surveyed))
    files.found["placed"] += placed["x"].count()
    if not surveyed["floor"].count():
        placed = placed.drop("floor")
    yield _beside(given, placed.drop(files.dialect.by))


def fusion(files: Files, path: Path, train: Path, settings: FusionSettings) -> Results:
    from motewatch.fusion.analysis import analyze

    def labelled(rows: pl.DataFrame, train: pl.DataFrame) -> pl.DataFrame:
        return analyze(rows.drop(LINE), train.drop(LINE), settings).with_columns(rows[LINE])

    asked = datasets.features(files, path, labelled=False)
    taught = datasets.features(files, train, labelled=True)
    asked = datasets.matched(files, asked, taught)
    yield pl.concat(experiments.each(labelled, asked, taught)).sort(LINE).drop(LINE)


def _beside(given: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """Every row that was given, in order, with its result if it has one."""
    results = results.rename({"row": LINE}).sort(LINE)  # Sorted frames join three times as fast.
    return given.sort(LINE).join(results, LINE, "left", maintain_order="left").drop(LINE)
