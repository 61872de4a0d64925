"""Recorded messages, native or a real network's, as checked frames."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import msgspec
import numpy as np
import polars as pl

from motewatch import parsing
from motewatch.errors import Refusal
from motewatch.messages.inputs import INPUTS
from motewatch.messages.moments import MILLISECONDS_FROM
from motewatch.messages.topics import Topics
from motewatch_services.files.chronology import ORDER, WHEN, Batch, Key
from motewatch_services.files.recordings.messages import Message, Recording
from motewatch_services.files.report import Report
from motewatch_services.sources.source import Source

_Native = tuple[int, bytes, float]
"""A message's line, a native payload made of it, and its time."""
# A network has a few topics for each device, and matching one takes longer than looking it up.
_REMEMBERED_TOPICS = 2**16


class Translator:
    """Does what the bridge and the workers do with the same messages when they arrive live."""

    def __init__(
        self, sources: Sequence[Source], server: Source | None, topics: Topics, report: Report
    ) -> None:
        """`sources` read messages by their topics, and `server` the events that have none."""
        self._topics, self._report = topics, report
        self._source_of = lru_cache(_REMEMBERED_TOPICS)(
            lambda topic: next((source for source in sources if source.matches(topic)), None)
        )
        self._server = server
        self._clock = 0.0
        self._rows: Counter[str] = Counter()

    def batches(self, recording: Recording) -> Iterator[Batch]:
        for chunk in recording.chunks:
            gathered: defaultdict[Key, list[_Native]] = defaultdict(list)
            for message in chunk:
                # With no time of arrival on record, a message came a second after the one before.
                self._clock = self._clock + 1 if message.time is None else message.time
                try:
                    for key, payload in self._translated(message):
                        gathered[key].append((message.line, payload, self._clock))
                except Refusal as refusal:
                    self._report.skip(message.line, str(refusal))
            yield {key: self._checked(key[1], natives) for key, natives in gathered.items()}
        if not self._report.rows:
            raise self._report.refusal("has no usable messages")

    def _translated(self, message: Message) -> Iterator[tuple[Key, bytes]]:
        topic, guessed = message.topic, message.time is None
        if topic is None:
            if (source := self._server) is None:
                raise Refusal("an event with no topic, among messages with topics")
            found = source.translate_event(message.payload, self._clock)
        elif topic.startswith(f"{self._topics.prefix}/"):
            yield from self._native(topic, message)
            return
        elif source := self._source_of(topic):
            found = source.translate(topic, message.payload, message.retained, self._clock, guessed)
        else:
            self._report.mention([message.line], f"no adapter reads this topic (got {topic:.100})")
            return
        for remark in source.remarks:
            self._report.mention([message.line], remark)
        if guessed:
            for rows in found.values():
                self._follow(rows)
        for kind, rows in found.items():
            yield (None, kind), msgspec.json.encode(rows)

    def _native(self, topic: str, message: Message) -> Iterator[tuple[Key, bytes]]:
        site, kind = self._topics.split(topic)
        if kind in INPUTS:
            if message.time is None:
                with suppress(Refusal):
                    self._follow(parsing.validate(kind, parsing.split(message.payload))[0])
            yield (site, kind), message.payload
        elif site != "status":
            self._report.mention([message.line], f"not a topic for input (got {topic:.100})")

    def _follow(self, rows: Sequence[parsing.Row]) -> None:
        """Set the clock by the rows' own time, if they have one."""
        if rows and 0 < (time := rows[-1].get("time") or 0) < MILLISECONDS_FROM:
            self._clock = time

    def _checked(self, kind: str, natives: Sequence[_Native]) -> pl.DataFrame:
        lines, payloads, arrivals = zip(*natives, strict=True)
        parsed = parsing.parse(kind, payloads, arrivals)
        for at, reason in parsed.rejected:
            self._report.skip(lines[at], reason)
        frame, first = parsed.rows, self._rows[kind]
        self._rows[kind] += parsed.ends[-1]
        self._report.rows += frame["row"].n_unique()
        message = np.searchsorted(parsed.ends, frame["row"].to_numpy(), "right")
        arrived = pl.Series(np.array(arrivals, float)[message])
        return frame.with_columns(
            pl.col("row") + first,
            pl.Series(ORDER, np.array(lines, float)[message]),
            (frame["time"].fill_null(arrived) if "time" in frame else arrived).alias(WHEN),
        )
