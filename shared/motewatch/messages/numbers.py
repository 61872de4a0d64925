"""Numbers written as text, in a message or in a file's cell.

A parser for locales does not fit: the text names no locale, and often has a unit.
"""

import re
from typing import Literal, NamedTuple

Decimal = Literal["point", "comma"]
_MARKS: dict[str, Decimal] = {".": "point", ",": "comma"}

_QUANTITY = re.compile(
    r"""
    (?P<sign> [-+−–]? ) (?= [.,]?\d )
    (?P<whole> [1-9]\d{0,2} (?P<separator>[.,'’\s]) \d{3} (?:(?P=separator)\d{3})* | \d* )
    (?: (?!(?P=separator)) (?P<mark>[.,]) (?P<fraction>\d+) )?
    (?P<exponent> [eE][-+]?\d+ )?
    \s* (?P<unit> (?: [^\W\d_] | [°%‰℃℉/·^()] | (?<=[ms^])[23] | (?<=[%°])\s | deg\s )* )
    """,
    re.VERBOSE,
)
_LONGEST_QUANTITY = 40
"""Characters, unit included. Longer text is a sentence or a payload."""


class Quantity(NamedTuple):
    number: float
    unit: str
    decimal: Decimal | None
    """The decimal mark that the text proves. `1,5` proves a comma; `15` and `1,500` prove none."""


def quantity_in(text: str, decimal: Decimal | None = None) -> Quantity | None:
    """The number and the unit that `text` spells, if it spells one.

    Only `1.234` and `1,234` depend on `decimal`. Without it, the first is a fraction and the
    second a `ValueError`.

    >>> quantity_in("1.013,2 hPa")
    Quantity(number=1013.2, unit='hPa', decimal='comma')
    """
    text = text.strip()
    if len(text) > _LONGEST_QUANTITY or not (found := _QUANTITY.fullmatch(text)):
        return None
    sign, whole, separator, mark, fraction, exponent, unit = found.groups("")
    if separator in _MARKS and whole.count(separator) == 1 and not mark:
        if separator == "," and decimal is None and not exponent:
            raise ValueError(f"the comma in {text!r} may mark decimals or thousands")
        if exponent or _MARKS[separator] == (decimal or "point"):
            whole, fraction = whole.split(separator)
    digits = f"{whole.replace(separator, '')}.{fraction}{exponent}"
    return Quantity(float(digits if sign in ("", "+") else f"-{digits}"), unit, _MARKS.get(mark))
