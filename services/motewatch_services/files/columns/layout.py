"""Which of a table's columns is which of ours."""

from collections.abc import Collection

import polars as pl

from motewatch.errors import Refusal
from motewatch_services.files.columns import exports, header, shapes
from motewatch_services.files.columns.exports import Export
from motewatch_services.files.columns.header import LINE, key
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.values import units
from motewatch_services.files.values.cells import holds_text, ids

LENGTHS = ("range", "x", "y", "z")
SIGNALS = ("rssi", "snr", "lqi")


def expected(kind: str | None, dialect: Dialect) -> set[str]:
    """The names that show a row to be the header."""
    ours = shapes.known(kind)
    usual = (name for role in ours for name in exports.USUAL_NAMES.get(role, ()))
    marks = (name for export in exports.EXPORTS for name in export.marks)
    return set(map(key, (*ours, *usual, *marks, *dialect.columns.values(), *dialect.by)))


def export_of(columns: Collection[str]) -> Export:
    keys = set(map(key, columns))

    def has(mark: str) -> bool:
        return mark in columns if "#" in mark else key(mark) in keys

    fitting = (export for export in exports.EXPORTS if all(map(has, export.marks)))
    return next(fitting, exports.ANY_TABLE)


class Layout:
    """The columns of one table, read as one kind of input."""

    def __init__(self, cells: pl.DataFrame, kind: str | None, dialect: Dialect) -> None:
        self.export = export_of(cells.columns)
        self.theirs: dict[str, str] = {}
        """The file's name for each of our columns that it has."""
        self.bookkeeping: list[str] = []
        """The columns that are neither ours nor measurements."""
        self._kind, self._dialect = kind, dialect
        self._seen = {LINE}
        self.tags: list[str] = []
        """The columns that together name the node."""
        self.units: dict[str, str] = {}
        """What a row under the header says, by the file's name for the column."""
        self._first_series: dict[str, str] = {}
        """By attribute, the first of InfluxDB's measurements that had it."""
        self._place(cells)

    def unit(self, ours: str) -> str:
        """The unit or time zone that the header gives for a column."""
        theirs = self.theirs.get(ours, ours)
        name, unit = header.split(theirs)
        if ours == "time" and not unit:  # Where the date has a column of its own, that may say.
            unit = next((header.split(n)[1] for n in sorted(self._seen) if key(n) == "date"), "")
        return "ms" if name == "millis" else unit or self.units.get(theirs, "")

    def renamed(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The cells under our names. Any other column that has one of them gains `_input`."""
        self._place(cells)
        ours = {theirs: name for name, theirs in self.theirs.items()}
        taken = {*self.theirs, *(name for name, own in self._dialect.columns.items() if not own)}
        cells = cells.rename(lambda n: ours.get(n, f"{n}_input" if n in taken else n))
        if tags := [ids(cells[tag]) for tag in ("node", *self.tags) if self.tags and tag in cells]:
            cells = cells.with_columns(node=pl.concat_str(tags, separator="/", ignore_nulls=True))
        if (series := self.export.series_name) and series in cells and "name" in cells:
            cells = self._named_by_series(cells, series)
        if self.export.node_once and "node" in cells:
            cells = cells.with_columns(pl.col("node").forward_fill())
        return _with_date_and_time_joined(cells)

    def take_signals(self, cells: pl.DataFrame) -> None:
        """Take a column such as `gateway rssi` as the signal, if no other could be."""
        for signal in SIGNALS:
            if signal not in self.theirs and signal not in self._dialect.columns:
                free = (name for name in cells.columns if name not in self.theirs.values())
                self._take(signal, [name for name in free if signal in header.words(name)])

    def described(self) -> list[str]:
        """Our columns, as `--column` would name them."""
        node = "/".join(filter(None, [self.theirs.get("node"), *self.tags]))
        named = self.theirs | ({"node": node} if node else {})
        return [ours if ours == name.lower() else f"{ours}={name}" for ours, name in named.items()]

    def _named_by_series(self, cells: pl.DataFrame, series: str) -> pl.DataFrame:
        """The measurement names a field that is only called `value`, and a node with no tags.

        If a second one has a field of the same name, it is put in front, as in `soil.temp`.
        """
        for field, measurement in (
            cells["name", series].unique(maintain_order=True).drop_nulls().rows()
        ):
            self._first_series.setdefault(field, measurement)
        first = pl.col("name").replace_strict(
            self._first_series, default=None, return_dtype=pl.String
        )
        name = (
            pl.when(pl.col("name") == "value")
            .then(series)
            .when(first != pl.col(series))
            .then(pl.concat_str(series, "name", separator="."))
            .otherwise("name")
        )
        return cells.with_columns(name=name, node="node" if "node" in cells else series)

    def _place(self, cells: pl.DataFrame) -> None:
        """Find a place for the columns not seen before. In JSON, more may come at any time."""
        if not (free := [name for name in cells.columns if name not in self._seen]):
            return
        self._seen.update(free)
        keys = set(map(key, free))
        for role, name in self._candidates():
            if role in self.theirs or key(name) not in keys:
                continue
            matches = [n for n in free if key(n) == key(name) and _fits(role, name, cells[n])]
            # Of several spellings, such as `RSSI` and `rssi`, the one that we looked for wins.
            exact = name in matches or (name in free and name == self._dialect.columns.get(role))
            self._take(role, [name] if exact else matches)
            free = [name for name in free if name not in self.theirs.values()]
        if self._kind == "readings" and not {"name", "value"} <= self.theirs.keys():
            # Only together do they make a long table.
            free += [self.theirs.pop(role) for role in ("name", "value") if role in self.theirs]
        self._set_aside(cells, free)

    def _candidates(self) -> list[tuple[str, str]]:
        """Our columns, each with a name to look for: the user's, then ours, then other tools'."""
        asked = self._dialect.columns
        roles = [r for r in (*shapes.known(self._kind), *self._dialect.by) if asked.get(r) != ""]
        return [
            *((role, asked[role]) for role in roles if role in asked),
            *((role, role) for role in roles),
            *((role, name) for role in roles for name in self._other_names(role)),
        ]

    def _set_aside(self, cells: pl.DataFrame, free: list[str]) -> None:
        """Note which of the `free` columns measure nothing, such as a second time or a tag."""
        other_times = exports.USUAL_NAMES["time"] if "time" in self.theirs else ()
        spare = set(map(key, (*self.export.bookkeeping, *other_times)))
        self.bookkeeping += [name for name in free if key(name.rpartition(".")[2]) in spare]
        if self._kind == "readings":
            others = (name for name in free if name not in self.bookkeeping)
            self.bookkeeping += [name for name in others if _numbers_the_rows(cells[name])]
        tagged = self.export.series_name and "node" not in self._dialect.columns
        if tagged and self._kind == "readings":
            others = (name for name in free if name not in self.bookkeeping)
            tags = [name for name in others if "value" in self.theirs or holds_text(cells[name])]
            self.tags += tags
            self.bookkeeping += tags

    def _other_names(self, role: str) -> Collection[str]:
        names = exports.USUAL_NAMES.get(role, ())
        if role in self.export.columns:
            return (self.export.columns[role], *names)
        if self._kind == "anchors" and role == "node":
            return (*names, *exports.ANCHOR_NAMES)
        # Until the kind is known, `distance` or `counter` may as well be a sensor's reading.
        return names if self._kind or role in ("time", "latitude", "longitude") else ()

    def _take(self, role: str, matches: list[str]) -> None:
        if len(matches) > 1:
            flags = " or ".join(f"--column '{role}={name}'" for name in matches)
            raise Refusal(f"{' and '.join(matches)} could each be {role}: add {flags}")
        if matches:
            self.theirs[role] = matches[0]


def _with_date_and_time_joined(cells: pl.DataFrame) -> pl.DataFrame:
    """Where `time` holds only the time of day, the column `date` is put in front of it."""
    day = next((name for name in cells.columns if key(name) == "date"), None)
    if day and "time" in cells and cells["time"].cast(str).str.contains(r"^\s*\d\d?:").any():
        date = pl.col(day).cast(pl.String).str.strip_suffix(" 00:00:00")
        return cells.with_columns(time=pl.concat_str(date, "time", separator=" ")).drop(day)
    return cells


def _numbers_the_rows(cells: pl.Series) -> bool:
    if key(cells.name) not in exports.ROW_NUMBERS:
        return False
    steps = ids(cells).cast(pl.Int64, strict=False).diff().drop_nulls()
    return set(steps) in ({1}, {-1})


def _fits(role: str, name: str, cells: pl.Series) -> bool:
    """A matching name is not enough: `x (g)` is no place, and `sensor` may hold measurements."""
    if role in LENGTHS:
        return units.ratio(header.split(cells.name)[1].lower() or "m", "m") is not None
    return holds_text(cells) if role == "name" or name in exports.ONLY_AS_TEXT else True
