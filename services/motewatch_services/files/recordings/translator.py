"""Recorded messages, native or a real network's, as checked frames."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch import parsing
from motewatch.errors import Refusal
from motewatch.messages.columns import rules
from motewatch.messages.inputs import INPUTS
from motewatch.messages.moments import EARLIEST_REAL_TIME, MILLISECONDS_FROM
from motewatch.messages.topics import Topics
from motewatch_services.files.chronology import ORDER, WHEN, Batch
from motewatch_services.files.recordings.messages import Message, Recording
from motewatch_services.files.report import Report
from motewatch_services.sources.source import Row, Rows, Source

_Native = list[tuple[int, bytes, float]]
"""Each message's line, payload and time."""
# This many rows become columns together, while they are still in the processor's cache.
_ROWS_AT_ONCE = 1000
# A network has a few topics for each device, and matching one takes longer than looking it up.
_REMEMBERED_TOPICS = 2**16


class _Adapted:
    """The rows of one kind that adapters made of some messages."""

    def __init__(self, kind: str) -> None:
        self.kind, self.count = kind, 0
        self.messages: list[tuple[int, int, float]] = []
        """Each message's line, number of rows and time."""
        self._rows: list[Row] = []
        self._frames: list[pl.DataFrame] = []

    def add(self, line: int, rows: list[Row], time: float) -> None:
        if len(self._rows) >= _ROWS_AT_ONCE:
            self._convert()
        self.messages.append((line, len(rows), time))
        self._rows += rows
        self.count += len(rows)

    def columns(self) -> pl.DataFrame:
        self._convert()
        return pl.concat(self._frames, rechunk=True)

    def _convert(self) -> None:
        self._frames.append(parsing.to_columns(self.kind, self._rows, self.count - len(self._rows)))
        self._rows = []


class Translator:
    """Does what the bridge and the workers do with the same messages when they arrive live."""

    def __init__(
        self, sources: Sequence[Source], server: Source | None, topics: Topics, report: Report
    ) -> None:
        """`sources` read messages by their topics, and `server` the events that have none."""
        self._server, self._topics, self._report = server, topics, report
        self._source_of = lru_cache(_REMEMBERED_TOPICS)(
            lambda topic: next((source for source in sources if source.matches(topic)), None)
        )
        self._clock = 0.0
        self._rows: Counter[str] = Counter()

    def batches(self, recording: Recording) -> Iterator[Batch]:
        yield from map(self._batch, recording.chunks)
        if not self._report.rows:
            raise self._report.refusal("has no usable messages")

    def _batch(self, messages: Sequence[Message]) -> Batch:
        native: defaultdict[tuple[str, str], _Native] = defaultdict(list)
        adapted: dict[str, _Adapted] = {kind: _Adapted(kind) for kind in INPUTS}
        prefix = f"{self._topics.prefix}/"
        for message in messages:
            # With no time of arrival on record, a message came a second after the one before.
            self._clock = self._clock + 1 if message.time is None else message.time
            if message.topic is None or not message.topic.startswith(prefix):
                for kind, rows in self._adapted(message).items():
                    adapted[kind].add(message.line, rows, self._clock)
            elif key := self._site_and_kind(message.topic, message):
                native[key].append((message.line, message.payload, self._clock))
        batch: Batch = {key: self._parsed(key[1], found) for key, found in native.items()}
        return batch | {
            (None, k): self._checked(found) for k, found in adapted.items() if found.count
        }

    def _adapted(self, message: Message) -> Rows:
        topic, guessed = message.topic, message.time is None
        if (source := self._server if topic is None else self._source_of(topic)) is None:
            self._report.mention([message.line], f"a topic that is not read (got {topic!s:.100})")
            return {}
        try:
            if topic is None:
                found = source.translate_event(message.payload, self._clock)
            else:
                found = source.translate(
                    topic, message.payload, message.retained, self._clock, guessed
                )
        except Refusal as refusal:
            self._report.skip(message.line, str(refusal))
            return {}
        for remark in source.remarks:
            self._report.mention([message.line], remark)
        if guessed:
            for rows in found.values():
                self._set_clock(rows)
        return found

    def _site_and_kind(self, topic: str, message: Message) -> tuple[str, str] | None:
        site, kind = self._topics.split(topic)
        if kind not in INPUTS:
            if site != "status":
                self._report.mention([message.line], f"not a topic for input (got {topic:.100})")
            return None
        if message.time is None:
            with suppress(Refusal):  # `_parsed` reports it.
                self._set_clock(parsing.validate(kind, parsing.split(message.payload))[0])
        return site, kind

    def _set_clock(self, rows: Sequence[Row]) -> None:
        """Set the clock by the rows' own time, if they have one."""
        if rows and 0 < (time := rows[-1].get("time") or 0) < MILLISECONDS_FROM:
            # A row that only repeats our count of seconds had no time of its own.
            if time == self._clock and time < EARLIEST_REAL_TIME:
                self._report.note("messages with no time are taken to be a second apart")
            self._clock = time

    def _parsed(self, kind: str, gathered: _Native) -> pl.DataFrame:
        lines, payloads, arrivals = zip(*gathered, strict=True)
        parsed = parsing.parse(kind, payloads, arrivals)
        for at, reason in parsed.rejected:
            self._report.skip(lines[at], reason)
        counts = np.diff(parsed.ends, prepend=0)
        return self._placed(
            kind, parsed.rows, np.repeat(lines, counts), np.repeat(arrivals, counts)
        )

    def _checked(self, found: _Adapted) -> pl.DataFrame:
        lines, counts, arrivals = zip(*found.messages, strict=True)
        line_of_row = np.repeat(lines, counts)
        frame, refused = rules.check(found.kind, found.columns())
        self._report.skip_all(refused.with_columns(row=line_of_row[refused["row"].to_numpy()]))
        return self._placed(found.kind, frame, line_of_row, np.repeat(arrivals, counts))

    def _placed(
        self, kind: str, frame: pl.DataFrame, lines: NDArray[Any], arrivals: NDArray[Any]
    ) -> pl.DataFrame:
        """The frame with its rows' places in the recording, given each row's line and arrival."""
        rows, first = frame["row"].to_numpy(), self._rows[kind]
        self._rows[kind] += len(lines)
        self._report.rows += frame["row"].n_unique()
        arrived = pl.Series(arrivals[rows], dtype=pl.Float64)
        return frame.with_columns(
            pl.Series("row", rows + first),
            pl.Series(ORDER, lines[rows], pl.Float64),
            (frame["time"].fill_null(arrived) if "time" in frame else arrived).alias(WHEN),
        )
