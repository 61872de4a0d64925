"""Tables whose rows are not one measurement each: units, totals, or a row per field."""

import re
from collections.abc import Collection, Iterable
from itertools import takewhile

import polars as pl

from motewatch_services.files.columns.exports import DOWNLINK, USUAL_NAMES
from motewatch_services.files.columns.header import LINE, key, words
from motewatch_services.files.columns.layout import export_of
from motewatch_services.files.report import Report
from motewatch_services.files.values import units
from motewatch_services.files.values.cells import ids

_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|sum|summe|gesamt|totale|totaal|average|mean)\W*(\(.*\))?",
    re.IGNORECASE,
)
# A spreadsheet's totals come last, though empty rows and a footnote may follow them.
_LAST_ROWS = 10
# A Campbell logger puts two rows under its header: units, and how each value was sampled.
_ROWS_OF_UNITS = 2
_TIMESTAMP = "TS"
"""Its unit for the time."""
_DATE_PARTS, _CLOCK_PARTS = ("year", "month", "day"), ("hour", "minute", "second")
_DIRECTION_WORDS = {"direction", "dir", "type", "mtype", "event"}


def without_footer(cells: pl.DataFrame, report: Report) -> pl.DataFrame:
    """The rows above any totals and footnotes."""
    lines = []
    for row in cells.tail(_LAST_ROWS if cells.height > 1 else 0).iter_rows(named=True):
        line = row.pop(LINE)
        filled = {name: str(cell).strip() for name, cell in row.items() if str(cell or "").strip()}
        name, label = next(iter(filled.items()), ("", ""))
        # A node may be called Total, but then its row has a date.
        dated = name != "time" and re.search(r"\d[-:/]\d", filled.get("time", ""))
        if _SUMMARY.fullmatch(label) and name != "label" and not dated:
            what = "a row of totals"
        elif list(filled) in (["node"], ["src"]) and row.get("time", "") is None:
            what = "a footnote"
        else:
            continue
        if (cells[name] == row[name]).sum() == 1:  # No other row has that label.
            lines.append(line)
            report.mention([line], f"{what}, so left out (got {label:.40})")
    return cells.filter(~pl.col(LINE).is_in(lines)) if lines else cells


def counted_frames(cells: pl.DataFrame, counter_prefix: str, report: Report) -> pl.DataFrame:
    """The rows but downlinks and chat, whose numbers are not those of the sender's counter."""
    others = [ids(c).str.contains(DOWNLINK) for c in cells if words(c.name) & _DIRECTION_WORDS]
    if counter_prefix and "seq" in cells:
        counters = ids(cells["seq"])
        if (counted := counters.str.starts_with(counter_prefix)).any():
            others.append(~counted)
            cells = cells.with_columns(counters.str.strip_prefix(counter_prefix))
    if not others:
        return cells
    other = pl.any_horizontal(others).fill_null(False)
    if lines := cells.filter(other)[LINE].to_list():
        report.mention(lines, "a downlink or another kind of message, so left out")
    return cells.filter(~other)


def with_time_from_parts(cells: pl.DataFrame, asked: Collection[str]) -> pl.DataFrame:
    """Columns for the year, the month and so on as one, unless the user has `asked` for any."""
    keys = {key(name): name for name in cells.columns}
    parts = [keys[part] for part in takewhile(keys.__contains__, _DATE_PARTS + _CLOCK_PARTS)]
    has_time = any(key(name) in keys for name in ("time", *USUAL_NAMES["time"]))
    if len(parts) < len(_DATE_PARTS) or has_time or {*map(key, asked)} & {"time", *map(key, parts)}:
        return cells
    digits = [ids(cells[part]).str.zfill(2) for part in parts]
    zeros = [pl.lit("00")] * (len(_DATE_PARTS + _CLOCK_PARTS) - len(parts))
    return cells.select(
        pl.format("{}-{}-{} {}:{}:{}", *digits, *zeros).alias("time"), pl.exclude(parts)
    )


def below_units(cells: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str]]:
    """The rows below any units under the header, and the units of time and length among those."""
    top = cells.drop(LINE).head(_ROWS_OF_UNITS + 1).cast(pl.String).fill_null("").to_dicts()
    numeric = [[name for name in row if re.match(r"\W*\d", row[name])] for row in top]
    if not (count := next((at for at, names in enumerate(numeric) if names), 0)):
        return cells, {}
    above = {name: top[0][name].strip("([ ])") for name in numeric[count]}
    if not any(unit == _TIMESTAMP or (unit and units.is_known(unit)) for unit in above.values()):
        return cells, {}  # It is a row of data with no measurement in it.
    return cells[count:], {
        n: unit for n, unit in above.items() if units.size(unit)[0] in ("s", "m")
    }


def field_per_column(chunks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """InfluxDB's row for each field as a row for each packet."""
    cells = pl.concat(chunks, how="diagonal")
    cells = cells.drop(export_of(cells.columns).bookkeeping, strict=False)
    keys = cells.drop(LINE, "_field", "_value").columns
    cells = cells.drop_nulls("_field").with_columns(pl.col(LINE).min().over(keys))
    return cells.pivot("_field", index=[LINE, *keys], values="_value", aggregate_function="first")
