"""The ChirpStack adapter on a town's uplinks, from JSON to checked columns.

Its peer only decodes the same JSON with Python's own `json` module.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import starmap

from benchmarks.harness import Figure, cpu_seconds
from motewatch import parsing
from motewatch.messages.columns import rules
from motewatch_services.sources.chirpstack import ChirpStack
from motewatch_services.sources.source import Rows
from motewatch_simulator.trace import simulate

MESSAGES_AT_ONCE = 2000


def measure() -> Iterator[Figure]:
    for days in 0.3, 3:
        traffic = simulate("town", seed=5, days=days).messages()
        messages = [
            (topic, payload.encode(), False, time)
            for topic, payload, time in traffic.select("topic", "payload", "time").rows()
        ]
        yield _against_json(messages)


def _against_json(messages: Sequence[tuple[str, bytes, bool, float]]) -> Figure:
    def decode() -> None:
        for _, payload, _, _ in messages:
            json.loads(payload)

    ours, theirs = cpu_seconds(lambda: _to_columns(messages)), cpu_seconds(decode)
    return Figure(
        f"ChirpStack to columns against json.loads: {len(messages):,} messages",
        theirs / ours,
        detail=f"{1e6 * ours / len(messages):.1f} µs a message",
    )


def _to_columns(messages: Sequence[tuple[str, bytes, bool, float]]) -> None:
    source = ChirpStack()
    for start in range(0, len(messages), MESSAGES_AT_ONCE):
        gathered: Rows = defaultdict(list)
        for found in starmap(source.translate, messages[start : start + MESSAGES_AT_ONCE]):
            for kind, rows in found.items():
                gathered[kind] += rows
        for kind, rows in gathered.items():
            rules.check(kind, parsing.to_columns(kind, rows))
