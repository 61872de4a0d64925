"""Which columns make which kind of input."""

from collections.abc import Collection

from motewatch.errors import Refusal
from motewatch.messages import rules
from motewatch.messages.inputs import INPUTS

# Columns that say where, when or what a row is, and so are never among its measurements.
_NOT_MEASURED = {
    "readings": ("label",),
    "scans": ("x", "y", "z", "floor", "label"),
    "survey": ("node", "time", "z", "label"),
    "features": ("node", "time", "label"),
}
_NEEDS_ONE_OF = {
    "packets": ("seq", "rssi", "snr", "lqi"),
    "ranges": ("range", "rssi"),
    "anchors": ("x", "latitude", "remove"),
}
STAND_INS = {
    "packets": {"src": "sender", "dst": "receiver"},
    "readings": {"node": "sensor"},
    "scans": {"node": "device"},
}
"""The ids of a file that has only one link or node, and so no column for them."""


def fields(kind: str) -> list[str]:
    """The columns of `kind` that a file holds under their own names."""
    if kind not in INPUTS:
        return []
    spec = INPUTS[kind]
    return [name for name in spec.columns if not (spec.long and name in ("name", "value"))]


def known(kind: str | None) -> list[str]:
    """The names that mean something in a file of `kind`, or of any kind."""
    kinds = [kind] if kind else INPUTS
    return list(dict.fromkeys(n for k in kinds for n in (*fields(k), *_NOT_MEASURED.get(k, ()))))


def require(kind: str, columns: Collection[str]) -> None:
    """Refuse a header that cannot be of `kind`."""
    needed = [(n,) for n in rules.REQUIRED.get(kind, ()) if n not in STAND_INS.get(kind, ())]
    for choices in (*needed, _NEEDS_ONE_OF.get(kind, ())):
        if choices and not any(name in columns for name in choices):
            raise Refusal(
                f"no column {' or '.join(choices)} among {', '.join(columns):.200}; "
                f"name yours with --column {choices[0]}=NAME"
            )


def guess(columns: Collection[str], measures_like_rssi: bool) -> str:
    """The kind of a file with these columns."""
    given = set(columns)
    if "range" in given and "node" not in given:
        return "ranges"
    if {"src", "dst"} & given or ("node" not in given and {"seq", "rssi", "snr", "lqi"} & given):
        return "packets"
    if {"x", "y"} <= given and measures_like_rssi:
        return "survey"
    if "node" in given and "time" not in given and {"x", "latitude"} & given:
        return "anchors"
    if "label" in given and given <= set(fields("labels")):
        return "labels"
    return "scans" if measures_like_rssi else "readings"
