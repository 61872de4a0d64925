"""The units that headers and cells name."""

import re
from functools import lru_cache

from motewatch.messages.numbers import Quantity

_PREFIXES = {"p": 1e-12, "n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "": 1}
_PREFIXES |= {"k": 1e3, "M": 1e6, "G": 1e9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}
_PREFIXED = "({})(V|A|Wh|W|VA|Pa|bar|Hz|m|g|l|L|s|B|J|Ω)".format("|".join(_PREFIXES))
# Each as a multiple of a base unit. Grafana shortens plain numbers with K and Mil.
_OTHERS = {
    **dict.fromkeys(("metres", "meters", "metre", "meter"), ("m", 1.0)),
    **dict.fromkeys(("sec", "seconds"), ("s", 1.0)),
    **dict.fromkeys(("msec", "millis", "milliseconds"), ("s", 0.001)),
    **{"ft": ("m", 0.3048), "feet": ("m", 0.3048), "in": ("m", 0.0254)},
    **{"min": ("s", 60.0), "minutes": ("s", 60.0), "h": ("s", 3600.0), "hours": ("s", 3600.0)},
    **{"K": ("", 1e3), "Mil": ("", 1e6), "dBm": ("dB", 1.0)},
}
_UNSCALED = r"dB|% ?R?H?|° ?[CF]?|pp[mb]|lu?x|m/s|km/h|[μu]g/m3|m3"
_KNOWN = re.compile("|".join(["", _PREFIXED, *_OTHERS, _UNSCALED]))
# Scaling leaves an error in a float's last digits: 955 × 0.001 is 0.9550000000000001.
_EXACT_DIGITS = 14


def is_known(unit: str) -> bool:
    return _KNOWN.fullmatch(unit) is not None


@lru_cache
def size(unit: str) -> tuple[str, float]:
    """The base unit, and how many of it make one `unit`.

    >>> size("mV"), size("ft"), size("°C")
    (('V', 0.001), ('m', 0.3048), ('°C', 1.0))
    """
    if prefixed := re.fullmatch(_PREFIXED, unit):
        return prefixed[2], _PREFIXES[prefixed[1]]
    return _OTHERS.get(unit, (unit, 1.0))


def ratio(unit: str, wanted: str) -> float | None:
    """How many of `wanted` make one `unit`; None if they measure different things."""
    (base, amount), (wanted_base, wanted_amount) = size(unit), size(wanted)
    return amount / wanted_amount if base == wanted_base else None


def converted(quantity: Quantity, wanted: str) -> float | None:
    """The quantity in the `wanted` unit. One that names no unit is taken to be in it already."""
    if quantity.unit in ("", wanted):
        return quantity.number
    scale = ratio(quantity.unit, wanted)
    return scale and float(f"{quantity.number * scale:.{_EXACT_DIGITS}g}")
