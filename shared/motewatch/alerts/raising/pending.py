"""The messages that the alerts job has yet to return."""

from typing import Any

import polars as pl

from motewatch.messages.outputs import Message
from motewatch.stream.processor import Outputs


class Pending:
    """Keeps only the latest version of each message."""

    def __init__(self) -> None:
        self._rows: dict[str, dict[object, dict[str, Any]]] = {}

    def add(self, message: Message, gone: bool = False) -> None:
        """`gone` clears a retained message."""
        row = message.model_dump()
        if message.nature == "state":
            row["gone"] = gone
        identity = row.get("id") or tuple(row[name] for name in message.keys)
        self._rows.setdefault(message.topic, {})[identity] = row

    def take(self) -> Outputs:
        rows, self._rows = self._rows, {}
        return {
            topic: pl.DataFrame(list(own.values()), infer_schema_length=None)
            for topic, own in rows.items()
        }
