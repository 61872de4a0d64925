"""From the other workers' messages to the rows that the alerts job takes."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from pydantic import ValidationError

from motewatch import parsing
from motewatch.errors import Refusal, explain
from motewatch.links.messages import Node
from motewatch.messages import limits
from motewatch.messages.outputs import Message, Status
from motewatch.messages.rules import MILLISECONDS_FROM
from motewatch.outliers.messages import Outlier, Sensor
from motewatch.positions.messages import Position

RESULTS = {kind.topic: kind for kind in (Node, Sensor, Outlier, Position, Status)}


def parse(kind: str, payloads: Sequence[bytes], arrivals: Sequence[float]) -> parsing.Parsed:
    """Results become `row, arrival, message`, with the `Message` itself; inputs their columns."""
    if kind not in RESULTS:
        return parsing.parse(kind, payloads, arrivals)
    messages, arrived, rejected, ends = [], [], [], []
    for at, payload in enumerate(payloads):
        try:
            if payload:  # an empty one clears a retained message
                messages.append(_read(RESULTS[kind], payload))
                arrived.append(arrivals[at])
        except Refusal as refusal:
            rejected.append((at, str(refusal)))
        ends.append(len(messages))
    columns = [
        pl.Series("row", np.arange(len(messages))),
        pl.Series("arrival", arrived, pl.Float64),
        pl.Series("message", np.fromiter(messages, object, len(messages)), pl.Object),
    ]
    return parsing.Parsed(pl.DataFrame(columns), rejected, ends)


def _read(kind: type[Message], payload: bytes) -> Message:
    parsing.check_size(payload)
    try:
        message = kind.model_validate_json(payload)
    except ValidationError as error:
        raise Refusal(explain(error)) from error
    fields = vars(message)
    # These become levels of our own topics.
    for name in kind.keys[0], "attribute":
        text = fields.get(name)
        if text is not None and not (0 < len(text) <= limits.ID_CHARACTERS and "\0" not in text):
            raise Refusal(f"{name}: must have 1 to {limits.ID_CHARACTERS} characters, and no NUL")
    if not abs(fields["time"] or 0) <= MILLISECONDS_FROM:
        raise Refusal(f"time: not a Unix time (got {fields['time']})")
    return message
