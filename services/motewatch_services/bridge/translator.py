"""From a batch of a network's messages to the native messages that stand for it."""

import re
from collections.abc import Iterator, Sequence

from pydantic_core import to_json

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch.messages.columns import wire
from motewatch.messages.outputs import Rejected
from motewatch.messages.rejections import Rejections
from motewatch.messages.topics import Topics
from motewatch_services.bridge.journal import Arrival, Native
from motewatch_services.runtime.mqtt import GAP
from motewatch_services.sources.source import Row, Rows, Source

ARRAY_BYTES = 100_000
"""Rows are joined into arrays of at most this size, which is below AWS IoT's limit of 128 kB.
Under MQTT 3.1.1 a broker does not announce its limit: it just hangs up."""

# ESPresense names a phone by its identity key, with which anyone could follow it.
_IDENTITY_KEY = re.compile(r"(irk\W{1,6})\w+")


def censored(text: str) -> str:
    return _IDENTITY_KEY.sub(r"\1…", text)


def read(source: Source, arrival: Arrival) -> Rows:
    try:
        return source.translate(*arrival)
    except Refusal:
        raise
    except Exception as error:
        # The broker would deliver the message again, and it would stop the bridge at every start.
        raise Refusal(f"the adapter failed on it with {type(error).__name__}") from error


class Translator:
    """Gathers the rows of many messages into a few arrays, and rejects what cannot be read."""

    def __init__(self, source: Source, topics: Topics, site: str) -> None:
        self.rows, self.rejections = 0, Rejections()
        self.payload_bytes = limits.PAYLOAD_BYTES
        """The largest payload that our broker and the workers take."""
        self.rejected_topic = topics.of(site, Rejected.topic)
        self._source, self._topics, self._site = source, topics, site

    def translate(self, arrivals: Sequence[Arrival]) -> Iterator[Native]:
        gathered: dict[str, list[bytes]] = {}
        for arrival in arrivals:
            if arrival.topic == GAP:
                yield from self._take_arrays(gathered)
                yield Native(self._topics.of(self._site, "away"), arrival.payload)
                continue
            try:
                found = read(self._source, arrival)
                written = {kind: [*map(self._json, rows)] for kind, rows in found.items()}
            except Refusal as refusal:
                yield from self._reject(arrival, str(refusal))
                continue
            for remark in self._source.remarks:
                yield from self._reject(arrival, remark)
            # A join must stay between the two frames that it came between.
            if any(row.get("joined") for row in found.get("devices", ())):
                yield from self._take_arrays(gathered)
            for kind, rows in written.items():
                gathered.setdefault(kind, []).extend(rows)
                self.rows += len(rows)
        yield from self._take_arrays(gathered)

    def _json(self, row: Row) -> bytes:
        text = to_json(row, inf_nan_mode="null")
        if len(text) + len("[]") > self.payload_bytes:
            raise Refusal(
                f"a row of it takes {len(text):,} bytes, "
                f"and a payload has at most {self.payload_bytes:,}"
            )
        return text

    def _take_arrays(self, gathered: dict[str, list[bytes]]) -> Iterator[Native]:
        """The messages that hold the `gathered` rows, which is left empty."""
        for kind, rows in gathered.items():
            for payload in wire.arrays(rows, min(ARRAY_BYTES, self.payload_bytes)):
                yield Native(self._topics.of(self._site, kind), payload)
        gathered.clear()

    def _reject(self, arrival: Arrival, reason: str) -> Iterator[Native]:
        topic, reason = censored(arrival.topic), censored(reason)
        if message := self.rejections.add(arrival.time, topic, reason, arrival.payload):
            message.payload = censored(message.payload)
            yield Native(self.rejected_topic, to_json(message, by_alias=True))
