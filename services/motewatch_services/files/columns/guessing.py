"""Telling by its columns what a table holds, for the commands that take any kind."""

import polars as pl

from motewatch_services.files.columns import anchors, header, shapes
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.columns.layout import SIGNALS, Layout, export_of
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.values import units
from motewatch_services.files.values.numbers import Numbers

# WiFi and Bluetooth radios hear little outside this span, in dBm; surveys mark the rest.
_LIKE_RSSI, _NOT_HEARD = (-127, -10), 100
_SAMPLED_ROWS = 100


def kind_of(cells: pl.DataFrame, dialect: Dialect, numbers: Numbers) -> str:
    """The kind of input. The first rule that fits decides; a table that fits none is readings."""
    if kind := export_of(cells.columns).kind:
        return kind
    cells = cells.head(_SAMPLED_ROWS)

    def found_as(kind: str | None) -> set[str]:
        """Which of our columns the table has, counting other tools' names for those of `kind`."""
        return set(Layout(cells, kind, dialect).theirs)

    own = Layout(cells, None, dialect)
    # `given` are the columns that have our own names, and `others` the rest.
    given, packets = set(own.theirs), found_as("packets")
    others = cells.drop(LINE, *own.theirs.values())
    numbers.learn(others, None)
    as_numbers = list(map(numbers.read, others))
    measured = [column for column in as_numbers if column.count()]
    signals = [c.name for c in measured if header.words(c.name) & {*SIGNALS}]
    has_signal = bool(signals or packets & {*SIGNALS})
    only_signal = all(c.name in signals or header.key(c.name) == "id" for c in measured)
    named_units = {*numbers.units.values(), *(header.split(c.name)[1] for c in measured)}
    other_unit = any(units.is_known(u) and not u.startswith("dB") for u in named_units if u)
    like_rssi = (_like_rssi(measured, others.width) and not other_unit) or any(
        name.startswith("rssi.") for name in others.columns
    )
    per_anchor = anchors.look_like_ranges(as_numbers)

    if "node" not in given:
        if "range" in given or per_anchor or {"dst", "range"} <= found_as("ranges"):
            return "ranges"
        # A device that reports its WiFi's RSSI beside its temperature gives readings.
        sensor = "src" in packets and "src" not in given and not only_signal
        if {"seq", *SIGNALS} & given and not sensor:
            return "packets"
        signs_of_packets = sum(("dst" in packets, "seq" in packets, has_signal))
        signal_log = bool(signals) and only_signal and not like_rssi
        if signs_of_packets >= 2 or signal_log:
            return "packets"
    if {"src", "dst"} & given:
        return "packets"
    has_place = {"x", "y"} <= given or {"latitude", "longitude"} <= given
    if has_place and like_rssi:
        return "survey"
    if "time" not in given and {"x", "latitude"} & given and "node" in found_as("anchors"):
        return "anchors"
    if "label" in given and given <= set(shapes.fields("labels")) and not others.width:
        return "labels"
    return "scans" if like_rssi else "readings"


def _like_rssi(measured: list[pl.Series], width: int) -> bool:
    """A freezer's temperatures look like dBm too, but seldom come three to a row."""
    values = pl.concat([pl.Series(dtype=pl.Float64), *measured]).drop_nulls()
    heard = values.filter(values != _NOT_HEARD)
    return width > 2 and len(heard) > 0 and heard.is_between(*_LIKE_RSSI).all()
