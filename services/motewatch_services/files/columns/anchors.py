"""Ranging logs that have a column for each anchor."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import polars as pl

from motewatch_services.files.columns import header
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.values import units

NO_ANSWER = -1
"""What ranging kits write for an anchor that did not answer. A lower number is in dBm."""
# Fewer anchors than this place nothing.
_LEAST_ANCHORS = 3
# Ultra-wideband reaches about this many metres.
_LONGEST_RANGE = 100
_RANGE_WORDS = {"range", "distance", "dist", "anchor"}
# What a header may put around an anchor's name, as in `dist_to_a_cm` or `a range (mm)`.
_AROUND_NAME = re.compile(
    r"(?i)^(range|distance|dist|rssi|[dr](?=[\W_]))[\W_]*(to[\W_]+)?(?=\w)"
    r"|([\W_]+(range|distance|dist|rssi))?(\s*[(\[].*|_[mc]?m)?$"
)
# How people and ranging kits name anchors: a, B, A0, AN1.
_SHORT_NAME = re.compile(r"(?i)[a-h]|(a|an|anc|anchor)[\W_]?\d{1,4}")


@dataclass(frozen=True)
class AnchorColumns:
    anchors: Mapping[str, str]
    """By the column's name."""
    measure: str = "range"
    """What the columns hold: `range` or `rssi`."""

    def as_rows(
        self, cells: pl.DataFrame, read: Callable[[pl.DataFrame, str], pl.Series]
    ) -> pl.DataFrame:
        """A row for each anchor that answered. `read` gives a column's numbers."""
        parts = [
            cells.with_columns(read(cells, name).alias(self.measure), dst=pl.lit(anchor))
            for name, anchor in self.anchors.items()
            if name in cells
        ]
        if not parts:
            return cells.clear()
        answered = pl.col("range") >= 0 if self.measure == "range" else pl.col("rssi") < 0
        if "src" in cells:
            answered &= pl.col("src").cast(str).ne_missing(pl.col("dst"))
        return pl.concat(parts).filter(answered).sort(LINE, maintain_order=True)


def find(measured: list[pl.Series], anchors: Collection[str] | None) -> AnchorColumns:
    """The columns of numbers that are for one of the `anchors`, or else are named like one."""
    if anchors is None:
        named = [column for column in measured if _names_an_anchor(column.name)]
        found = {column.name: _anchor_in(column.name) for column in named or measured}
    else:
        known = {header.key(anchor): anchor for anchor in anchors}
        found = {
            column.name: column.name if column.name in anchors else known[key]
            for column in measured
            for key in map(header.key, (_anchor_in(column.name), column.name))
            if key in known
        }
    in_dbm = {c.name for c in measured if (c < NO_ANSWER).sum() > c.count() / 2} & found.keys()
    # A log that has both for each anchor is read for its ranges.
    if len(in_dbm) > len(found) / 2:
        return AnchorColumns(found, "rssi")
    return AnchorColumns({name: found[name] for name in found if name not in in_dbm})


def look_like_ranges(measured: list[pl.Series]) -> bool:
    """Whether enough columns are named like anchors, and hold what could be distances to them.

    An Arduino's pins are A0 to A5 too, but their readings are whole numbers with no unit.
    """

    named = [column for column in measured if _names_an_anchor(column.name)]
    if len(named) < _LEAST_ANCHORS:
        return False
    values, name = pl.concat(named), named[0].name
    is_length = units.ratio(header.split(name)[1].lower(), "m") is not None
    in_metres = values.is_between(NO_ANSWER, _LONGEST_RANGE).all() and (values % 1 != 0).any()
    return is_length or in_metres or any(header.words(c.name) & _RANGE_WORDS for c in named)


def _names_an_anchor(column: str) -> bool:
    anchor = _anchor_in(column)
    beside_range = anchor != column and header.words(column) & _RANGE_WORDS
    return bool(_SHORT_NAME.fullmatch(anchor) or (beside_range and len(anchor) <= 4))


def _anchor_in(column: str) -> str:
    """
    >>> [_anchor_in(name) for name in ("Distance to A1 [m]", "d_A1_cm", "A1_range", "door")]
    ['A1', 'A1', 'A1', 'door']
    """
    return _AROUND_NAME.sub("", column) or column
