"""Each job on files: what it is given, and the table that it gives back.

A job's module is imported only when it runs, since each brings its own heavy libraries.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from motewatch.errors import Refusal
from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.fusion.settings import FusionSettings
from motewatch.inputs import INPUTS
from motewatch.links.settings import LinkSettings
from motewatch.outliers.settings import OutlierSettings
from motewatch.positions.settings import PositionSettings
from motewatch_services.files import experiments, header
from motewatch_services.files.cells import ids, typed, without_padding
from motewatch_services.files.contents import Files
from motewatch_services.files.header import LINE
from motewatch_services.files.order import in_time
from motewatch_services.files.reader import Reader

Results = Iterator[pl.DataFrame]

_VERDICT = ("score", "outlier", "attribute", "kind")
_NORMAL, _FAULTY = ("normal", "false", "no", "ok"), ("faulty", "true", "yes", "outlier")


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

    reader = files.open(path, "readings")
    labels = None
    if reader.recorded:
        found = files.gathered(reader, "readings", "labels")
        readings, labels = found["readings"], found.get("labels")
        given = _widened(readings)
    else:
        chunks = [without_padding(cells) for cells in reader.cells()]
        readings = pl.concat(in_time(map(reader.checked, chunks), files.dialect, reader.report))
        if readings.is_empty():
            raise reader.nothing_usable()
        given = pl.concat(chunks, how="diagonal")
        # Elsewhere a label is the truth to compare with, and must not sway the verdicts.
        if "label" in given and settings.method == "fusion-bayes":
            labels = marks(given, readings)
        given = typed(given, reader.numbers, texts=("node", "label", *files.dialect.by))
    if readings["value"].null_count() == readings.height:
        raise Refusal(f"{reader.report.name} has no column of numbers to judge")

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

    found = files.gathered(files.open(path, "ranges"), "ranges", "packets", "anchors")
    placed = files.whole(anchors, "anchors") if anchors else found.get("anchors")
    if placed is None:
        raise Refusal("positions need anchors: give a file of node,x,y,z with --anchors")
    ranges = found.get("ranges", INPUTS["ranges"].schema.to_frame())
    if "packets" in found:
        heard = found["packets"].select("row", "src", "dst", "time", "rssi").drop_nulls("rssi")
        heard = heard.filter(pl.col("src") != pl.col("dst"))
        ranges = pl.concat([ranges, heard], how="diagonal").sort("row")
    for nodes in experiments.each(partial(analyze, settings=settings), ranges, placed):
        files.found["placed"] += nodes["x"].count()
        yield nodes


def fingerprints(files: Files, path: Path, survey: Path, settings: FingerprintSettings) -> Results:
    from motewatch.fingerprints.analysis import analyze

    reader = files.open(path, "scans")
    if reader.recorded:
        scans = files.gathered(reader, "scans")["scans"]
        given = scans.unique("row", maintain_order=True).select(
            "node", "time", pl.col("row").alias(LINE)
        )
    else:
        kept, frames = [], []
        for cells in reader.cells():
            kept.append(
                cells.select(n for n in (*files.dialect.by, "node", "time", LINE) if n in cells)
            )
            frames.append(reader.checked(cells))
        scans, given = pl.concat(frames), pl.concat(kept, how="diagonal")
    surveyed = files.whole(survey, "survey")
    # One tool writes an access point's address in capitals, and another does not.
    scans, surveyed = (f.with_columns(pl.col("name").str.to_lowercase()) for f in (scans, surveyed))
    placed = pl.concat(experiments.each(partial(analyze, settings=settings), scans, surveyed))
    files.found["placed"] += placed["x"].count()
    unwanted = [*files.dialect.by, *["floor"] * (surveyed["floor"].null_count() == surveyed.height)]
    yield _beside(given, placed.drop(unwanted))


def fusion(files: Files, path: Path, train: Path, settings: FusionSettings) -> Results:
    from motewatch.fusion.analysis import analyze

    features, known = (feature_table(files.open(name, "features")) for name in (path, train))
    if "label" not in known:
        raise Refusal(f"{train.name} has no column label; name yours with --column label=NAME")
    spelt = {header.plain(name): name for name in known.columns if name not in features}
    features = features.rename(
        {n: spelt.pop(header.plain(n), n) for n in features.columns if n not in known}
    )
    if lacking := [name for name in known.columns if name not in features and name != "label"]:
        files.reports[0].note(f"lacks the training file's {', '.join(lacking):.100}")

    def labelled(rows: pl.DataFrame, train: pl.DataFrame) -> pl.DataFrame:
        return analyze(rows.drop(LINE), train.drop(LINE), settings).with_columns(rows[LINE])

    yield pl.concat(experiments.each(labelled, features, known)).sort(LINE).drop(LINE)


def feature_table(reader: Reader) -> pl.DataFrame:
    chunks = []
    for cells in reader.cells():
        measured = reader.measured(cells)
        labels = [ids(cells["label"])] if "label" in cells else []
        columns = chain([cells[LINE]], measured, labels, reader.experiment(cells))
        chunks.append(pl.DataFrame({column.name: column for column in columns}))
        reader.report.rows += cells.height
    return pl.concat(chunks, how="diagonal")


def _beside(given: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """Every row that was given, in order, with its result if it has one."""
    return given.join(results.rename({"row": LINE}), LINE, "left", maintain_order="left").drop(LINE)


def _widened(readings: pl.DataFrame) -> pl.DataFrame:
    rows = readings.rename({"row": LINE}).with_columns(pl.col("name").fill_null(""))
    wide = rows.pivot(
        "name", index=[LINE, "time", "node"], values="value", aggregate_function="first"
    )
    return wide.drop("", strict=False)


def marks(given: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    """A `label` column as label messages: 0 is normal, more is faulty, and the rest is unknown."""
    text = ids(given["label"]).str.to_lowercase()
    code = text.cast(pl.Float64, strict=False).fill_nan(None)
    marks = pl.select(
        row=given[LINE],
        label=pl.when((code == 0) | text.is_in(_NORMAL))
        .then(pl.lit("normal"))
        .when((code > 0) | text.is_in(_FAULTY))
        .then(pl.lit("faulty")),
    )
    rows = readings.unique("row", maintain_order=True).drop("name", "value")
    marked = rows.join(marks.drop_nulls(), "row", maintain_order="left")
    return pl.concat([INPUTS["labels"].schema.to_frame(), marked], how="diagonal")
