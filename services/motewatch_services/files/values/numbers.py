"""Numbers as people write them: decimal commas, grouped thousands, units and typographic signs."""

from dataclasses import dataclass, field

import polars as pl

from motewatch.errors import Refusal
from motewatch_services.files.dialect import Decimal
from motewatch_services.files.values import units

# What spreadsheets, R, pandas, databases, Home Assistant and Grafana write for "no value".
_ABSENT = ["", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "nil", r"\n"]
_ABSENT += ["unavailable", "unknown", "undefined"]
_AMBIGUOUS = r"^[-+]?[1-9]\d{{0,2}}[{0}]\d{{3}}$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{0}]\d{{3}})+([{1}]\d*)?$"
_FRACTION = r"^[-+−]?([\d{1} ]*\d)?[{0}]\d+([eE][-+]?\d+)?$"
_TIDYING = (
    (r"[\s'’]+(\d{3})\b", "$1"),
    (r"^[\s']+|\s+$", ""),
    (r"^[−–](.+)|^\((.+)\)$|^(.+)-$", "-$1$2$3"),
)
_SAMPLED_ROWS = 1000
# Scaling leaves an error in a float's last digits: 955 × 0.001 is 0.9550000000000001.
_EXACT_DIGITS = 14


def absent(cells: pl.Series) -> pl.Series:
    """Which cells say that there is no value."""
    return cells.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(_ABSENT).fill_null(True)


@dataclass
class Numbers:
    """Reads one file's numbers. Only a form like 1,234 depends on the file's decimal mark."""

    name: str
    decimal: Decimal | None = None
    units: dict[str, str] = field(default_factory=dict)
    """The unit in which to give each column whose cells name theirs."""

    def learn(self, cells: pl.DataFrame, delimiter: str | None) -> None:
        """Settle the decimal mark, if these cells show it."""
        texts = [column for column in cells.head(_SAMPLED_ROWS) if column.dtype == pl.String]
        if self.decimal or not texts:
            return
        sample = (
            pl.concat(texts).drop_nulls().str.replace(units.AFTER_A_NUMBER, "").str.strip_chars()
        )

        def proofs(mark: str, other: str) -> float:
            fraction = sample.str.contains(_FRACTION.format(mark, other))
            return int((fraction & ~sample.str.contains(_AMBIGUOUS.format(mark))).sum())

        points, commas = proofs(".", ","), proofs(",", ".")
        if points or commas:
            self.decimal = "point" if points > commas else "comma"
        elif delimiter == ";" and sample.str.contains(_AMBIGUOUS.format(",")).any():
            self.decimal = "comma"

    def read(self, cells: pl.Series) -> pl.Series:
        """The cells as floats; null where they are not numbers."""
        if cells.dtype != pl.String:
            cells = cells if cells.dtype.is_numeric() else cells.clear(len(cells))
            return cells.cast(pl.Float64).fill_nan(None)
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count() or self.decimal == "comma":
            # The slow way goes through each different spelling once.
            spellings = cells.drop_nulls().unique(maintain_order=True)
            values = cells.replace_strict(
                spellings, self._spelled(spellings), default=None, return_dtype=pl.Float64
            )
        return values.fill_nan(None)

    def read_whole(self, cells: pl.Series) -> pl.Series:
        """The cells as integers; null where they are not whole numbers."""
        if cells.dtype == pl.String or cells.dtype.is_integer():
            exact = cells.cast(pl.Int64, strict=False)
            if exact.null_count() == cells.null_count():
                return exact
        values = self.read(cells)
        return values.set(values != values.floor(), None).cast(pl.Int64, strict=False)

    def _spelled(self, cells: pl.Series) -> pl.Series:
        text = cells.str.normalize("NFKC")
        unit = text.str.extract(units.AFTER_A_NUMBER).fill_null("")
        text = text.str.replace(units.AFTER_A_NUMBER, "")
        for pattern, replacement in _TIDYING:
            text = text.str.replace_all(pattern, replacement)
        unsure = text.filter(text.str.contains(_AMBIGUOUS.format(",")))
        if self.decimal is None and len(unsure):
            raise Refusal(
                f"{self.name}: {cells.name} has {unsure[0]}, whose comma could mark decimals or "
                "thousands; say which with --decimal comma or --decimal point"
            )
        mark = "," if self.decimal == "comma" else "."
        fraction = text.str.contains(_AMBIGUOUS.format(mark))
        for group, other in (",.", ".,"):
            grouped = text.str.contains(_GROUPED.format(group, other)) & ~fraction
            text = text.str.replace_all(group, "", literal=True).zip_with(grouped, text)
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        return self._in_one_unit(values, unit)

    def _in_one_unit(self, values: pl.Series, unit: pl.Series) -> pl.Series:
        """A column in one unit keeps it. One that mixes 1.15 V and 960 mV is given in volts."""
        given = unit.filter(values.is_not_null())
        if (named := given.filter(given != "")).is_empty():
            return values
        commonest = named.mode().sort()[0]
        base = units.size(commonest)[0]
        mixed = (given if base == "" else named).n_unique() > 1
        wanted = self.units.setdefault(values.name, base if mixed else commonest)
        ratios = {name: units.ratio(name, wanted) for name in named.unique()} | {"": 1.0}
        scale = unit.replace_strict(ratios, default=None, return_dtype=pl.Float64)
        return values.zip_with(scale.eq_missing(1), (values * scale).round_sig_figs(_EXACT_DIGITS))
