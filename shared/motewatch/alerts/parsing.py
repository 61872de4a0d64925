"""From the other workers' messages to the rows that the alerts job takes."""

from collections.abc import Sequence
from math import isfinite

import numpy as np
import polars as pl
from pydantic import ValidationError

from motewatch import parsing
from motewatch.alerts.wording import RULES
from motewatch.errors import Refusal, explain
from motewatch.messages import limits
from motewatch.messages.moments import MILLISECONDS_FROM
from motewatch.messages.outputs import Message, Progress, Status, Transition

RESULTS = {kind.topic: kind for kind in (Transition, Progress, Status)}
LONGEST_TEXT = 2 * limits.ID_CHARACTERS
"""Room for an id and a few words, as in the detail `co2 above 1500`."""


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
    for name in "subject", "detail", "service", "job":
        text = fields.get(name)
        if text is not None and not (0 < len(text) <= LONGEST_TEXT and "\0" not in text):
            raise Refusal(f"{name}: must have 1 to {LONGEST_TEXT} characters, and no NUL")
    for name in "time", "since", "arrival":
        if not abs(fields.get(name) or 0) <= MILLISECONDS_FROM:
            raise Refusal(f"{name}: not a Unix time (got {fields[name]})")
    if isinstance(message, Transition):
        if message.condition not in RULES:
            raise Refusal(f"condition: not a rule (got {message.condition!r:.60})")
        if not all(isfinite(figure or 0) for figure in message.figures.values()):
            raise Refusal("figures: each must be a finite number or null")
    return message
