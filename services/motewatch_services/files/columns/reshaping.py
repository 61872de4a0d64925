"""Tables whose rows are not one measurement each: totals, and wide and long forms."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from motewatch_services.files.columns import header
from motewatch_services.files.columns.exports import Export
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.report import Report

_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|sum|summe|gesamt|totale|totaal|average|mean)\W*(\(.*\))?",
    re.IGNORECASE,
)
# A spreadsheet's totals come last, though empty rows and a footnote may follow them.
_LAST_ROWS = 10
_MEASURE_WORD = r"range|distance|dist|rssi"
# What a header may put before or after an anchor's name, as in `dist_to_a` or `a_range`.
_AROUND_ANCHOR = re.compile(rf"^({_MEASURE_WORD}|anchor|d|r)(to)?|({_MEASURE_WORD})$")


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


def below_units(cells: pl.DataFrame, export: Export) -> pl.DataFrame:
    """The first rows without those of units, which someone may have deleted already."""
    top = cells.head(export.rows_under_header).drop(LINE).to_series().cast(pl.String)
    return cells[int((~top.str.contains(r"\d").fill_null(False)).sum()) :]


def field_per_column(chunks: Iterable[pl.DataFrame], export: Export) -> pl.DataFrame:
    """InfluxDB's row for each field as a row for each packet."""
    cells = pl.concat(chunks, how="diagonal").drop(export.bookkeeping, strict=False)
    keys = cells.drop(LINE, "_field", "_value").columns
    cells = cells.drop_nulls("_field").with_columns(pl.col(LINE).min().over(keys))
    return cells.pivot("_field", index=[LINE, *keys], values="_value", aggregate_function="first")


def names_an_anchor(column: str) -> bool:
    """Whether the name alone shows a distance to an anchor, as `range_A1` or `anchor 2` do."""
    return bool(re.fullmatch(r"(range|distance|dist|anchor)(to)?\w{1,4}", header.key(column)))


def anchor_columns(columns: Iterable[str], anchors: Collection[str] | None) -> dict[str, str]:
    """The anchor that each column is for. With no list of anchors, each column is for one."""
    if anchors is None:
        prefix = rf"(?i)^({_MEASURE_WORD})[\s_.]+|\s*[(\[].*|_[mc]?m$"
        return {name: re.sub(prefix, "", name) or name for name in columns}
    known = {header.key(anchor): anchor for anchor in anchors}
    found = {}
    for name in columns:
        key = header.key(name)
        anchor = name if name in anchors else known.get(key, known.get(_AROUND_ANCHOR.sub("", key)))
        if anchor:
            found[name] = anchor
    return found


def row_per_anchor(
    cells: pl.DataFrame, measured: Iterable[tuple[str, pl.Series]], measure: str
) -> pl.DataFrame:
    """A row for each anchor that answered. Ranging kits write -1 for one that did not."""
    parts = (
        cells.with_columns(values.alias(measure), dst=pl.lit(anchor)) for anchor, values in measured
    )
    answered = pl.col(measure) >= 0 if measure == "range" else pl.col(measure) < 0
    rows = pl.concat(parts).filter(answered).sort(LINE, maintain_order=True)
    return rows.filter(pl.col("src").cast(str).ne_missing(pl.col("dst"))) if "src" in rows else rows
