"""Which columns make which kind of input."""

from collections.abc import Collection

from motewatch.errors import Refusal
from motewatch.messages.inputs import INPUTS

# Columns that say where, when or what a row is, besides the fields of its kind.
_FURTHER = {
    "readings": ("label", "value", "name"),
    "scans": ("x", "y", "z", "latitude", "longitude", "floor", "label"),
    "survey": ("node", "time", "z", "label"),
    "features": ("node", "time", "label"),
}
_NEEDS_ONE_OF = {
    "packets": ("seq", "rssi", "snr", "lqi"),
    "ranges": ("range", "rssi"),
    "anchors": ("x", "latitude", "remove"),
    "survey": ("x", "latitude"),
}
STAND_INS = {
    "packets": {"src": "sender", "dst": "receiver"},
    "ranges": {"src": "tag"},
    "readings": {"node": "sensor"},
    "scans": {"node": "device"},
}
"""The ids of a file that has only one link or node, and so no column for them."""
WORTH_HAVING = {
    "packets": ("time", "src", "dst", "seq"),
    "readings": ("time", "node"),
    "ranges": ("src",),
}
"""The columns that a table may lack, but whose lack changes the result."""


def fields(kind: str) -> list[str]:
    """The columns of `kind` that a file holds under their own names."""
    return list(INPUTS[kind].fields) if kind in INPUTS else []


def known(kind: str | None) -> list[str]:
    """The names that mean something in a file of `kind`, or of any kind."""
    kinds = [kind] if kind else INPUTS
    return list(dict.fromkeys(n for k in kinds for n in (*fields(k), *_FURTHER.get(k, ()))))


def require(kind: str, columns: Collection[str]) -> None:
    """Refuse a header that cannot be of `kind`."""
    required = INPUTS[kind].required if kind in INPUTS else ()
    needed = [(n,) for n in required if n not in STAND_INS.get(kind, ())]
    for choices in (*needed, _NEEDS_ONE_OF.get(kind, ())):
        if choices and not any(name in columns for name in choices):
            raise Refusal(
                f"no column {' or '.join(choices)} among {', '.join(columns):.200}; "
                f"name yours with --column {choices[0]}=NAME"
            )
