"""Transitions as a processor returns them."""

from collections.abc import Sequence

import polars as pl

from motewatch.messages.outputs import Transition
from motewatch.stream.processor import Outputs

COLUMNS = pl.Schema(
    dict.fromkeys(Transition.model_fields, pl.String)
    | {"time": pl.Float64, "since": pl.Float64, "active": pl.Boolean}
    | {"nodes": pl.List(pl.String), "figures": pl.Object}
)


def as_outputs(transitions: Sequence[Transition]) -> Outputs:
    """To be joined to a processor's other outputs with `|`.

    >>> down = Transition(time=90, since=30, subject="gw1", condition="receiver_down", active=True)
    >>> as_outputs([down])["transitions"]["subject", "active"].rows(), as_outputs([])
    ([('gw1', True)], {})
    """
    if not transitions:
        return {}
    rows = [transition.model_dump() for transition in transitions]
    columns = (pl.Series(name, [row[name] for row in rows], of) for name, of in COLUMNS.items())
    return {Transition.topic: pl.DataFrame(list(columns))}
