"""From a batch of a network's messages to the native messages that stand for it."""

import re
from collections.abc import Iterator, Sequence

from pydantic_core import to_json

from motewatch.errors import Refusal
from motewatch.messages import limits, wire
from motewatch.messages.outputs import Rejected
from motewatch.messages.rejections import Rejections
from motewatch.messages.topics import Topics
from motewatch_services.bridge.intake import Arrival
from motewatch_services.sources.source import Row, Rows, Source

# ESPresense names a phone by its identity key, with which anyone could follow it.
_IDENTITY_KEY = re.compile(r"(irk\W{1,6})\w+")

Native = tuple[str, bytes]


def censored(text: str) -> str:
    return _IDENTITY_KEY.sub(r"\1…", text)


def read(source: Source, arrival: Arrival) -> Rows:
    try:
        return source.translate(*arrival)
    except Refusal:
        raise
    except Exception as error:
        # The message is in the journal, so it would stop the bridge at every start.
        raise Refusal(f"the adapter failed on it with {type(error).__name__}") from error


def _written(row: Row) -> bytes:
    # Our broker might hang up on a larger one, and we would send it again for ever.
    if len(text := to_json(row, inf_nan_mode="null")) > limits.PAYLOAD_BYTES:
        raise Refusal(f"a payload is at most 1 MiB (a row of this one takes {len(text):,} bytes)")
    return text


class Translator:
    """The same arrivals in the same order give the same messages."""

    def __init__(self, source: Source, topics: Topics, site: str) -> None:
        self.rows, self.rejections = 0, Rejections()
        self._source, self._topics, self._site = source, topics, site

    def translate(self, arrivals: Sequence[Arrival]) -> Iterator[Native]:
        gathered: dict[str, list[bytes]] = {}
        for arrival in arrivals:
            try:
                found = read(self._source, arrival)
                written = {kind: [*map(_written, rows)] for kind, rows in found.items()}
            except Refusal as refusal:
                yield from self._reject(arrival, str(refusal))
                continue
            # A join must stay between the two frames that it came between.
            if any("name" not in row for row in found.get("devices", ())):
                yield from self._messages(gathered)
                gathered = {}
            for kind, rows in written.items():
                gathered.setdefault(kind, []).extend(rows)
                self.rows += len(rows)
        yield from self._messages(gathered)

    def away(self, reason: str) -> Native:
        return self._topics.of(self._site, "away"), to_json({"reason": reason})

    def _messages(self, gathered: dict[str, list[bytes]]) -> Iterator[Native]:
        for kind, rows in gathered.items():
            for payload in wire.arrays(rows):
                yield self._topics.of(self._site, kind), payload

    def _reject(self, arrival: Arrival, reason: str) -> Iterator[Native]:
        topic, reason = censored(arrival.topic), censored(reason)
        if message := self.rejections.add(arrival.time, topic, reason, arrival.payload):
            message.payload = censored(message.payload)
            yield self._topics.of(self._site, Rejected.topic), to_json(message, by_alias=True)
