"""What each job needs from its files, gathered the same way for `analyze` and `compare`."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages.inputs import INPUTS
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.contents import Files
from motewatch_services.files.formats.tables import CHUNK_ROWS
from motewatch_services.files.reader import Reader
from motewatch_services.files.values.cells import ids, typed, without_padding

_NORMAL, _FAULTY = ("normal", "false", "no", "ok"), ("faulty", "true", "yes", "outlier")
# A range that is this many times the anchors' diagonal places nothing. A tag among them is about
# half a diagonal from each, which in centimetres reads as 50.
_FARTHEST = 20


class Readings(NamedTuple):
    checked: pl.DataFrame
    given: pl.DataFrame
    """Every row, with a column for each attribute and its `LINE`."""
    labels: pl.DataFrame | None = None
    """A recording's label messages."""
    truth: pl.DataFrame | None = None
    """A table's `label` column, in the form of those messages."""


class Network(NamedTuple):
    ranges: pl.DataFrame
    anchors: pl.DataFrame
    devices: pl.DataFrame | None
    """What a recording says of its nodes, such as their known places."""


class Scans(NamedTuple):
    checked: pl.DataFrame
    given: pl.DataFrame
    """Every scan's `LINE`, and whatever else says which one it is."""


def readings(files: Files, path: Path) -> Readings:
    reader = files.open(path, "readings")
    if reader.recorded:
        found = files.gathered(reader, "readings", "labels")
        return Readings(found["readings"], _widened(found["readings"]), found.get("labels"))
    cells = without_padding(pl.concat(reader.cells(), how="diagonal"))
    given = typed(cells, reader.numbers, texts=("node", "name", "label", *files.dialect.by))
    chunks = given.iter_slices(CHUNK_ROWS) if given.height else [given]
    checked = pl.concat(reader.in_time(map(reader.rows.checked, chunks)))
    if checked.is_empty():
        raise reader.report.refusal("has no usable rows")
    return Readings(checked, given, truth=_marks(given, checked) if "label" in given else None)


def network(files: Files, path: Path, anchors: Path | None) -> Network:
    """Ranges, with the signal of a recording's packets; and the anchors, by default its own."""
    reader = files.open(path, "ranges")
    placed = files.whole(anchors, "anchors") if anchors else None
    reader.anchors = None if placed is None else set(placed["node"])
    found = files.gathered(reader, "ranges", "packets", "anchors", "devices")
    if (placed := found.get("anchors") if placed is None else placed) is None:
        raise Refusal(
            "positions need anchors: give a file of node,x,y or node,latitude,longitude "
            "with --anchors"
        )
    ranges = found.get("ranges", INPUTS["ranges"].schema.to_frame())
    if not reader.recorded:
        _check_scale(reader, ranges, placed)
    if "packets" in found:
        heard = found["packets"].drop_nulls("rssi").filter(pl.col("src") != pl.col("dst"))
        ranges = pl.concat([ranges, heard], how="diagonal").sort("row")
    return Network(ranges, placed, found.get("devices"))


def scans(files: Files, path: Path) -> Scans:
    reader = files.open(path, "scans")
    if reader.recorded:
        checked = files.gathered(reader, "scans")["scans"]
        given = checked.unique("row", maintain_order=True).rename({"row": LINE})
        return Scans(_one_case(checked), given.select("node", "time", LINE))
    naming, kept, frames = (*files.dialect.by, "node", "time", LINE), [], []
    for cells in reader.cells():
        kept.append(cells.select(name for name in naming if name in cells))
        frames.append(reader.rows.checked(cells))
    return Scans(_one_case(pl.concat(frames)), pl.concat(kept, how="diagonal"))


def survey(files: Files, path: Path) -> pl.DataFrame:
    return _one_case(files.whole(path, "survey"))


def features(files: Files, path: Path, *, labelled: bool) -> pl.DataFrame:
    """Each row's `LINE` and numbers, and its `label`, which only a `labelled` file must have."""
    reader, chunks = files.open(path, "features"), []
    for cells in reader.cells():
        labels = [ids(cells["label"])] if "label" in cells else []
        columns = chain(
            [cells[LINE]], reader.rows.measured(cells), labels, reader.rows.experiment(cells)
        )
        chunks.append(pl.DataFrame({column.name: column for column in columns}))
        reader.report.rows += cells.height
    rows = pl.concat(chunks, how="diagonal")
    if labelled and "label" not in rows:
        raise Refusal(f"{path.name} has no column label; name yours with --column label=NAME")
    if rows.drop(LINE, "label", strict=False).width == 0:
        raise Refusal(f"{path.name} has no column of features")
    return rows


def matched(files: Files, asked: pl.DataFrame, taught: pl.DataFrame) -> pl.DataFrame:
    """The first file's features, `asked`, spelt as in the training file."""
    spelt = {name.casefold(): name for name in taught.columns if name not in asked}
    asked = asked.rename({n: spelt.pop(n.casefold(), n) for n in asked.columns if n not in taught})
    if lacking := [name for name in taught.columns if name not in asked and name != "label"]:
        files.reports[0].note(f"lacks the training file's {', '.join(lacking):.100}")
    return asked


def _check_scale(reader: Reader, ranges: pl.DataFrame, anchors: pl.DataFrame) -> None:
    """Ranging kits log millimetres or centimetres without saying so, and we would take metres."""
    width, depth = (pl.col(axis).max() - pl.col(axis).min() for axis in "xy")
    spread = anchors.select((width**2 + depth**2).sqrt()).item()
    usual = ranges.select(pl.col("range").median()).item()
    if spread and usual and usual > _FARTHEST * spread and not reader.rows.length_unit_given:
        raise Refusal(
            f"{reader.report.name}: ranges of about {usual:,.0f} do not fit anchors within "
            f"{spread:,.1f} m: put their unit in the header, as in 'range (mm)' or 'A1 (m)'"
        )


def _one_case(scans: pl.DataFrame) -> pl.DataFrame:
    """One tool writes an access point's address in capitals, and another does not."""
    return scans.with_columns(pl.col("name").str.to_lowercase())


def _widened(readings: pl.DataFrame) -> pl.DataFrame:
    rows = readings.rename({"row": LINE}).with_columns(pl.col("name").fill_null(""))
    wide = rows.pivot(
        "name", index=[LINE, "time", "node"], values="value", aggregate_function="first"
    )
    return wide.drop("", strict=False)


def _marks(given: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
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
